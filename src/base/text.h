#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace starsink {

// Letter case is ASCII only, so that no result depends on the locale.
std::string to_lower(std::string_view text);
bool equals_ignoring_case(std::string_view a, std::string_view b);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool is_ascii(std::string_view text);
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view trim(std::string_view text);
/// The trimmed parts between separators, less the empty ones.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// The number that is the whole of `text`, if it fits.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Users' text made fit for one line of a message: control characters and broken UTF-8 escaped, and cut after `limit`
/// bytes.
std::string printable(std::string_view text, size_t limit = 200);

/// The candidate that `word` is most likely a slip for; empty if none is close.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// Appends `text`, which must be UTF-8, as a quoted JSON string.
void append_json_string(std::string& out, std::string_view text);
std::string json_string(std::string_view text);

/// Appends the text that a quoted JSON string stands for. False if an escape is malformed or a surrogate is unpaired.
bool append_unescaped(std::string& out, std::string_view quoted);

}  // namespace starsink
