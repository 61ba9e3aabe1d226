#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "starsink/value.h"

namespace starsink::values {

/// Rewrites a number in any spelling as `ExactNumber::text` does. Returns nullopt if `text` is not a number.
std::optional<std::string> normalized_number(std::string_view text);

/// Whether `number` is a number that a DOUBLE column holds with all its digits.
bool is_double(std::string_view number);
/// Whether a value can be read as a number, but would lose information if it were, as "007", "+44" and true would.
bool is_more_than_number(Value value);

/// Reads one column's numbers as people write them: "1,234.5", "1 234,5", "(12)".
class WrittenNumbers {
 public:
  /// Nullopt if the text is no number. Throws BadValue if it could be two, and `separator` does not say which.
  std::optional<std::string> read(std::string_view text, std::optional<char> separator, bool whole_expected);
  /// Whether a text that is a JSON number can be taken as one without `read`.
  static bool is_plain(std::string_view number, std::optional<char> separator);

 private:
  char guess_separator(std::string_view text, bool whole_expected);

  bool seen_comma_ = false;
  bool assumed_point_ = false;  ///< A number such as 1.234 was taken to have a decimal point.
};

}  // namespace starsink::values
