#include "starrocks/catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "starrocks/sql_text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

ColumnType type_or_other(std::string_view text) {
  try {
    return ColumnType::parse(text);
  } catch (const Error&) {
    return {.kind = TypeKind::kOther};
  }
}

TableModel model_of(std::string_view column_key) {
  if (column_key == "PRI") return TableModel::kPrimaryKey;
  if (column_key == "UNI") return TableModel::kUniqueKey;
  return column_key == "AGG" ? TableModel::kAggregate : TableModel::kDuplicateKey;
}

/// `definition` is what follows the name on the column's line.
void read_column_definition(std::string_view definition, Column& column) {
  const std::string_view keywords = definition.substr(0, definition.find('"'));
  column.auto_increment = contains(keywords, " AUTO_INCREMENT");
  column.generated = column.generated || contains(keywords, " AS ");
  // Old builds call every column NOT NULL in information_schema, and show no default and no binary type there.
  if (contains(keywords, " NULL") && !contains(keywords, " NOT NULL")) column.nullable = true;
  if (column.type.kind == TypeKind::kOther && keywords.starts_with("varbinary"))
    column.type = ColumnType::parse("varbinary");
  if (!column.default_value && keywords.ends_with(" DEFAULT ")) {
    const std::string_view rest = definition.substr(keywords.size() + 1);
    column.default_value = rest.substr(0, rest.find("\" COMMENT"));
  }
}

}  // namespace

std::string tables_query(std::string_view database) {
  return fmt::format("SELECT TABLE_NAME FROM information_schema.tables WHERE TABLE_SCHEMA = {} ORDER BY TABLE_NAME",
                     quoted_literal(database));
}

std::string columns_query(const TableName& name) {
  return fmt::format(
      "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLUMN_KEY, COLUMN_DEFAULT, GENERATION_EXPRESSION "
      "FROM information_schema.columns WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} ORDER BY ORDINAL_POSITION",
      quoted_literal(name.database), quoted_literal(name.table));
}

TableInfo table_from_columns(const TableName& name, const std::vector<transport::SqlRow>& rows) {
  TableInfo info{.schema = {.name = name, .model = model_of(rows.front().at(3).value_or(""))}};
  for (const auto& row : rows) {
    info.schema.columns.push_back({.name = row.at(0).value_or(""),
                                   .type = type_or_other(row.at(1).value_or("")),
                                   .nullable = row.at(2) == "YES",
                                   .key = !row.at(3).value_or("").empty(),
                                   .default_value = row.at(4),
                                   .generated = !row.at(5).value_or("").empty()});
  }
  return info;
}

void read_create_statement(std::string_view statement, TableInfo& info) {
  for (const auto& line : split(statement, '\n')) {
    if (line.starts_with("PARTITION BY")) {
      // "RANGE(" and "LIST(" have their partitions written out.
      const std::string_view method = trim(std::string_view(line).substr(12));
      info.creates_partitions = !method.starts_with("RANGE") && !method.starts_with("LIST");
    }
    const size_t name_end = line.find("` ");
    if (!line.starts_with('`') || name_end == std::string::npos) continue;
    if (const auto index = info.schema.find(line.substr(1, name_end - 1))) {
      read_column_definition(std::string_view(line).substr(name_end + 2), info.schema.columns[*index]);
    }
  }
}

bool is_computed(const Column& column) {
  if (!column.default_value) return column.auto_increment;
  const std::string text = to_lower(*column.default_value);
  return contains(text, "uuid()") || contains(text, "uuid_numeric()");
}

}  // namespace starsink::starrocks
