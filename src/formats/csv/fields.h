#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::formats {

struct CsvDialect {
  char delimiter = ',';
  bool space_after_delimiter = false;
};

struct CsvField {
  std::string_view text;  ///< Inside its quotes, if it has any; a doubled quote is still doubled.
  bool quoted = false;

  /// The text that the field stands for, in `buffer` if need be.
  [[nodiscard]] std::string_view value(std::string& buffer) const;
};

/// Splits one row. False if a quote is unclosed, or is followed by more text.
bool split_csv(std::string_view row, const CsvDialect& dialect, std::vector<CsvField>& fields);

}  // namespace starsink::formats
