#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers as people and spreadsheets write them: "1,234.5", "1 234,5" or "(12)".

namespace starsink {

/// What a number's own spelling says about its decimal separator.
enum class SeparatorShown {
  kNone,  ///< It has neither a point nor a comma.
  kPoint,
  kComma,
  kAmbiguous,  ///< Its one point or comma may set off thousands or decimals, as in "1.200".
};

/// The answer means nothing unless the text is a number.
SeparatorShown separator_shown(std::string_view text);

/// Reads a number whose decimal separator is '.' or ','. Returns it with a decimal point, without thousands separators
/// and with all its zeros, or nullopt if the text is no such number.
std::optional<std::string> read_written_number(std::string_view text, char separator);

}  // namespace starsink
