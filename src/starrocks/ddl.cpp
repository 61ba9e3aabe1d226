#include "starrocks/ddl.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

constexpr int kLongestVarchar = 1048576;

Error refusal(const TableSchema& schema, std::string_view reason) {
  return {ErrorKind::kConfig, fmt::format("{}: {}", printable(schema.name.text()), reason)};
}

std::string default_clause(const Column& column) {
  const std::string& value = column.default_value.value();
  if (is_current_timestamp(column)) {
    const auto precision = timestamp_precision(column);
    return precision ? fmt::format("CURRENT_TIMESTAMP({})", *precision) : "CURRENT_TIMESTAMP";
  }
  // The only other functions that a default may call are the two that make a UUID.
  return is_computed(column) ? '(' + value + ')' : quoted_literal(value);
}

/// `attribute` is KEY or an aggregation, for a column that is restated.
std::string column_definition(const TableSchema& schema, const Column& column, std::string_view attribute = {}) {
  if (equals_ignoring_case(column.name, "__op") || equals_ignoring_case(column.name, "__row")) {
    throw refusal(schema, fmt::format("StarRocks reserves the column name {}; exclude the column", column.name));
  }
  std::string text = quoted_name(column.name) + ' ' + column.type.sql();
  if (!attribute.empty()) text += fmt::format(" {}", attribute);
  text += column.nullable ? " NULL" : " NOT NULL";
  if (column.auto_increment) text += " AUTO_INCREMENT";
  if (column.default_value) text += " DEFAULT " + default_clause(column);
  if (!column.comment.empty()) text += " COMMENT " + quoted_literal(column.comment);
  return text;
}

bool can_be_primary_key(const ColumnType& type) {
  return type.array_depth == 0 && (type.kind <= TypeKind::kLargeInt || type.kind == TypeKind::kVarchar ||
                                   type.kind == TypeKind::kDate || type.kind == TypeKind::kDateTime);
}

/// Accepts column names, or date_trunc('unit', column), and quotes them anew.
std::string partition_clause(const TableSchema& schema, std::string_view setting) {
  const auto bare = [](std::string text) {
    std::erase_if(text, [](char c) { return c == '`' || c == '\'' || c == '"'; });
    return text;
  };
  const bool truncated = to_lower(setting).starts_with("date_trunc(") && setting.ends_with(')');
  if (truncated) setting.remove_prefix(10);
  if (setting.starts_with('(') && setting.ends_with(')')) setting = setting.substr(1, setting.size() - 2);
  auto names = split(bare(std::string(setting)), ',');
  std::string unit;
  if (truncated && names.size() == 2) {
    unit = names.front();
    names.erase(names.begin());
  }
  for (const auto& name : names) {
    const auto index = schema.find(name);
    if (!index || (schema.keyed() && !schema.columns[*index].key)) {
      throw refusal(schema, fmt::format("partition-by names '{}', which is not a {}column; write column names, or "
                                        "date_trunc('day', column)",
                                        printable(name), schema.keyed() ? "key " : ""));
    }
  }
  return unit.empty() ? fmt::format(" PARTITION BY ({})", quoted_names(names))
                      : fmt::format(" PARTITION BY date_trunc({}, {})", quoted_literal(unit), quoted_names(names));
}

std::string key_clause(const TableSchema& schema, const std::vector<std::string>& keys) {
  if (schema.model == TableModel::kAggregate) throw refusal(schema, "create an aggregate table yourself");
  if (keys.empty() && schema.keyed()) throw refusal(schema, "a keyed table needs a key column; set primary-key");
  if (keys.empty()) return "";
  const char* model = schema.model == TableModel::kPrimaryKey ? "PRIMARY" : schema.keyed() ? "UNIQUE" : "DUPLICATE";
  return fmt::format(" {} KEY ({})", model, quoted_names(keys));
}

bool is_character_type(const ColumnType& type) {
  return type.kind == TypeKind::kChar || type.kind == TypeKind::kVarchar;
}

