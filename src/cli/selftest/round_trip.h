#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/selftest/trial.h"

namespace starsink::cli::selftest {

/// How a column is read back and compared, so that no result depends on how the server prints a value.
enum class Comparison {
  kExact,   ///< A boolean, integer, decimal or time. Zeros at the end of a fraction do not count.
  kFloat,   ///< As the nearest float.
  kDouble,  ///< As the nearest double.
  kText,    ///< Byte for byte, through hex().
  kBinary,  ///< Likewise, with the value given as hex digits.
  kJson,    ///< As JSON, whatever its spacing, its escapes and the order of its members.
};

struct TestColumn {
  std::string name;
  std::string type;
  Comparison comparison;
  /// JSON text, one for each row. Rows past the last value have NULL.
  std::vector<std::string> values;
};

/// Writes the columns' values and one row of NULLs to a new table, with ids from 0. It then calls `afterwards`, if
/// given, and throws CheckFailed for the first value that the table does not hold as it was written.
void round_trip(Trial& trial, std::vector<TestColumn> columns, void (*afterwards)(const TestTable&) = nullptr);

std::string hex_digits(std::string_view bytes);

}  // namespace starsink::cli::selftest
