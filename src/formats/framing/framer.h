#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/record.h"

namespace starsink::formats {

struct FramerOptions {
  bool csv = false;
  size_t max_record_bytes = size_t{64} << 20;
  std::string encoding;  ///< `source.encoding`; see Transcoder.
};

/// Splits an input into records, however its bytes are cut into pieces. It first decompresses gzip and zstd, and then
/// converts the text to UTF-8. JSON may have one value per line, be pretty-printed, or be a single array. Malformed
/// JSON is returned as a record, which the decoder then rejects.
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
  /// Declares the end of the input, after which `next` also returns a last record that has no line break.
  void finish();
  /// Returns the next complete record, which is valid until the next call. Throws kBadData if the input cannot be read
  /// any further: corrupt compressed data, bytes that are invalid in their encoding, a record over the size limit, or
  /// an array or quote that is never closed. The message names no place, so the caller adds `line()`.
  std::optional<Record> next();

  /// The line on which the next record, or the part that cannot be read, starts.
  [[nodiscard]] uint64_t line() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace starsink::formats