bool server_converts(const ColumnType& from, const ColumnType& to) {
  if (from.array_depth != 0 || to.array_depth != 0 || from.kind == TypeKind::kBoolean) return false;
  if (to.kind == TypeKind::kVarchar) return from.kind <= TypeKind::kVarchar || from.kind == TypeKind::kJson;
  if (to.kind == TypeKind::kDouble) return from.kind <= TypeKind::kBigInt || from.kind == TypeKind::kFloat;
  if (to.kind <= TypeKind::kLargeInt) return from.kind < to.kind;
  return from.kind == to.kind || (from.kind == TypeKind::kDate && to.kind == TypeKind::kDateTime);
}

/// A type that holds what `current` does, and the values of `wanted`.
ColumnType widened(const ColumnType& current, ColumnType wanted) {
  if (current.holds(wanted)) return current;
  if (current.kind == TypeKind::kDecimal && wanted.kind == TypeKind::kDecimal) {
    const int scale = std::max(current.scale, wanted.scale);
    wanted.length = std::max(current.length - current.scale, wanted.length - wanted.scale) + scale;
    wanted.scale = scale;
  } else if (is_character_type(current) || is_character_type(wanted)) {
    ColumnType text{.length = is_character_type(wanted) ? wanted.length : 64};
    while (text.length < kLongestVarchar && !(text.holds(current) && text.holds(wanted))) text.length *= 2;
    text.length = std::min(text.length, kLongestVarchar);
    return text;
  } else if (current.kind == TypeKind::kFloat && wanted.kind <= TypeKind::kInt) {
    wanted.kind = TypeKind::kDouble;
  }
  return wanted;
}

const char* role_of(const TableSchema& schema, const Column& column) {
  if (column.hashed && !schema.keyed()) return "hash ";
  return column.key ? "key " : "";
}

/// A table with no key is spread at random where that works at any size, and otherwise by its first sort column.
std::vector<std::string> hash_columns(const TableSchema& schema, std::vector<std::string> keys,
                                      const CreateOptions& options) {
  if (!keys.empty() || options.loads_add_buckets || schema.columns.empty()) return keys;
  return {options.settings.order_by.empty() ? schema.columns.front().name : options.settings.order_by.front()};
}

void apply(TableSchema& schema, const AddColumn& add) {
  if (schema.find(add.column.name)) return;
  if (add.column.key || (!add.column.nullable && !add.column.default_value)) {
    throw refusal(schema, fmt::format("cannot add column {}: it must be no key, and be nullable or have a default",
                                      printable(add.column.name)));
  }
  column_definition(schema, add.column);  // Refuses an unusable name.
  schema.columns.push_back(add.column);
}

void apply(TableSchema& schema, const WidenColumn& widen) {
  const auto index = schema.find(widen.name);
  if (!index)
    throw refusal(schema, fmt::format("cannot change column {}, which it does not have", printable(widen.name)));
  Column& column = schema.columns[*index];
  const ColumnType type = widened(column.type, widen.type);
  const bool nullable = column.nullable || widen.nullable;
  if (type == column.type && nullable == column.nullable) return;
  const bool too_wide = type.kind == TypeKind::kDecimal && type.length > 38;
  if ((column.key && schema.keyed()) || column.hashed || column.auto_increment || too_wide ||
      (type != column.type && !server_converts(column.type, type))) {
    throw refusal(schema,
                  fmt::format("StarRocks cannot change {}column {} from {} to {}{}; recreate the table with that type",
                              role_of(schema, column), printable(column.name), column.type.sql(), type.sql(),
                              nullable == column.nullable ? "" : " NULL"));
  }
  column.type = type;
  column.nullable = nullable;
}

void apply(TableSchema& schema, const RenameColumn& rename) {
  const auto from = schema.find(rename.from);
  const auto to = schema.find(rename.to);
  if (to && (!from || from == to)) return;
  if (to || !from) {
    throw refusal(schema, fmt::format("cannot rename column {} to {}: it has {}; change the table by hand",
                                      printable(rename.from), printable(rename.to), to ? "both" : "neither"));
  }
  schema.columns[*from].name = rename.to;
  column_definition(schema, schema.columns[*from]);  // Refuses an unusable name.
}

void apply(TableSchema& schema, const DropColumn& drop) {
  const auto index = schema.find(drop.name);
  if (!index) return;
  if (const Column& column = schema.columns[*index]; (column.key && schema.keyed()) || column.hashed) {
    throw refusal(schema, fmt::format("StarRocks cannot drop {}column {}; recreate the table", role_of(schema, column),
                                      printable(drop.name)));
  }
  schema.columns.erase(schema.columns.begin() + static_cast<ptrdiff_t>(*index));
}

