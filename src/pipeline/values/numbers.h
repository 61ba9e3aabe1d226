#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/exact_number.h"
#include "change/source_type.h"

namespace starsink::values {

/// Rewrites a number in any spelling as `ExactNumber::text` does. Returns nullopt if `text` is not a number.
std::optional<std::string> normalized_number(std::string_view text);

/// Whether `number` is a number that a DOUBLE column holds with all its digits.
bool is_double(std::string_view number);
/// Whether a numeric column of this type prints the number as it was written.
bool is_spelled_as_stored(const ExactNumber& number, const ColumnType& type);
/// Whether a JSON value can be read as a number, but is more likely a code or a word, like "007" or true. So are "+44"
/// in a column of integers, and "12E3" unless the column is known to have exponents.
bool is_more_than_number(std::string_view token, bool integers, bool exponents);
/// Whether a number has an exponent, but neither a fraction nor a sign after its E.
bool has_bare_exponent(std::string_view text);

/// Reads CSV text as `read_written_number` does. `separator` is the setting `source.decimal-separator`. If it is unset,
/// the number's spelling decides, or else `mark`. `whole_expected` says that the column holds integers, so that the
/// point in "1.234" may well group thousands. Throws BadValue if the text stays ambiguous.
std::optional<std::string> read_csv_number(std::string_view text, std::optional<char> separator, DecimalMark mark,
                                           bool whole_expected);
/// Whether `number`, which is a valid JSON number, means the same in CSV, so that `read_csv_number` is not needed.
bool is_plain_written_number(std::string_view number, std::optional<char> separator);

}  // namespace starsink::values
