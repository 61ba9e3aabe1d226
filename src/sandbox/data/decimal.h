#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::sandbox {

using Int128 = __int128;

/// The exact number `units` / 10^`scale`. An operation returns nothing if its result does not fit 128 bits.
struct Decimal {
  static constexpr int kMaxDigits = 38;
  enum class Rounding : std::uint8_t { kHalfUp, kCut };

  Int128 units = 0;
  int scale = 0;

  /// Parses a number, with or without an exponent, and rounds it to `scale`. Without a scale, the number keeps the
  /// decimal places that it is written with, up to kMaxDigits.
  static std::optional<Decimal> parse(std::string_view text, std::optional<int> scale = std::nullopt,
                                      Rounding rounding = Rounding::kHalfUp);
  static Decimal or_zero(std::string_view text) { return parse(text).value_or(Decimal{}); }
  std::string text() const;
  /// Whether the number has at most `precision` digits.
  bool fits(int precision) const;
  /// Returns a negative number, zero or a positive number, as this is less than, equal to or greater than `other`.
  int compare(const Decimal& other) const;
  /// Also returns nothing if an operand does not fit 128 bits at the larger of the two scales.
  std::optional<Decimal> plus(const Decimal& other) const;
  /// Also returns nothing if the product's scale is above kMaxDigits.
  std::optional<Decimal> times(const Decimal& other) const;
};

}  // namespace starsink::sandbox
