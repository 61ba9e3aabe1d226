#include "sink/rows/column_mapping.h"

#include <algorithm>

#include "base/text.h"
#include "starrocks/load_expression.h"

namespace starsink::sink {
namespace {

Column input_field(std::string name, const ColumnMapping& mapping) {
  // The server's strict mode does not check mapped columns. The input gets a type, so that the writer checks it.
  const bool whole_number = mapping.fields.size() == 1 && to_lower(mapping.expression).starts_with("to_bitmap(") &&
                            std::ranges::count(mapping.expression, '(') == 1;
  return {.name = std::move(name),
          .type = ColumnType::parse(whole_number ? "LARGEINT" : "VARCHAR(1048576)"),
          .input_only = true};
}

}  // namespace

bool ColumnMapping::reads_own_name() const {
  return std::ranges::any_of(fields, [&](const std::string& field) { return equals_ignoring_case(field, column); });
}

std::vector<ColumnMapping> column_mappings(const TableSettings& settings) {
  std::vector<ColumnMapping> mappings;
  mappings.reserve(settings.load_expressions.size());
  for (const auto& [column, expression] : settings.load_expressions)
    mappings.push_back({column, std::string(trim(expression)), starrocks::fields_read_by(expression)});
  return mappings;
}

TableSchema with_input_fields(TableSchema stored, const std::vector<ColumnMapping>& mappings) {
  for (const ColumnMapping& mapping : mappings) {
    const auto index = stored.find(mapping.column);
    if (!index) continue;
    Column& column = stored.columns[*index];
    if (mapping.reads_own_name()) {
      const bool key = column.key;
      column = input_field(column.name, mapping);
      column.key = key;
    } else {
      column.generated = true;
    }
    for (const std::string& field : mapping.fields) {
      if (!stored.find(field)) stored.columns.push_back(input_field(field, mapping));
    }
  }
  return stored;
}

}  // namespace starsink::sink
