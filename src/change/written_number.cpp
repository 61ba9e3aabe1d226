#include "change/written_number.h"

#include <algorithm>

#include "base/exact_number.h"
#include "base/text.h"

namespace starsink {
namespace {

/// Removes the sign of "-1", "+1", "1-" or "(1)", and returns whether the number is negative.
bool take_written_sign(std::string_view& text) {
  const bool bracketed = text.starts_with('(') && text.ends_with(')');
  const bool leading = text.starts_with('-') || text.starts_with('+');
  const bool negative = bracketed || (leading ? text[0] == '-' : text.ends_with('-'));
  if (bracketed || leading) text.remove_prefix(1);
  if (negative && !leading) text.remove_suffix(1);
  return negative;
}

/// Whether the point or comma at `at` could be the number's only thousands separator.
bool could_group(std::string_view text, size_t at) {
  return at >= 1 && at <= 3 && text[0] != '0' && text.size() - at == 4 && is_digit(text[at + 1]) &&
         is_digit(text[at + 2]) && is_json_integer(text.substr(0, at));
}

/// Removes the thousands separators from the part before the decimal separator. Returns nullopt unless they are all the
/// same character and form groups of three digits.
std::optional<std::string> ungroup(std::string_view whole) {
  std::string digits(take_digits(whole));
  const char mark = whole.empty() ? '\0' : whole[0];
  if (mark != '\0' && (digits.empty() || digits.size() > 3 || digits[0] == '0' || !contains("., '", {&mark, 1}))) {
    return std::nullopt;
  }
  while (!whole.empty()) {
    if (!take_char(whole, mark)) return std::nullopt;
    const std::string_view group = take_digits(whole);
    if (group.size() != 3) return std::nullopt;
    digits += group;
  }
  return digits;
}

/// Replaces the typographic signs and spaces of a number with those of ASCII. It may use `buffer`.
std::string_view with_ascii_marks(std::string_view text, std::string& buffer) {
  if (is_ascii(text)) return trim(text);
  buffer = text;
  replace_all(buffer, "\u2212", "-");
  replace_all(buffer, "\u2019", "'");
  for (const std::string_view space : {"\u00A0", "\u202F", "\u2009"}) replace_all(buffer, space, " ");
  return trim(buffer);
}

}  // namespace

SeparatorShown separator_shown(std::string_view text) {
  std::string buffer;
  text = with_ascii_marks(text, buffer);
  take_written_sign(text);
  const size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos) return SeparatorShown::kNone;
  const bool groups = text.find(text[last]) != last;
  if (!groups && could_group(text, last)) return SeparatorShown::kAmbiguous;
  return (text[last] == '.') != groups ? SeparatorShown::kPoint : SeparatorShown::kComma;
}

std::optional<std::string> read_written_number(std::string_view text, char separator) {
  std::string buffer;
  text = with_ascii_marks(text, buffer);
  const bool negative = take_written_sign(text);
  const auto ends_whole = [&](char c) { return c == separator || c == 'e' || c == 'E'; };
  const auto end = static_cast<size_t>(std::ranges::find_if(text, ends_whole) - text.begin());
  auto number = ungroup(text.substr(0, end));
  if (!number) return std::nullopt;
  text.remove_prefix(end);
  if (take_char(text, separator)) *number += '.';
  *number += text;
  if (negative) number->insert(0, 1, '-');
  return parse_loose_number(*number) ? number : std::nullopt;
}

}  // namespace starsink
