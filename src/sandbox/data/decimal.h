#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::sandbox {

using Int128 = __int128;

/// An exact number: `units` / 10^`scale`. Whatever does not fit 128 bits gives nothing.
struct Decimal {
  static constexpr int kMaxDigits = 38;
  enum class Rounding : std::uint8_t { kHalfUp, kCut };

  Int128 units = 0;
  int scale = 0;

  /// Reads a number, with or without an exponent, at `scale`, or else at the scale it is written in.
  static std::optional<Decimal> parse(std::string_view text, std::optional<int> scale = std::nullopt,
                                      Rounding rounding = Rounding::kHalfUp);
  static Decimal or_zero(std::string_view text) { return parse(text).value_or(Decimal{}); }
  std::string text() const;
  bool fits(int precision) const;
  int compare(const Decimal& other) const;
  std::optional<Decimal> plus(const Decimal& other) const;
  std::optional<Decimal> times(const Decimal& other) const;
};

}  // namespace starsink::sandbox
