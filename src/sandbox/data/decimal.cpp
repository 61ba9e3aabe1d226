#include "sandbox/data/decimal.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <boost/multiprecision/cpp_int.hpp>

#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

/// Holds the product of any two 128-bit numbers, and never allocates.
using Int256 = boost::multiprecision::int256_t;

/// `exponent` is at most Decimal::kMaxDigits.
const Int256& power_of_ten(int exponent) {
  static const auto powers = [] {
    std::array<Int256, Decimal::kMaxDigits + 1> table;
    for (unsigned i = 0; i < table.size(); ++i) table[i] = pow(Int256(10), i);
    return table;
  }();
  return powers.at(exponent);
}

/// `scale` is at least the number's own.
Int256 units_at(const Decimal& number, int scale) { return Int256(number.units) * power_of_ten(scale - number.scale); }

/// Returns nothing if `units` does not fit 128 bits.
std::optional<Decimal> narrowed(const Int256& units, int scale) {
  static const Int256 limit = Int256(1) << 127;
  if (units >= limit || units < -limit) return std::nullopt;
  return Decimal{units.convert_to<Int128>(), scale};
}

/// Reads "e5", "E-5" and the like. Empty text means 0.
std::optional<std::int64_t> read_exponent(std::string_view text) {
  constexpr std::int64_t kLargest = 9999;
  if (text.empty()) return 0;
  const auto exponent = to_integer(text.substr(text.substr(1).starts_with('+') ? 2 : 1));
  return exponent && *exponent >= -kLargest && *exponent <= kLargest ? exponent : std::nullopt;
}

}  // namespace

std::optional<Decimal> Decimal::parse(std::string_view text, std::optional<int> scale, Rounding rounding) {
  constexpr std::int64_t kInt128Digits = 39;
  text = trim(text);
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const auto mantissa_end = std::find_if(text.begin(), text.end(), [](char c) { return c == 'e' || c == 'E'; });
  const auto [whole, fraction] = split_once({text.begin(), mantissa_end}, ".");
  const auto exponent = read_exponent({mantissa_end, text.end()});
  std::string digits(whole);
  digits += fraction;
  if (!exponent || digits.empty() || !std::all_of(digits.begin(), digits.end(), is_digit)) return std::nullopt;

  const std::int64_t places = std::ssize(fraction) - *exponent;
  if (!scale) scale = static_cast<int>(std::clamp<std::int64_t>(places, 0, kMaxDigits));
  digits.erase(0, digits.find_first_not_of('0'));  // Boost reads a number with a leading zero as octal.
  const std::int64_t kept = std::ssize(digits) - places + *scale;
  if (digits.empty() || kept < 0) return Decimal{0, *scale};
  if (kept > kInt128Digits) return std::nullopt;
  digits.resize(kept + 1, '0');  // The extra digit decides the rounding.
  const Int256 units = (Int256(digits) + (rounding == Rounding::kHalfUp ? 5 : 0)) / 10;
  return narrowed(negative ? -units : units, *scale);
}

std::string Decimal::text() const {
  std::string digits = fmt::format("{}", units);
  if (scale == 0) return digits;
  const int first = units < 0 ? 1 : 0;
  digits.insert(first, std::max(0, scale + 1 + first - static_cast<int>(digits.size())), '0');
  return digits.insert(digits.size() - scale, ".");
}

bool Decimal::fits(int precision) const { return abs(Int256(units)) < power_of_ten(precision); }

int Decimal::compare(const Decimal& other) const {
  const int common = std::max(scale, other.scale);
  return units_at(*this, common).compare(units_at(other, common));
}

std::optional<Decimal> Decimal::plus(const Decimal& other) const {
  if (scale < other.scale) return other.plus(*this);
  const Int256 added = units_at(other, scale);
  return narrowed(added, scale) ? narrowed(added + Int256(units), scale) : std::nullopt;
}

std::optional<Decimal> Decimal::times(const Decimal& other) const {
  if (scale + other.scale > kMaxDigits) return std::nullopt;
  return narrowed(Int256(units) * Int256(other.units), scale + other.scale);
}

}  // namespace starsink::sandbox
