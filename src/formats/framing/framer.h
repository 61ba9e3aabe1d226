#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/framing/decompressor.h"
#include "formats/framing/splitter.h"
#include "formats/framing/transcoder.h"

namespace starsink::formats {

struct FramerOptions {
  bool csv = false;
  size_t max_record_bytes = size_t{64} << 20;
  std::string encoding;  ///< `source.encoding`; see Transcoder.
  CsvSyntax csv_syntax;
  const RawLineBreaks* raw_breaks = nullptr;
  /// A line over the limit that is one whole record does not end the input, but becomes a `Record::omitted_hash`.
  bool omits_long_lines = false;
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
  Framer(const Framer&) = delete;
  Framer& operator=(const Framer&) = delete;

  /// `bytes` must stay valid, and no more may be fed, until `next` has returned nullopt.
  void feed(std::string_view bytes) { decompressor_.feed(bytes); }
  /// Declares the end of the input, after which `next` also returns a last record that has no line break.
  void finish() { decompressor_.finish(); }
  /// Returns the next complete record, which is valid until the next call. Throws kBadData if the input cannot be read
  /// any further: corrupt compressed data, bytes that are invalid in their encoding, a record over the size limit, or
  /// an array or quote that is never closed. The message names no place, so the caller adds `line()`.
  std::optional<Record> next();

  /// The line on which the next record, or the part that cannot be read, starts.
  [[nodiscard]] uint64_t line() const { return splitter_->line(); }

 private:
  /// Starts to pass over a record that is too long, or throws.
  void begin_long_line(uint64_t start);
  /// Returns the record once `text` has its end.
  std::optional<Record> pass_long_line(std::string_view& text, bool last);
  [[noreturn]] void refuse_size() const;
  /// Adds the next piece of input to `text_`. Returns false if there is nothing new for the splitter.
  bool pull();

  AutoDecompressor decompressor_;
  Transcoder transcoder_;
  std::unique_ptr<Splitter> splitter_;
  size_t max_record_bytes_;
  bool omits_long_lines_;
  std::optional<LongLine> long_line_;
  uint64_t long_line_start_ = 0;
  std::string omission_;  ///< The text of the last record that was omitted.
  std::string text_;
  std::string_view unread_;  ///< The suffix of `text_` that the splitter has not consumed.
  uint64_t text_end_ = 0;    ///< The offset just past `text_`, in the whole decoded input.
  uint64_t last_end_ = 0;
  bool ended_ = false;
};

}  // namespace starsink::formats
