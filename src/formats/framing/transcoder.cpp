#include "formats/framing/transcoder.h"

#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"

namespace starsink::formats {
namespace {

constexpr size_t kLongestByteOrderMark = 4;

Transcoder::IcuConverter open_converter(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  Transcoder::IcuConverter converter(ucnv_open(name.c_str(), &status), ucnv_close);
  // By default ICU replaces invalid bytes silently.
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  ucnv_setFromUCallBack(converter.get(), UCNV_FROM_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status) != 0) {
    throw Error(ErrorKind::kConfig, fmt::format("'{}' is not an encoding that ICU knows; give a name such as "
                                                "windows-1252, ISO-8859-1, GBK, Shift_JIS or UTF-16LE",
                                                printable(name, 80)));
  }
  return converter;
}

/// The encoding that a byte order mark names, or an empty string. ICU knows other signatures too, but ordinary text can
/// start with those: UTF-7's is "+/v8".
std::string marked_encoding(std::string_view first_bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const char* found =
      ucnv_detectUnicodeSignature(first_bytes.data(), static_cast<int32_t>(first_bytes.size()), nullptr, &status);
  const std::string name = found == nullptr ? "" : found;
  return name == "UTF-8" || name.starts_with("UTF-16") || name.starts_with("UTF-32") ? name : "";
}

/// ICU's tables for Shift_JIS and the DOS code pages are IBM's, which rotate the control characters 1A, 1C and 7F.
/// Windows and iconv leave them as they are in ASCII, and so must starsink.
bool rotates_controls(const std::string& encoding) {
  UErrorCode status = U_ZERO_ERROR;
  UChar unit = 0;
  ucnv_toUChars(open_converter(encoding).get(), &unit, 1, "\x7F", 1, &status);
  return unit == 0x1A;
}

UChar unrotated(UChar unit) { return unit == 0x1A ? 0x7F : unit == 0x1C ? 0x1A : unit == 0x7F ? 0x1C : unit; }

/// If the converter has stopped at half of a UTF-16 surrogate pair, appends that half as three bytes of invalid UTF-8
/// and returns true. Programs write such halves when they cut a string short, so only that record is bad.
bool pass_unpaired_surrogate(UConverter* converter, std::string& text) {
  const UConverterType type = ucnv_getType(converter);
  if (type != UCNV_UTF16_BigEndian && type != UCNV_UTF16_LittleEndian) return false;
  UErrorCode status = U_ZERO_ERROR;
  std::array<uint8_t, 3> bytes{};
  int8_t size = 2;
  ucnv_getInvalidChars(converter, reinterpret_cast<char*>(bytes.data()), &size, &status);
  const int unit = type == UCNV_UTF16_BigEndian ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
  if (U_FAILURE(status) != 0 || !U_IS_SURROGATE(unit)) return false;
  size_t written = 0;
  U8_APPEND_UNSAFE(bytes, written, unit);
  text.append(bytes.begin(), bytes.end());
  return true;
}

}  // namespace

void check_encoding(const std::string& name) { open_converter(name); }

// JSON starts with an ASCII character, while CSV may have none before its first delimiter or line break.
Transcoder::Transcoder(std::string encoding, bool csv)
    : encoding_(std::move(encoding)), bytes_to_check_(csv ? 256 : 2) {}

void Transcoder::append(std::string_view bytes, bool last, std::string& text) {
  STARSINK_ASSERT(failure_.empty());
  if (!chosen_) {
    first_bytes_ += bytes;
    // No mark contains a line feed, so a short first line need not wait for more input.
    if (first_bytes_.size() < kLongestByteOrderMark && !contains(first_bytes_, "\n") && !last) return;
    choose_converter();
    return append(std::exchange(first_bytes_, {}), last, text);
  }
  const size_t start = text.size();
  if (from_) {
    convert(bytes, last, text);
  } else {
    text += bytes;
  }
  refuse_unmarked_utf16(std::string_view(text).substr(start, bytes_to_check_ - bytes_checked_));
}

