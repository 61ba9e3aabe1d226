#include "starrocks/ddl.h"

#include <fmt/format.h>

#include <vector>

#include "base/name_limits.h"
#include "base/text.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

Error refusal(const TableSchema& schema, std::string_view reason) {
  return {ErrorKind::kConfig, fmt::format("{}: {}", printable(schema.name.text()), reason)};
}

std::string quoted_names(const std::vector<std::string>& names) {
  std::vector<std::string> quoted;
  for (const auto& name : names) quoted.push_back(quoted_name(name));
  return join(quoted, ",");
}

std::string default_clause(const Column& column) {
  const std::string& value = column.default_value.value();
  if (is_current_timestamp(column)) {
    const auto precision = timestamp_precision(column);
    return precision ? fmt::format("CURRENT_TIMESTAMP({})", *precision) : "CURRENT_TIMESTAMP";
  }
  if (!column.default_is_expression) return quoted_literal(value);
  // A function call needs its parentheses, which the catalog has removed.
  return value.ends_with(')') ? '(' + value + ')' : value;
}

/// `attribute` is KEY or an aggregation, which MODIFY COLUMN must repeat.
std::string column_definition(const TableSchema& schema, const Column& column, std::string_view attribute = {}) {
  if (equals_ignoring_case(column.name, "__op") || equals_ignoring_case(column.name, "__row")) {
    throw refusal(schema, fmt::format("StarRocks reserves the column name {}; exclude the column", column.name));
  }
  check_name(kColumnName, column.name, ErrorKind::kConfig);
  std::string text = quoted_name(column.name) + ' ' + column.type.sql();
  if (!attribute.empty()) text += fmt::format(" {}", attribute);
  text += column.nullable ? " NULL" : " NOT NULL";
  if (column.auto_increment) text += " AUTO_INCREMENT";
  if (column.default_value) text += " DEFAULT " + default_clause(column);
  if (!column.comment.empty()) text += " COMMENT " + quoted_literal(column.comment);
  return text;
}

/// The definition of a column that the program describes. Only known expressions may go into the statement unquoted.
std::string new_column_definition(const TableSchema& schema, const Column& column) {
  if (column.default_value && column.default_is_expression && !is_computed(column) && !is_current_timestamp(column)) {
    throw refusal(schema,
                  fmt::format("the default of new column {} is an expression that starsink does not know; use a "
                              "literal, CURRENT_TIMESTAMP, uuid() or uuid_numeric()",
                              printable(column.name)));
  }
  return column_definition(schema, column);
}

bool can_be_primary_key(const ColumnType& type) {
  return type.array_depth == 0 && (is_integer(type.kind) || is_temporal(type.kind) || type.kind == TypeKind::kBoolean ||
                                   type.kind == TypeKind::kVarchar);
}

/// Builds PARTITION BY from column names or date_trunc('unit', column). It quotes every part itself.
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

const char* role_of(const TableSchema& schema, const Column& column) {
  if (column.hashed && !schema.keyed()) return "hash ";
  return column.key ? "key " : "";
}

/// Returns the columns to distribute by, or none for random distribution. A table without a key is distributed at
/// random if loads can add buckets, and otherwise by its first sort column.
std::vector<std::string> hash_columns(const TableSchema& schema, std::vector<std::string> keys,
                                      const CreateOptions& options) {
  if (schema.spread_at_random && !schema.keyed()) return {};
  if (!keys.empty() || options.loads_add_buckets || schema.columns.empty()) return keys;
  return {options.settings.order_by.empty() ? schema.columns.front().name : options.settings.order_by.front()};
}

void apply(TableSchema& schema, const AddColumn& add) {
  if (schema.find(add.column.name)) return;
  if (add.column.key || (!add.column.nullable && !add.column.default_value)) {
    throw refusal(schema, fmt::format("cannot add column {}: it must be no key, and be nullable or have a default",
                                      printable(add.column.name)));
  }
  new_column_definition(schema, add.column);  // Throws on an unusable name or default.
  schema.columns.push_back(add.column);
}

