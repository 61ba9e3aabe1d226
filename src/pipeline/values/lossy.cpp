#include "pipeline/values/lossy.h"

#include <unicode/utf8.h>

#include <cstdint>

#include "base/exact_number.h"
#include "base/json_cursor.h"

namespace starsink::values {

std::optional<std::string> rounded_to_scale(std::string_view number, const ColumnType& type) {
  constexpr int64_t kMostWholeDigits = 76;  // A longer number is out of every type's range, as the writer will say.
  const auto exact = parse_loose_number(number);
  if (!exact || exact->scale() <= type.scale || exact->whole_digits() > kMostWholeDigits) return std::nullopt;
  const int64_t end = exact->point() + type.scale;
  std::string digits = "0";  // It takes the carry.
  for (int64_t i = exact->point() - exact->whole_digits(); i < end; ++i) {
    digits += static_cast<char>('0' + exact->digit(i));
  }
  if (exact->digit(end) >= 5) {
    auto digit = digits.rbegin();
    for (; *digit == '9'; ++digit) *digit = '0';
    ++*digit;
  }
  return ExactNumber{.negative = exact->negative, .whole = digits, .exponent = -type.scale}.text();
}

std::optional<std::string> cut_to_length(std::string_view token, const ColumnType& type) {
  auto length = static_cast<size_t>(type.length);
  if (token.size() <= length) return std::nullopt;
  const std::string text = text_of(token);
  if (text.size() <= length) return std::nullopt;
  while (length > 0 && U8_IS_TRAIL(text[length])) --length;
  return json_string(std::string_view(text).substr(0, length));
}

}  // namespace starsink::values
