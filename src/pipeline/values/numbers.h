#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "starsink/value.h"

namespace starsink::values {

/// A number, exactly: `digits` times ten to the `exponent`.
struct Decimal {
  bool negative = false;
  std::string digits;  ///< With no zero at either end; empty for zero.
  int64_t exponent = 0;

  /// Takes JSON's numbers, and also "+1", "007", ".5" and "5.".
  static std::optional<Decimal> parse(std::string_view text);

  [[nodiscard]] int64_t whole_digits() const;
  [[nodiscard]] int64_t scale() const { return exponent < 0 ? -exponent : 0; }
  /// As a JSON number, which has an exponent only if it would be very long without.
  [[nodiscard]] std::string text() const;
};

/// Whether the number can be read back from a binary floating-point value, or is such a value written out in full.
template <typename Float>
bool fits_float(const Decimal& number);
/// `fits_float<double>` for the text of a number.
bool is_double(std::string_view number);
/// Whether a value can be read as a number, but would lose information if it were, as "007", "+44" and true would.
bool is_more_than_number(Value value);

bool is_json_number(std::string_view text);
/// Whether it is a JSON number with no fraction or exponent.
bool is_json_integer(std::string_view text);

/// Appends a big-endian two's-complement integer, divided by ten to the `scale`. Throws BadValue.
void append_scaled_integer(std::string& out, std::string_view bytes, int scale);

/// Reads one column's numbers as people write them: "1,234.5", "1 234,5", "(12)".
class WrittenNumbers {
 public:
  /// Nullopt if the text is no number. Throws BadValue if it could be two, and `separator` does not say which.
  std::optional<Decimal> read(std::string_view text, std::optional<char> separator, bool whole_expected);
  /// Whether a text that is a JSON number can be taken as one without `read`.
  static bool is_plain(std::string_view number, std::optional<char> separator);

 private:
  char guess_separator(std::string_view text, bool whole_expected);

  bool seen_comma_ = false;
  bool assumed_point_ = false;  ///< A number such as 1.234 was taken to have a decimal point.
};

}  // namespace starsink::values
