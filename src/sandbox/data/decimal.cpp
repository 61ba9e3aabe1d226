#include "sandbox/data/decimal.h"

#include <fmt/format.h>

#include <algorithm>

#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

Int128 power_of_ten(int exponent) {
  Int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

/// The number `digits` * 10^`exponent`.
struct Scientific {
  bool negative = false;
  std::string digits;
  std::int64_t exponent = 0;
};

std::optional<Scientific> read_scientific(std::string_view text) {
  constexpr std::int64_t kLargestExponent = 9999;
  Scientific number;
  number.negative = text.starts_with('-');
  if (number.negative || text.starts_with('+')) text.remove_prefix(1);
  bool after_point = false;
  for (; !text.empty() && text.front() != 'e' && text.front() != 'E'; text.remove_prefix(1)) {
    if (text.front() == '.' && !after_point) {
      after_point = true;
      continue;
    }
    if (!is_digit(text.front())) return std::nullopt;
    number.digits += text.front();
    if (after_point) --number.exponent;
  }
  if (number.digits.empty()) return std::nullopt;
  if (text.empty()) return number;
  const auto exponent = to_integer(text.substr(text.substr(1).starts_with('+') ? 2 : 1));
  if (!exponent || *exponent > kLargestExponent || *exponent < -kLargestExponent) return std::nullopt;
  number.exponent += *exponent;
  return number;
}

}  // namespace

std::optional<Decimal> Decimal::parse(std::string_view text, std::optional<int> scale, Rounding rounding) {
  const auto number = read_scientific(trim(text));
  if (!number) return std::nullopt;
  Decimal result{0, scale.value_or(static_cast<int>(std::clamp<std::int64_t>(-number->exponent, 0, kMaxDigits)))};
  const auto written = static_cast<std::int64_t>(number->digits.size());
  const std::int64_t kept = written + number->exponent + result.scale;
  const int sign = number->negative ? -1 : 1;
  for (std::int64_t i = 0; i < kept; ++i) {
    const int digit = i < written ? number->digits[i] - '0' : 0;
    if (__builtin_mul_overflow(result.units, 10, &result.units)) return std::nullopt;
    if (__builtin_add_overflow(result.units, sign * digit, &result.units)) return std::nullopt;
  }
  const bool up = rounding == Rounding::kHalfUp && kept >= 0 && kept < written && number->digits[kept] >= '5';
  if (up && __builtin_add_overflow(result.units, sign, &result.units)) return std::nullopt;
  return result;
}

std::string Decimal::text() const {
  std::string digits = fmt::format("{}", units);
  if (scale == 0) return digits;
  const int first = units < 0 ? 1 : 0;
  digits.insert(first, std::max(0, scale + 1 + first - static_cast<int>(digits.size())), '0');
  return digits.insert(digits.size() - scale, ".");
}

bool Decimal::fits(int precision) const {
  const Int128 limit = power_of_ten(precision);
  return units < limit && units > -limit;
}

int Decimal::compare(const Decimal& other) const {
  const auto parts = [common = std::max(scale, other.scale)](const Decimal& number) {
    const Int128 one = power_of_ten(number.scale);
    return std::pair(number.units / one, number.units % one * power_of_ten(common - number.scale));
  };
  const auto ours = parts(*this);
  const auto theirs = parts(other);
  return static_cast<int>(ours > theirs) - static_cast<int>(ours < theirs);
}

std::optional<Decimal> Decimal::plus(const Decimal& other) const {
  if (scale < other.scale) return other.plus(*this);
  Decimal sum{0, scale};
  if (__builtin_mul_overflow(other.units, power_of_ten(scale - other.scale), &sum.units)) return std::nullopt;
  if (__builtin_add_overflow(sum.units, units, &sum.units)) return std::nullopt;
  return sum;
}

std::optional<Decimal> Decimal::times(const Decimal& other) const {
  Decimal product{0, scale + other.scale};
  if (product.scale > kMaxDigits || __builtin_mul_overflow(units, other.units, &product.units)) return std::nullopt;
  return product;
}

}  // namespace starsink::sandbox
