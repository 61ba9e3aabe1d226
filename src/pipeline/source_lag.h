#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/date_time.h"

namespace starsink::pipeline {

/// Works out how long ago the source made the oldest change that is not stored. It is thread-safe.
class SourceLag {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  /// `stored_before` returns a moment such that all rows that were written before it are stored.
  explicit SourceLag(std::function<Instant()> stored_before) : stored_before_(std::move(stored_before)) {}

  /// See the functions of `SourceContext` with these names.
  void set_oldest_unstored(std::optional<UtcTime> made);
  void note_reading(std::optional<UtcTime> made, Instant now);

  /// It is zero if everything is stored, and nullopt if the source has given no time so far.
  [[nodiscard]] std::optional<std::chrono::microseconds> at(UtcTime now) const;

 private:
  /// A stretch of reading, for which one sampled change stands.
  struct Span {
    UtcTime made;
    Instant began;
    Instant ended = Instant::max();
  };

  const std::function<Instant()> stored_before_;
  mutable std::mutex mutex_;
  bool has_times_ = false;
  std::optional<UtcTime> oldest_unstored_;
  std::vector<Span> spans_;
};

}  // namespace starsink::pipeline
