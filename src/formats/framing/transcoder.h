#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "starsink/error.h"

struct UConverter;

namespace starsink::formats {

/// Throws kConfig if ICU has no converter with this name.
void check_encoding(const std::string& name);

/// The start of an input shows that `source.encoding` is missing or wrong. Its kind is kBadData.
class WrongEncoding : public Error {
 public:
  explicit WrongEncoding(const std::string& message) : Error(ErrorKind::kBadData, message) {}
};

/// Converts one input to UTF-8 with ICU, as its bytes arrive.
///
/// UTF-8 passes through unchecked, because the decoders validate it record by record. A byte order mark stays in the
/// output as U+FEFF, because stored file positions count its three bytes.
class Transcoder {
 public:
  /// `encoding` names an ICU converter. If it is empty, the byte order mark names the encoding, and an input without a
  /// mark is UTF-8.
  Transcoder(std::string encoding, bool csv);

  /// Appends the text of `bytes` to `text`; `last` says that the input ends with them. Throws WrongEncoding.
  ///
  /// At an invalid or incomplete character it appends the text up to there and sets `failure`, so that the caller can
  /// pass on the earlier records before it reports the error.
  void append(std::string_view bytes, bool last, std::string& text);
  /// The reason why conversion has stopped, or an empty string.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  using IcuConverter = std::unique_ptr<UConverter, void (*)(UConverter*)>;

 private:
  void choose_converter();
  void refuse_unmarked_utf16(std::string_view text);
  void convert(std::string_view bytes, bool last, std::string& text);

  std::string encoding_;
  std::string first_bytes_;  ///< Held back until they show whether there is a byte order mark.
  bool chosen_ = false;
  IcuConverter from_{nullptr, nullptr};  ///< Null for UTF-8.
  IcuConverter to_utf8_{nullptr, nullptr};
  bool rotates_controls_ = false;
  size_t bytes_to_check_;  ///< How much of the text `refuse_unmarked_utf16` must see.
  size_t bytes_checked_ = 0;
  int clean_marks_ = 0;   ///< The delimiters and line breaks that had no NUL beside them.
  char previous_ = '\n';  ///< The last byte that it saw.
  std::string failure_;
};

}  // namespace starsink::formats
