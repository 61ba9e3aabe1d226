#include "starrocks/catalog.h"

#include <fmt/format.h>

#include "base/column_index.h"
#include "base/text.h"
#include "starrocks/sql_text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

constexpr const char* kAggregations[] = {
    "SUM", "MIN", "MAX", "REPLACE", "REPLACE_IF_NOT_NULL", "BITMAP_UNION", "HLL_UNION", "PERCENTILE_UNION"};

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

bool is_uuid_call(std::string_view text) {
  return equals_ignoring_case(text, "uuid()") || equals_ignoring_case(text, "uuid_numeric()");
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
  for (const char* aggregation : kAggregations) {
    if (contains(keywords, fmt::format(" {} ", aggregation))) column.aggregation = aggregation;
  }

  constexpr std::string_view kDefault = " DEFAULT ";
  const size_t mark = keywords.find(kDefault);
  if (mark == std::string_view::npos) return;
  std::string_view value = definition.substr(mark + kDefault.size());
  value = value.substr(0, value.find(" COMMENT \""));
  if (value.size() < 2 || value == "NULL") return;
  column.default_is_expression = value.front() != '"';
  if (value.front() == '"' || value.front() == '(') value = value.substr(1, value.size() - 2);
  // Before 4.1.2 information_schema shows an added column's CURRENT_TIMESTAMP as the time of that ALTER.
  if (!column.default_value || column.default_is_expression) column.default_value = value;
}

}  // namespace

std::string tables_query(std::string_view database) {
  return fmt::format("SELECT TABLE_NAME FROM information_schema.tables WHERE TABLE_SCHEMA = {} ORDER BY TABLE_NAME",
                     quoted_literal(database));
}

std::string table_ids_query(std::string_view database, std::string_view table, bool without_ids) {
  return fmt::format(
      "SELECT TABLE_NAME, {} WHERE TABLE_SCHEMA = {}{}",
      without_ids ? "0 FROM information_schema.tables" : "TABLE_ID FROM information_schema.tables_config",
      quoted_literal(database), table.empty() ? "" : " AND TABLE_NAME = " + quoted_literal(table));
}

std::string columns_query(std::string_view database, const std::vector<std::string>& tables) {
  constexpr size_t kLongestList = 1000;
  std::vector<std::string> literals;
  for (const auto& table : tables) literals.push_back(quoted_literal(table));
  // Only an equality keeps the server from describing every table of the database.
  std::string condition;
  if (tables.size() <= kLongestList) {
    condition = tables.size() == 1 ? " AND TABLE_NAME = " + literals.front()
                                   : fmt::format(" AND TABLE_NAME IN ({})", join(literals, ", "));
  }
  return fmt::format(
      "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLUMN_KEY, COLUMN_DEFAULT, GENERATION_EXPRESSION, "
      "COLUMN_COMMENT, TABLE_NAME FROM information_schema.columns WHERE TABLE_SCHEMA = {}{} "
      "ORDER BY ORDINAL_POSITION",
      quoted_literal(database), condition);
}

std::map<std::string, uint64_t> column_fingerprints(const std::vector<transport::SqlRow>& rows) {
  constexpr size_t kFieldsBeforeComment = 6;
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  std::map<std::string, uint64_t> fingerprints;
  for (const auto& row : rows) {
    uint64_t& hash = fingerprints[row.back().value_or("")];
    for (size_t i = 0; i < kFieldsBeforeComment; ++i)
      hash = hash * kOddMultiplier + std::hash<std::optional<std::string>>{}(row.at(i));
  }
  return fingerprints;
}

TableInfo table_from_columns(const TableName& name, const std::vector<transport::SqlRow>& rows) {
  TableInfo info{.schema = {.name = name, .model = model_of(rows.front().at(3).value_or(""))}};
  info.fingerprint = column_fingerprints(rows).begin()->second;
  for (const auto& row : rows) {
    info.schema.columns.push_back({.name = row.at(0).value_or(""),
                                   .type = type_or_other(row.at(1).value_or("")),
                                   .nullable = row.at(2) == "YES",
                                   .key = !row.at(3).value_or("").empty(),
                                   .default_value = row.at(4),
                                   .generated = !row.at(5).value_or("").empty(),
                                   .comment = row.at(6).value_or("")});
    Column& column = info.schema.columns.back();
    column.default_is_expression = is_uuid_call(column.default_value.value_or(""));
    if (const size_t mark = column.comment.rfind(kInterimMark); mark != std::string::npos)
      column.type = type_or_other(column.comment.substr(mark + kInterimMark.size()));
  }
  return info;
}

void read_create_statement(std::string_view statement, TableInfo& info) {
  // Only a range-distributed table shows no distribution.
  info.range_distributed = contains(statement, "ENGINE=OLAP");
  bool random = false;
  const ColumnIndex columns(info.schema);
  for (const auto& line : split(statement, '\n')) {
    if (line.starts_with("DISTRIBUTED BY")) {
      info.range_distributed = false;
      random = line.starts_with("DISTRIBUTED BY RANDOM");
      for (Column& column : info.schema.columns) column.hashed = contains(line, '`' + column.name + '`');
    }
    if (random && line.starts_with(R"("bucket_size" = ")")) info.creates_buckets = !contains(line, R"("0")");
    if (line.starts_with("PARTITION BY")) {
      // "RANGE(" and "LIST(" have their partitions written out.
      const std::string_view method = trim(std::string_view(line).substr(12));
      info.creates_partitions = !method.starts_with("RANGE") && !method.starts_with("LIST");
    }
    const size_t name_end = line.find("` ");
    if (!line.starts_with('`') || name_end == std::string::npos) continue;
    if (const auto index = columns.find(line.substr(1, name_end - 1))) {
      read_column_definition(std::string_view(line).substr(name_end + 2), info.schema.columns[*index]);
    }
  }
}

std::string table_comment(std::string_view statement) {
  constexpr std::string_view kClause = "\nCOMMENT \"";
  const size_t start = statement.find(kClause, statement.find("\n) ENGINE="));
  std::string comment;
  if (start == std::string_view::npos) return comment;
  // The statement has a backslash before each quote and backslash.
  for (size_t i = start + kClause.size(); i + 1 < statement.size() && statement[i] != '"'; ++i) {
    const bool escaped = statement[i] == '\\';
    if (escaped) ++i;
    comment += escaped && statement[i] == 'n' ? '\n' : statement[i];
  }
  return comment;
}

std::string json_of_nested_value(std::string_view printed) {
  std::string json;
  for (const char c : printed)
    json += static_cast<unsigned char>(c) < 0x20 ? fmt::format("\\u{:04x}", int{c}) : std::string(1, c);
  return json;
}

bool is_computed(const Column& column) {
  if (!column.default_value) return column.auto_increment;
  return column.default_is_expression && is_uuid_call(*column.default_value);
}

bool is_current_timestamp(const Column& column) {
  const std::string text = to_lower(column.default_value.value_or(""));
  return column.type.kind == TypeKind::kDateTime && (text.starts_with("current_timestamp") || text.starts_with("now("));
}

std::optional<int> timestamp_precision(const Column& column) {
  const std::string text = column.default_value.value_or("");
  const size_t open = text.find('(');
  return open == std::string::npos ? std::nullopt : parse_number<int>(text.substr(open + 1, 1));
}

}  // namespace starsink::starrocks
