#include "sink/protocol/row_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

/// The expression that reads a column in the form in which rows give it.
std::string readable_column(const Column& column) {
  const std::string name = starrocks::quoted_name(column.name);
  return column.type.kind == TypeKind::kVarbinary ? "hex(" + name + ')' : name;
}

std::string equality_term(const Column& column, Value value) {
  std::string json;
  value.append_json(json);
  if (json == "null") return starrocks::quoted_name(column.name) + " IS NULL";
  std::string text = text_of(json);
  if (column.type.kind == TypeKind::kVarbinary)
    return fmt::format("lower({}) = {}", readable_column(column), starrocks::quoted_literal(to_lower(text)));
  if (column.type.kind == TypeKind::kDateTime) std::ranges::replace(text, 'T', ' ');
  // The server would compare a quoted number as a double.
  const bool is_number =
      (is_numeric(column.type.kind) || column.type.kind == TypeKind::kBoolean) && is_json_number(text);
  const bool bare = json == "true" || json == "false" || is_number;
  return starrocks::quoted_name(column.name) + " = " + (bare ? text : starrocks::quoted_literal(text));
}

}  // namespace

std::string row_probe_query(const TableSchema& schema, std::span<const Cell> equal, std::optional<size_t> filled) {
  std::vector<std::string> terms;
  for (const Cell& cell : equal) terms.push_back(equality_term(schema.columns.at(cell.column), cell.value));
  if (filled) terms.push_back(starrocks::quoted_name(schema.columns.at(*filled).name) + " IS NOT NULL");
  return fmt::format("SELECT found FROM (SELECT 1 AS found FROM {}{}{} LIMIT 1) probe",
                     starrocks::quoted_name(schema.name), terms.empty() ? "" : " WHERE ", join(terms, " AND "));
}

RowSearch::RowSearch(const TableSchema& schema, const TableSchema& stored, std::span<const Cell> equal,
                     Writer::Match match)
    : schema_(schema) {
  const auto is_stored = [&](const Column& column) { return !column.input_only && stored.find(column.name); };
  std::vector<std::string> terms;
  for (const Cell& cell : equal) {
    const Column& column = schema.columns.at(cell.column);
    if (is_stored(column)) terms.push_back(equality_term(column, cell.value));
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const Column& column = schema.columns[i];
    if (!is_stored(column) || column.generated) continue;
    selected_.push_back(i);
    names.push_back(fmt::format("{} AS c{}", readable_column(column), i));
  }
  if (terms.empty()) return;
  query_ =
      fmt::format("SELECT * FROM (SELECT {} FROM {} WHERE {} LIMIT 1) found", join(names, ", "),
                  starrocks::quoted_name(schema.name), join(terms, match == Writer::Match::kAll ? " AND " : " OR "));
}

std::vector<std::string> RowSearch::values_of(const std::vector<std::optional<std::string>>& result) const {
  std::vector<std::string> values(schema_.columns.size());
  for (size_t i = 0; i < selected_.size(); ++i)
    values[selected_[i]] = json_of_stored(schema_.columns[selected_[i]].type, result.at(i));
  return values;
}

std::string json_of_stored(const ColumnType& type, const std::optional<std::string>& text) {
  if (!text) return "null";
  if (type.array_depth == 0 && type.kind != TypeKind::kOther)
    return type.kind == TypeKind::kJson ? *text : json_string(*text);
  return starrocks::json_of_nested_value(*text);
}

}  // namespace starsink::sink
