#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "starsink/config.h"
#include "starsink/schema.h"

namespace starsink::sink {

/// A column that the server computes from a row's fields as it loads them: one of a table's `load-expressions`.
struct ColumnMapping {
  std::string column;
  std::string expression;
  std::vector<std::string> fields;  ///< The fields that the expression reads.

  /// Whether rows give the expression's input under the column's own name.
  [[nodiscard]] bool reads_own_name() const;
};

/// Throws kConfig on a malformed expression.
std::vector<ColumnMapping> column_mappings(const TableSettings& settings);

/// Returns the schema that rows must fit. A mapped column is marked as generated, unless its expression reads a field
/// with the column's name; then that field takes the column's place. Fields that match no column are added at the end.
/// Both kinds of field are marked `Column::input_only`.
TableSchema with_input_fields(TableSchema stored, const std::vector<ColumnMapping>& mappings);

}  // namespace starsink::sink
