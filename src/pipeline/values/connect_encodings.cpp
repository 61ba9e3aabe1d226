#include "pipeline/values/connect_encodings.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/text.h"

namespace starsink::values {
namespace {

// Each word has a space on both sides.
constexpr std::string_view kDateWords = " date day birthday birthdate dob birth on since until ";
constexpr std::string_view kTimeWords = " at time timestamp datetime ts created updated modified deleted login seen ";
constexpr std::string_view kAmountWords =
    " amount amt total subtotal price cost balance fee tax discount salary revenue rate weight ";

/// These make a quantity of what follows, as in year_of_birth or limit_per_day.
constexpr std::string_view kQuantityWords = " year per count num ";

/// Removes the last word from a name such as paid_at, paidAt or date2, and returns it in lower case and between spaces.
std::string take_last_word(std::string_view& name) {
  while (!name.empty() && !is_letter(name.back())) name.remove_suffix(1);
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  size_t start = name.size();
  while (start > 0 && is_letter(name[start - 1])) {
    --start;
    if (start > 0 && is_capital(name[start]) && !is_capital(name[start - 1])) break;
  }
  std::string word = ' ' + to_lower(name.substr(start)) + ' ';
  name = name.substr(0, start);
  return word;
}

/// Whether the start of a name ends in such a word, with or without "of".
bool ends_in_quantity(std::string_view start) {
  const std::string word = take_last_word(start);
  return contains(kQuantityWords, word == " of " ? take_last_word(start) : word);
}

/// Whether the longest count has as many digits as a recent time has in milliseconds, microseconds or nanoseconds.
/// Debezium never counts in seconds.
bool has_digits_of_time(int64_t digits) {
  return digits == 12 || digits == 13 || digits == 15 || digits == 16 || digits == 19;
}

}  // namespace

std::optional<std::string_view> likely_encodings(std::string_view column, const ColumnProfile& values) {
  // The last word says what the column is: an order_date is a date, and a date_id is not.
  const std::string word = take_last_word(column);
  if (values.may_be_packed_decimals() && (values.has_padding() || contains(kAmountWords, word)))
    return "decimal-base64(SCALE) for a decimal, base64 for binary data, or text";
  if (!values.has_only_numbers() || values.scale() > 0 || values.has_exponents() || ends_in_quantity(column))
    return std::nullopt;
  const bool names_date = contains(kDateWords, word);
  const int64_t digits = values.whole_digits();
  if (names_date && (digits == 4 || digits == 5)) return "epoch-days for a date, or signed for an integer";
  if (!(names_date || contains(kTimeWords, word)) || !has_digits_of_time(digits)) return std::nullopt;
  return digits <= 13   ? "local-epoch-millis for a time, or signed for an integer"
         : digits <= 16 ? "local-epoch-micros for a time, or signed for an integer"
                        : "local-epoch-nanos for a time, or signed for an integer";
}

}  // namespace starsink::values
