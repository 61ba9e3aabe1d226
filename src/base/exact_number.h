#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "starsink/schema.h"

namespace starsink {

/// A decimal number of any size. It holds views of its text and is never converted to binary, so it loses no digit.
struct ExactNumber {
  /// How far the text departs from JSON's grammar. Each spelling includes those before it.
  enum class Spelling {
    kJson,
    kLeadingZeros,  ///< Also "007".
    kLoose,         ///< Also "+1", ".5" and "5.".
  };

  bool negative = false;
  std::string_view whole;     ///< The digits before the point.
  std::string_view fraction;  ///< The digits after the point.
  bool has_exponent = false;
  int64_t exponent = 0;

  /// Returns nullopt unless all of `text` is a number in that spelling. Only kLoose limits the exponent, to 32 bits.
  /// The other spellings read a larger one as 2^31, which no column type can hold either.
  [[gnu::always_inline]] static std::optional<ExactNumber> parse(std::string_view text, Spelling spelling) {
    const bool loose = spelling == Spelling::kLoose;
    ExactNumber number;
    number.negative = take_char(text, '-');
    if (loose && !number.negative) take_char(text, '+');
    number.whole = take_digits(text);
    if (spelling == Spelling::kJson && number.whole.size() > 1 && number.whole.front() == '0') return std::nullopt;
    const bool has_point = take_char(text, '.');
    if (has_point) number.fraction = take_digits(text);
    if (loose ? number.whole.empty() && number.fraction.empty()
              : number.whole.empty() || (has_point && number.fraction.empty())) {
      return std::nullopt;
    }
    number.has_exponent = take_char(text, 'e') || take_char(text, 'E');
    if (number.has_exponent) {
      const int sign = !take_char(text, '+') && take_char(text, '-') ? -1 : 1;
      const std::string_view digits = take_digits(text);
      const auto power = parse_number<int32_t>(digits);
      if (digits.empty() || (loose && !power)) return std::nullopt;
      number.exponent = sign * (power ? *power : int64_t{1} << 31);
    }
    return text.empty() ? std::optional(number) : std::nullopt;
  }

  /// Whether the text has neither a fraction nor an exponent.
  [[nodiscard]] bool is_written_as_integer() const { return fraction.empty() && !has_exponent; }

  /// The digit at `index`, counted from the first digit of `whole` and on through `fraction`. It is 0 outside them.
  [[nodiscard]] int digit(int64_t index) const {
    const auto at = static_cast<size_t>(index);
    if (at < whole.size()) return whole[at] - '0';
    return index >= 0 && at - whole.size() < fraction.size() ? fraction[at - whole.size()] - '0' : 0;
  }
  /// The index of the first digit after the decimal point, once the exponent is applied.
  [[nodiscard]] int64_t point() const { return static_cast<int64_t>(whole.size()) + exponent; }

  /// How many digits the value needs before the point.
  [[nodiscard]] int64_t whole_digits() const {
    const int64_t first = first_significant();
    return first == digit_count() ? 0 : std::max<int64_t>(point() - first, 0);
  }
  /// How many digits the value needs after the point.
  [[nodiscard]] int64_t scale() const {
    const int64_t end = end_of_significant();
    return end == 0 ? 0 : std::max<int64_t>(end - point(), 0);
  }

  /// The digits without leading and trailing zeros. Empty for zero.
  [[nodiscard]] std::string significant_digits() const;
  /// The value as a JSON number with no needless zeros. It has an exponent only in place of more than 100 zeros.
  [[nodiscard]] std::string text() const;

  /// Whether a column of this numeric type holds the value. A FLOAT or DOUBLE holds an integer, and a number of more
  /// than 17 digits, only if it has exactly that value. It holds any other, such as 0.1 or 1e23, if the nearest binary
  /// value prints as the same digits.
  [[nodiscard]] bool fits(const ColumnType& type) const;

 private:
  [[nodiscard]] int64_t digit_count() const { return static_cast<int64_t>(whole.size() + fraction.size()); }
  [[nodiscard]] int64_t first_significant() const {
    int64_t first = 0;
    while (first < digit_count() && digit(first) == 0) ++first;
    return first;
  }
  [[nodiscard]] int64_t end_of_significant() const {
    int64_t end = digit_count();
    while (end > 0 && digit(end - 1) == 0) --end;
    return end;
  }
  /// `limit` is the magnitude of the type's lowest value.
  [[nodiscard]] bool fits_integer(std::string_view limit) const;
};

inline bool is_json_number(std::string_view text) {
  return ExactNumber::parse(text, ExactNumber::Spelling::kJson).has_value();
}

/// Whether `text` is a JSON number with no fraction or exponent.
inline bool is_json_integer(std::string_view text) {
  const auto number = ExactNumber::parse(text, ExactNumber::Spelling::kJson);
  return number && number->is_written_as_integer();
}

/// Reads a number in any spelling.
std::optional<ExactNumber> parse_loose_number(std::string_view text);

}  // namespace starsink
