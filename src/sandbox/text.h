#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace starsink::sandbox {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
/// Splits at the first `separator`. If there is none, the second part is empty.
std::pair<std::string_view, std::string_view> split_once(std::string_view text, std::string_view separator);

/// Returns `text_of(item)` for each item, with `separator` between them.
template <typename Items, typename TextOf = std::identity>
std::string join(const Items& items, std::string_view separator, TextOf text_of = {}) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!std::exchange(first, false)) text += separator;
    text += std::invoke(text_of, item);
  }
  return text;
}

/// Puts `text` between two `quote`s, with a backslash before each such quote or backslash in it.
std::string between_quotes(std::string_view text, char quote);

/// Returns nothing unless the whole text is a number that `Number` can hold.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}
inline std::optional<std::int64_t> to_integer(std::string_view text) { return to_number<std::int64_t>(text); }

/// Returns the map's value for `key`, or `otherwise` if it has none.
template <typename Map>
typename Map::mapped_type find_or(const Map& map, const typename Map::key_type& key,
                                  const typename Map::mapped_type& otherwise = {}) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : otherwise;
}

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view digits);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);
/// Decodes the %XX escapes of a URL. A plus sign and a malformed escape stay as they are.
std::string percent_decoded(std::string_view text);
std::string latin1_to_utf8(std::string_view bytes);

}  // namespace starsink::sandbox
