#include "pipeline/values/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "base/exact_number.h"
#include "base/text.h"
#include "change/written_number.h"
#include "pipeline/values/bad_value.h"

namespace starsink::values {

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

bool is_spelled_as_stored(const ExactNumber& number, const ColumnType& type) {
  if (number.has_exponent || (number.negative && number.whole_digits() + number.scale() == 0)) return false;
  if (!is_floating(type.kind)) return number.fraction.size() == static_cast<size_t>(type.scale);
  // The server prints the shortest digits, and a long or tiny number with an exponent.
  return number.whole.size() + number.fraction.size() <= std::numeric_limits<double>::digits10 &&
         !number.fraction.ends_with('0') && !(number.whole == "0" && number.fraction.starts_with("0000"));
}

bool is_more_than_number(std::string_view token, bool integers, bool exponents) {
  if (!token.starts_with('"')) return token == "true" || token == "false";
  std::string_view text = trim(token.substr(1, token.size() - 2));
  if (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false")) return true;
  if ((integers && text.starts_with('+')) || (!exponents && has_bare_exponent(text))) return true;
  take_char(text, '-');
  return text.size() > 1 && text[0] == '0' && is_digit(text[1]);
}

bool has_bare_exponent(std::string_view text) {
  return !take_digits(text).empty() && (take_char(text, 'E') || take_char(text, 'e')) && !take_digits(text).empty() &&
         text.empty();
}

std::optional<std::string> read_csv_number(std::string_view text, std::optional<char> separator, DecimalMark mark,
                                           bool whole_expected) {
  if (separator) return read_written_number(text, *separator);
  const SeparatorShown shown = separator_shown(text);
  if (shown != SeparatorShown::kAmbiguous)
    return read_written_number(text, shown == SeparatorShown::kComma ? ',' : '.');
  auto number = read_written_number(text, mark == DecimalMark::kComma ? ',' : '.');
  if (number &&
      (mark == DecimalMark::kDisputed || (mark == DecimalMark::kUnknown && (whole_expected || contains(text, ","))))) {
    throw BadValue{"is ambiguous, as its mark may set off thousands or decimals; set source.decimal-separator"};
  }
  return number;
}

bool is_plain_written_number(std::string_view number, std::optional<char> separator) {
  const size_t point = number.find('.');
  return point == std::string_view::npos || separator == '.' || (!separator && number.size() - point != 4);
}

}  // namespace starsink::values
