#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "formats/record.h"

namespace starsink::formats {

struct FramerOptions {
  bool csv = false;
  size_t max_record_bytes = size_t{64} << 20;
};

/// Cuts bytes into records, however they arrive. It unpacks gzip and zstd, reads UTF-16, and takes JSON one value a
/// line, pretty-printed or as one array. Malformed JSON comes out as a record, for the decoder to refuse.
///
///     framer.feed(bytes);  // and, after the last ones, framer.finish()
///     while (auto record = framer.next()) decoder->decode(*record, output);
class Framer {
 public:
  explicit Framer(const FramerOptions& options = {});
  Framer(Framer&&) noexcept;
  Framer& operator=(Framer&&) noexcept;
  ~Framer();

  /// `bytes` must stay valid, and no more may be fed, until `next` has returned nullopt.
  void feed(std::string_view bytes);
  /// No more bytes will come, so a last line needs no line break.
  void finish();
  /// The next whole record, good until the next call. Throws kBadData, naming no place (see `line`), if the input
  /// cannot be read any further: damaged packing, a record past the limit, an array or quote that never closes.
  std::optional<Record> next();

  /// The line at which reading stands.
  [[nodiscard]] uint64_t line() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace starsink::formats