/// The type that `widen` gives the column, or nullopt if StarRocks cannot make the change.
std::optional<ColumnType> widened_type(const TableSchema& schema, const Column& column, const WidenColumn& widen) {
  const ColumnType& current = column.type;
  // JSON counts as holding any text, so only a caller that accepts changed values can have it turned into text.
  if (widen.may_round && current.kind == TypeKind::kJson && is_character(widen.type.kind) &&
      current.converts_to(widen.type))
    return widen.type;
  if (!current.holds(widen.type) && current.converts_to(widen.type) && !widen.type.holds(current)) {
    if (widen.may_round) return widen.type;
    throw refusal(schema, fmt::format("changing column {} from {} to {} can round its values; choose a type that holds "
                                      "them, or set WidenColumn::may_round",
                                      printable(column.name), current.sql(), widen.type.sql()));
  }
  const auto type = current.widened_for(widen.type);
  const bool text_is_unasked =
      type && is_character(type->kind) && !is_character(current.kind) && !is_character(widen.type.kind);
  return text_is_unasked ? std::nullopt : type;
}

void apply(TableSchema& schema, const WidenColumn& widen) {
  const auto index = schema.find(widen.name);
  if (!index)
    throw refusal(schema, fmt::format("cannot change column {}, which it does not have", printable(widen.name)));
  Column& column = schema.columns[*index];
  const auto type = widened_type(schema, column, widen);
  const bool nullable = column.nullable || widen.nullable;
  if (type == column.type && nullable == column.nullable) return;
  if (!type || (column.key && schema.keyed()) || column.hashed || column.auto_increment) {
    throw refusal(schema,
                  fmt::format("StarRocks cannot change {}column {} from {} to {}{}; create the table anew yourself, "
                              "with that type, and copy its rows or load them again",
                              role_of(schema, column), printable(column.name), column.type.sql(),
                              type.value_or(widen.type).sql(), nullable == column.nullable ? "" : " NULL"));
  }
  column.type = *type;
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
  column_definition(schema, schema.columns[*from]);  // Throws on an unusable name.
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

/// What the next MODIFY makes of a column. StarRocks changes an integer to a DECIMAL only by way of text.
Column next_form(const Column& current, Column wanted) {
  constexpr ColumnType kDigits{TypeKind::kVarchar, 64};
  if (const size_t mark = current.comment.rfind(kInterimMark); mark != std::string::npos) {
    wanted.comment.resize(mark);
  } else if (is_integer(current.type.kind) && wanted.type.kind == TypeKind::kDecimal) {
    wanted.comment += fmt::format("{}{}", kInterimMark, current.type.sql());
    wanted.type = kDigits;
  }
  return wanted;
}

}  // namespace

std::string create_table_statement(const TableSchema& schema, const CreateOptions& options) {
  std::vector<std::string> definitions;
  std::vector<std::string> keys;
  for (const auto& column : schema.columns) {
    if (column.key && schema.model == TableModel::kPrimaryKey && !can_be_primary_key(column.type)) {
      throw refusal(schema, fmt::format("key column {} cannot be a {}; use an integer, VARCHAR, DATE or DATETIME",
                                        printable(column.name), column.type.sql()));
    }
    if (column.key) keys.push_back(column.name);
    definitions.push_back(new_column_definition(schema, column));
  }
  std::string text = fmt::format("CREATE TABLE IF NOT EXISTS {} ({}){}", quoted_name(schema.name),
                                 join(definitions, ", "), key_clause(schema, keys));
  if (!options.comment.empty()) text += " COMMENT " + quoted_literal(options.comment);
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
  for (const auto& [name, value] : options.properties)
    properties.push_back(quoted_literal(name) + " = " + quoted_literal(value));
  if (hashed.empty() && !options.loads_add_buckets && !options.properties.contains("bucket_size"))
    properties.emplace_back("'bucket_size' = '0'");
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
    check_name(kColumnName, rename->to, ErrorKind::kConfig);
    return fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {}", table, quoted_name(rename->from),
                       quoted_name(rename->to));
  }

  std::string clause;
  if (const auto* add = std::get_if<AddColumn>(&change)) {
    clause = "ADD COLUMN " + column_definition(schema, add->column);
  } else if (const auto* widen = std::get_if<WidenColumn>(&change)) {
    // MODIFY restates the whole column. Without its aggregation, a column would become a key.
    const size_t index = after.find(widen->name).value();
    const Column column = next_form(schema.columns[index], after.columns[index]);
    const std::string attribute = column.key ? "KEY" : schema.model == TableModel::kAggregate ? column.aggregation : "";
    clause = "MODIFY COLUMN " + column_definition(schema, column, attribute);
  } else {
    clause = "DROP COLUMN " + quoted_name(std::get<DropColumn>(change).name);
  }
  return fmt::format("ALTER TABLE {} {} PROPERTIES ('timeout' = '{}')", table, clause,
                     std::chrono::ceil<std::chrono::seconds>(timeout).count());
}

}  // namespace starsink::starrocks
