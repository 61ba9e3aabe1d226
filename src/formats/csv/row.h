#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/csv/fields.h"

namespace starsink::formats {

struct CsvField {
  std::string_view text;  ///< Without the enclosing quotes. Doubled quotes and escapes are still as they were written.
  bool quoted = false;

  /// Returns the text with doubled quotes and escapes undone, for which it may use `buffer`.
  [[nodiscard]] std::string_view value(const CsvSyntax& syntax, std::string& buffer) const;
};

/// Splits one row; `syntax` must have a delimiter. Returns false if a quote is not closed, or if text follows the
/// closing quote.
bool split_csv(std::string_view row, const CsvSyntax& syntax, std::vector<CsvField>& fields);

}  // namespace starsink::formats
