#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "formats/format.h"
#include "sources/source.h"

namespace starsink::sources::file {

/// Tells the pipeline when the changes that are being read were made. It reads the time of the first record after each
/// wait, and then that of one record in a thousand.
class TimeSampler {
 public:
  explicit TimeSampler(SourceContext& context)
      : context_(context), read_time_(formats::format_of(context.settings()).source_time) {}

  /// Call it before each record is written.
  void note(std::string_view record) {
    if (read_time_ == nullptr || count_++ % kStride >= kTries) return;
    if (const auto made = read_time_(record)) {
      context_.note_reading(made);
      count_ = kTries;
    }
  }

  /// Call it when all the records at hand have been written.
  void note_wait() {
    if (std::exchange(count_, 0) != 0) context_.note_reading(std::nullopt);
  }

 private:
  static constexpr uint64_t kStride = 1024;
  /// Markers and heartbeats may have no time, so a sample tries this many records.
  static constexpr uint64_t kTries = 4;

  SourceContext& context_;
  const formats::ReadSourceTime read_time_;
  uint64_t count_ = 0;
};

}  // namespace starsink::sources::file
