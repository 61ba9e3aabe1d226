#include "pipeline/values/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/exact_number.h"
#include "base/text.h"
#include "pipeline/values/bad_value.h"

namespace starsink::values {
namespace {

constexpr size_t kNone = std::string_view::npos;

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
  return at >= 1 && at <= 3 && text[0] != '0' && text.size() - at == 4 && is_digit(text[at + 2]) &&
         is_json_integer(text.substr(0, at));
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

}  // namespace

std::optional<std::string> normalized_number(std::string_view text) {
  const auto number = parse_loose_number(text);
  return number ? std::optional(number->text()) : std::nullopt;
}

bool is_double(std::string_view number) {
  // Most programs write a double in its shortest form, which is quick to recognize.
  std::array<char, 32> shortest{};
  const char* end = std::to_chars(shortest.begin(), shortest.end(), parse_number<double>(number).value_or(0)).ptr;
  if (std::string_view(shortest.data(), end) == number) return true;
  const auto exact = parse_loose_number(number);
  return exact && exact->fits({TypeKind::kDouble});
}

bool is_more_than_number(std::string_view token) {
  const std::string_view text = trim(token.starts_with('"') ? token.substr(1, token.size() - 2) : token);
  if (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false")) return true;
  return text.size() > 1 && (text[0] == '+' || text[0] == '0') && std::all_of(text.begin() + 1, text.end(), is_digit);
}

bool WrittenNumbers::is_plain(std::string_view number, std::optional<char> separator) {
  take_char(number, '-');
  const size_t point = number.find('.');
  return point == kNone || separator == '.' || (!separator && !could_group(number, point));
}

char WrittenNumbers::guess_separator(std::string_view text, bool whole_expected) {
  const size_t last = text.find_last_of(".,");
  if (last == kNone) return '.';
  const char mark = text[last];
  if (text.find(mark) != last) return mark == '.' ? ',' : '.';
  if (!could_group(text, last)) return mark;
  if (mark == ',' || whole_expected || seen_comma_) {
    throw BadValue{"is ambiguous, as its mark may set off thousands or decimals; set source.decimal-separator"};
  }
  assumed_point_ = true;
  return mark;
}

std::optional<std::string> WrittenNumbers::read(std::string_view text, std::optional<char> separator,
                                                bool whole_expected) {
  constexpr size_t kLongestWritten = 400;
  if (text.size() > kLongestWritten) return separator == ',' ? std::nullopt : normalized_number(text);
  std::string ascii(text);
  replace_all(ascii, "\u2212", "-");
  replace_all(ascii, "\u2019", "'");
  for (const std::string_view space : {"\u00A0", "\u202F", "\u2009"}) replace_all(ascii, space, " ");
  text = trim(ascii);
  const bool negative = take_written_sign(text);
  if (text.find_first_not_of("0123456789.,' eE+-") != kNone) return std::nullopt;

  const char point = separator ? *separator : guess_separator(text, whole_expected);
  const size_t end = std::min(text.find_first_of(std::string{point, 'e', 'E'}), text.size());
  const auto whole = ungroup(text.substr(0, end));
  std::string rest(text.substr(end));
  if (rest.starts_with(point)) rest[0] = '.';
  auto number = whole ? normalized_number((negative ? "-" : "") + *whole + rest) : std::nullopt;
  if (number && point == ',' && !separator) {
    if (assumed_point_) {
      throw BadValue{
          "is in a style with decimal commas, but a number like 1.234 above it was read as having a decimal point; set "
          "source.decimal-separator and load the file again"};
    }
    seen_comma_ = true;
  }
  return number;
}

}  // namespace starsink::values