// UTF-16 that is read as another encoding has a NUL beside each ASCII character. So the sign is a NUL in the first
// character, or beside one of the first delimiters and line breaks. Other NULs are data.
void Transcoder::refuse_unmarked_utf16(std::string_view text) {
  const auto is_syntax = [](char c) { return contains(",;\t|\r\n", {&c, 1}); };
  constexpr int kEnoughCleanMarks = 4;  // A byte of another character may look like one.
  for (const char c : text) {
    if (clean_marks_ == kEnoughCleanMarks) return;
    const bool in_first_character = bytes_checked_++ < 2;
    if (c == '\0' ? in_first_character || is_syntax(previous_) : previous_ == '\0' && is_syntax(c)) {
      throw WrongEncoding(
          "the input has a NUL character near its start, as UTF-16 without a byte order mark has; set source.encoding "
          "to UTF-16LE or UTF-16BE. If the NUL is data, give the input as UTF-8 and set source.encoding to UTF-8");
    }
    if (!in_first_character && is_syntax(previous_)) ++clean_marks_;
    previous_ = c;
  }
}

void Transcoder::choose_converter() {
  UErrorCode status = U_ZERO_ERROR;
  std::string configured = encoding_.empty() ? "" : ucnv_getName(open_converter(encoding_).get(), &status);
  configured = configured.substr(0, configured.find(','));  // ICU's own name may end in options such as ",version=1".
  const std::string marked = marked_encoding(first_bytes_);
  // "UTF-16" and "UTF-32" agree with a mark of either byte order.
  if (!marked.empty() && !marked.starts_with(configured)) {
    throw WrongEncoding(fmt::format(
        "the input starts with the byte order mark of {}, but source.encoding is {}; remove the option, or correct it",
        marked, encoding_));
  }
  // ICU would assume big-endian.
  if (marked.empty() && (configured == "UTF-16" || configured == "UTF-32") && !first_bytes_.empty()) {
    throw WrongEncoding(fmt::format(
        "the input has no byte order mark to give the byte order; set source.encoding to {0}LE or {0}BE", configured));
  }
  if (!marked.empty()) encoding_ = marked;
  if (!encoding_.empty() && marked != "UTF-8" && configured != "UTF-8") {
    from_ = open_converter(encoding_);
    to_utf8_ = open_converter("UTF-8");
    rotates_controls_ = rotates_controls(encoding_);
  }
  // Two zero bytes start Confluent's wire format, which the decoders handle.
  if (!marked.empty() || configured == "UTF-8" || first_bytes_.starts_with(std::string(2, '\0'))) bytes_to_check_ = 0;
  chosen_ = true;
}

// ucnv_convertEx would do both steps, but on an error it withholds the text just before the invalid bytes.
void Transcoder::convert(std::string_view bytes, bool last, std::string& text) {
  constexpr size_t kUnits = 4096;
  std::array<UChar, kUnits> utf16;
  std::array<char, 3 * kUnits + 1> utf8;
  const char* source = bytes.data();
  UErrorCode status = U_ZERO_ERROR;
  do {
    status = U_ZERO_ERROR;
    UChar* utf16_end = utf16.data();
    ucnv_toUnicode(from_.get(), &utf16_end, utf16.data() + utf16.size(), &source, bytes.data() + bytes.size(), nullptr,
                   static_cast<UBool>(last), &status);
    if (rotates_controls_) std::transform(utf16.data(), utf16_end, utf16.data(), unrotated);
    UErrorCode utf8_status = U_ZERO_ERROR;
    const UChar* utf16_start = utf16.data();
    char* utf8_end = utf8.data();
    ucnv_fromUnicode(to_utf8_.get(), &utf8_end, utf8.data() + utf8.size(), &utf16_start, utf16_end, nullptr,
                     static_cast<UBool>(last && status == U_ZERO_ERROR), &utf8_status);
    STARSINK_ASSERT(utf8_status != U_BUFFER_OVERFLOW_ERROR);
    text.append(utf8.data(), utf8_end);
    if (U_FAILURE(utf8_status) != 0) status = utf8_status;
  } while (status == U_BUFFER_OVERFLOW_ERROR ||
           (status == U_ILLEGAL_CHAR_FOUND && pass_unpaired_surrogate(from_.get(), text)));
  if (U_SUCCESS(status) != 0) return;
  const char* fault = status == U_TRUNCATED_CHAR_FOUND ? "ends in the middle of a character" : "has invalid bytes";
  failure_ = fmt::format(
      "the input is not valid {}, as this record {}; correct it, or set source.encoding to its real "
      "encoding",
      encoding_, fault);
}

}  // namespace starsink::formats