void apply(TableSchema& schema, const DropTable& /*drop*/) { schema.columns.clear(); }

}  // namespace

bool is_current_timestamp(const Column& column) {
  const std::string text = to_lower(column.default_value.value_or(""));
  return column.type.kind == TypeKind::kDateTime && (text.starts_with("current_timestamp") || text.starts_with("now("));
}

std::optional<int> timestamp_precision(const Column& column) {
  const std::string text = column.default_value.value_or("");
  const size_t open = text.find('(');
  return open == std::string::npos ? std::nullopt : parse_number<int>(text.substr(open + 1, 1));
}

std::string create_table_statement(const TableSchema& schema, const CreateOptions& options) {
  std::vector<std::string> definitions;
  std::vector<std::string> keys;
  for (const auto& column : schema.columns) {
    if (column.key && schema.model == TableModel::kPrimaryKey && !can_be_primary_key(column.type)) {
      throw refusal(schema, fmt::format("key column {} cannot be a {}; use an integer, VARCHAR, DATE or DATETIME",
                                        printable(column.name), column.type.sql()));
    }
    if (column.key) keys.push_back(column.name);
    definitions.push_back(column_definition(schema, column));
  }
  std::string text = fmt::format("CREATE TABLE IF NOT EXISTS {} ({}){}", quoted_name(schema.name),
                                 join(definitions, ", "), key_clause(schema, keys));
  if (const auto partition_by = trim(options.settings.partition_by); !partition_by.empty()) {
    text += partition_clause(schema, partition_by);
  }
  const std::vector<std::string> hashed = hash_columns(schema, keys, options);
  text += hashed.empty() ? " DISTRIBUTED BY RANDOM" : fmt::format(" DISTRIBUTED BY HASH ({})", quoted_names(hashed));
  if (options.buckets > 0) text += fmt::format(" BUCKETS {}", options.buckets);
  for (const auto& name : options.settings.order_by) {
    if (!schema.find(name))
      throw refusal(schema, fmt::format("order-by names '{}', which is not a column", printable(name)));
  }
  if (!options.settings.order_by.empty())
    text += fmt::format(" ORDER BY ({})", quoted_names(options.settings.order_by));

  std::vector<std::string> properties;
  properties.reserve(options.properties.size());
  for (const auto& [name, value] : options.properties)
    properties.push_back(quoted_literal(name) + " = " + quoted_literal(value));
  return properties.empty() ? text : fmt::format("{} PROPERTIES ({})", text, join(properties, ", "));
}

TableSchema changed(const TableSchema& schema, const SchemaChange& change) {
  TableSchema result = schema;
  std::visit([&](const auto& step) { apply(result, step); }, change);
  return result;
}

std::optional<std::string> change_statement(const TableSchema& schema, const SchemaChange& change,
                                            Config::Duration timeout) {
  const TableSchema after = changed(schema, change);
  if (after.columns == schema.columns) return std::nullopt;
  const std::string table = quoted_name(schema.name);
  if (std::holds_alternative<DropTable>(change)) return "DROP TABLE IF EXISTS " + table;
  if (const auto* rename = std::get_if<RenameColumn>(&change)) {
    return fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {}", table, quoted_name(rename->from),
                       quoted_name(rename->to));
  }

  std::string clause;
  if (const auto* add = std::get_if<AddColumn>(&change)) {
    clause = "ADD COLUMN " + column_definition(schema, add->column);
  } else if (const auto* widen = std::get_if<WidenColumn>(&change)) {
    // MODIFY restates the whole column. Without its aggregation, a column would become a key.
    const Column& column = after.columns[after.find(widen->name).value()];
    const std::string attribute = column.key ? "KEY" : schema.model == TableModel::kAggregate ? column.aggregation : "";
    clause = "MODIFY COLUMN " + column_definition(schema, column, attribute);
  } else {
    clause = "DROP COLUMN " + quoted_name(std::get<DropColumn>(change).name);
  }
  return fmt::format("ALTER TABLE {} {} PROPERTIES ('timeout' = '{}')", table, clause,
                     std::chrono::ceil<std::chrono::seconds>(timeout).count());
}

}  // namespace starsink::starrocks
