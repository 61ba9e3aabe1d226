#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace starsink::values {

/// Rewrites a number in any spelling as `ExactNumber::text` does. Returns nullopt if `text` is not a number.
std::optional<std::string> normalized_number(std::string_view text);

/// Whether `number` is a number that a DOUBLE column holds with all its digits.
bool is_double(std::string_view number);
/// Whether a JSON value can be read as a number, but would lose information if it were, like "007", "+44" or true.
bool is_more_than_number(std::string_view token);

/// Reads the numbers of one CSV column as people write them: "1,234.5", "1 234,5" or "(12)". `separator` is the setting
/// `source.decimal-separator`. If it is unset, the reader guesses, and checks that its guesses agree with each other.
class WrittenNumbers {
 public:
  /// Returns the JSON number, or nullopt if the text is not a number. Throws BadValue if the text is ambiguous.
  /// `whole_expected` says that the column holds integers, so that the point in "1.234" may well group thousands.
  std::optional<std::string> read(std::string_view text, std::optional<char> separator, bool whole_expected);
  /// Whether `number`, which is a valid JSON number, means what it means in JSON, so that `read` is not needed.
  static bool is_plain(std::string_view number, std::optional<char> separator);

 private:
  char guess_separator(std::string_view text, bool whole_expected);

  bool seen_comma_ = false;     ///< A number had a decimal comma.
  bool assumed_point_ = false;  ///< A number such as 1.234 was taken to have a decimal point.
};

}  // namespace starsink::values
