#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace starsink {

// Letters, digits and letter case are those of ASCII, so that no result depends on the locale.
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
inline bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
std::string to_lower(std::string_view text);
bool equals_ignoring_case(std::string_view a, std::string_view b);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool is_ascii(std::string_view text);

/// Removes spaces, tabs and line breaks from both ends.
std::string_view trim(std::string_view text);
/// Splits `text` at each separator, trims the parts, and drops the empty ones.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
/// Replaces each occurrence of `from`, which must not be empty.
void replace_all(std::string& text, std::string_view from, std::string_view to);

/// Removes `c` from the front of `text`, and returns whether it was there.
inline bool take_char(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

/// Removes the digits from the front of `text`, and returns them.
inline std::string_view take_digits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  const std::string_view digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

/// Reads all of `text` as a number. Returns nullopt if it is not a number, or if `Number` cannot hold it.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Appends two lower-case hex digits for each byte.
void append_hex(std::string& out, std::string_view bytes);
/// Whether `text` is an even number of hex digits, in either letter case.
bool is_hex_bytes(std::string_view text);

/// Prepares a user's text for a one-line message. Control characters and invalid UTF-8 are escaped, and whatever
/// follows the first `limit` bytes is replaced by "...".
std::string printable(std::string_view text, size_t limit = 200);

/// Returns the candidate of which `word` is most likely a misspelling, or an empty string if none is close.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

// The letters that may follow a backslash in a JSON string, apart from u, and the bytes that they stand for.
inline constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
inline constexpr std::string_view kEscapedBytes = "\"\\\b\f\n\r\t/";

/// Appends `text`, which must be UTF-8, as a quoted JSON string.
void append_json_string(std::string& out, std::string_view text);
std::string json_string(std::string_view text);

}  // namespace starsink
