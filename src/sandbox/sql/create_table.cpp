#include <fmt/format.h>

#include <algorithm>

#include "sandbox/sql/ddl.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

void read_key_clause(Tokens& tokens, Table& table) {
  if (tokens.accept("PRIMARY KEY")) {
    table.model = Table::Model::kPrimary;
  } else if (tokens.accept("UNIQUE KEY")) {
    table.model = Table::Model::kUnique;
  } else if (tokens.accept("AGGREGATE KEY")) {
    table.model = Table::Model::kAggregate;
  } else if (!tokens.accept("DUPLICATE KEY")) {
    // With no key clause, the columns before the first aggregated one make an aggregate key.
    const auto first = std::find_if(table.columns.begin(), table.columns.end(), [](const Column& column) {
      return column.aggregation != Column::Aggregation::kNone;
    });
    if (first == table.columns.begin() || first == table.columns.end()) return;
    table.model = Table::Model::kAggregate;
    table.key_count = first - table.columns.begin();
    return;
  }
  for (const auto& name : tokens.parenthesized_names()) {
    if (table.position(name) != table.key_count) {
      throw Error(
          "Key columns must be the first few columns of the schema and the order of the key columns must be "
          "consistent with the order of the schema");
    }
    const Type& type = table.columns[table.key_count++].type;
    const bool primary_key_type =
        type.kind != Type::Kind::kChar && type.kind != Type::Kind::kDecimal && type.kind != Type::Kind::kVarbinary;
    if (type.is_floating() || type.kind > Type::Kind::kVarbinary ||
        (table.model == Table::Model::kPrimary && !primary_key_type)) {
      throw Error(fmt::format("Invalid data type of key column '{}': '{}'", name, type.declaration()));
    }
  }
}

/// With no key clause, up to three leading columns become the duplicate key.
void choose_key(Table& table) {
  for (const auto& column : table.columns) {
    if (table.key_count == 3 || column.type.is_floating() || column.type.kind > Type::Kind::kVarchar) break;
    ++table.key_count;
    if (column.type.is_string()) break;
  }
  if (table.key_count == 0 && table.sort_columns.empty()) {
    throw Error("Data type of first column cannot be " + to_upper(table.columns[0].type.data_type()));
  }
}

void read_partitioning(Tokens& tokens, Table& table) {
  Partitioning& partitioning = table.partitioning;
  const std::size_t start = tokens.position();
  partitioning.automatic = !tokens.accept("RANGE") && !tokens.accept("LIST");
  const std::size_t first_column = tokens.position();
  const auto at_clause_end = [&] {
    return tokens.at_statement_end() || tokens.is("DISTRIBUTED") || tokens.is("ORDER") || tokens.is("PROPERTIES");
  };
  do {
    tokens.skip();
  } while (partitioning.automatic && !at_clause_end());
  const std::size_t end = tokens.position();
  for (tokens.seek(first_column); tokens.position() < end; tokens.take()) {
    const bool call = tokens.peek(1).text == "(";
    if (tokens.is("date_trunc (")) partitioning.significant_characters = date_unit_characters(tokens.peek(2).text);
    if (tokens.accept("INTERVAL")) {
      tokens.integer();
      partitioning.significant_characters = date_unit_characters(tokens.peek().text);
    } else if (tokens.at_name() && !call) {
      partitioning.columns.push_back(table.columns[table.position(tokens.peek().text)].name);
    }
  }
  while (!at_clause_end()) tokens.take();
  partitioning.clause = tokens.text_since(start);
}

void read_distribution(Tokens& tokens, Table& table) {
  if (tokens.accept("HASH")) {
    table.hash_columns = tokens.parenthesized_names();
  } else {
    tokens.expect("RANDOM");
    if (table.model != Table::Model::kDuplicate)
      throw Error(fmt::format("{} KEY cannot use random distribution", table.model_name()));
    table.distribution = Table::Distribution::kRandom;
  }
  if (tokens.accept("BUCKETS")) table.buckets = tokens.integer();
}

/// Chooses the distribution of a table without DISTRIBUTED BY. Call it before choose_key, because only a declared key
/// counts.
void choose_distribution(Table& table, bool by_range) {
  if (by_range && (table.key_count > 0 || !table.sort_columns.empty())) {
    table.distribution = Table::Distribution::kRange;
  } else if (table.model == Table::Model::kPrimary) {
    table.hash_columns = table.key_columns();
  } else if (table.model == Table::Model::kDuplicate) {
    table.distribution = Table::Distribution::kRandom;
  } else {
    throw Error("Currently not support default distribution in " + table.keys_type());
  }
}

void check_layout_columns(const Table& table, const std::vector<std::string>& names, std::string_view role, bool keys) {
  for (const auto& name : names) {
    const std::size_t column = table.position(name);
    if (keys && table.model != Table::Model::kDuplicate && column >= table.key_count) {
      throw Error(fmt::format("{} column[{}] is not key column", role, name));
    }
    const Type& type = table.columns[column].type;
    if (type.is_floating() || type.kind >= Type::Kind::kJson) {
      throw Error(fmt::format("{} column[{}] cannot be of type {}", role, name, type.declaration()));
    }
  }
}

}  // namespace

void check_database_name(const std::string& name) {
  const auto is_alphanumeric = [](char c) { return is_letter(c) || is_digit(c); };
  const auto is_allowed = [&](char c) {
    return is_alphanumeric(c) || std::string_view("_-~!@#$%^&<>=+").find(c) != std::string_view::npos;
  };
  const bool starts_well = is_letter(name[0]) || (name[0] == '_' && is_alphanumeric(name[1]));
  if (!starts_well || name.size() > 256 || !std::all_of(name.begin(), name.end(), is_allowed)) {
    throw Error(fmt::format("Incorrect database name '{}'", name), 1102);
  }
}

std::map<std::string, std::string> read_properties(Tokens& tokens, std::string_view keyword) {
  std::map<std::string, std::string> properties;
  if (!tokens.accept(keyword)) return properties;
  tokens.parenthesized_list([&] {
    const std::string key = tokens.string();
    tokens.expect("=");
    properties[key] = tokens.string();
  });
  return properties;
}

void check_value_column(const Table& table, const Column& column) {
  const bool aggregated = column.aggregation != Column::Aggregation::kNone;
  if (aggregated != (table.model == Table::Model::kAggregate)) {
    throw Error(fmt::format("{} table should {}specify aggregate type for non-key column[{}]", table.keys_type(),
                            aggregated ? "not " : "", column.name));
  }
  if (column.type.is_set() && table.model == Table::Model::kDuplicate) {
    throw Error(fmt::format("No aggregate function specified for '{}'", column.name));
  }
}

void set_properties(Table& table, const std::map<std::string, std::string>& properties) {
  for (const auto& [key, value] : properties) {
    table.properties[key] = value;
    if (key != "bucket_size") continue;
    if (to_integer(value).value_or(-1) < 0) throw Error("Illegal bucket size: " + value);
    if (table.distribution != Table::Distribution::kRandom) {
      throw Error("Setting bucket size is not allowed: only supported for tables with RANDOM distribution");
    }
    if (table.bucket_size() == 0) table.properties.erase(key);
  }
}

Table read_table(Tokens& tokens, const TableName& name, bool by_range) {
  if (!is_legal_name(name.table)) throw Error(fmt::format("Incorrect table name '{}'", name.table), 1104);
  Table table{.database = name.database, .name = name.table};
  std::size_t first_declared_null = std::string::npos;
  tokens.parenthesized_list([&] {
    bool says_null = false;
    Column column = read_column(tokens, &says_null);
    if (table.find(column.name)) throw Error(fmt::format("Duplicate column name '{}'", column.name), 1060);
    if (says_null) first_declared_null = std::min(first_declared_null, table.columns.size());
    column.id = ++table.last_column_id;
    table.columns.push_back(std::move(column));
  });
  tokens.accept("ENGINE = OLAP");
  read_key_clause(tokens, table);
  if (table.model == Table::Model::kPrimary) {
    if (first_declared_null < table.key_count) {
      throw Error("primary key column " + table.columns[first_declared_null].name + " should not be nullable");
    }
    for (std::size_t i = 0; i < table.key_count; ++i) table.columns[i].nullable = false;
  }
  if (tokens.accept("COMMENT")) table.comment = tokens.string();
  if (tokens.accept("PARTITION BY")) read_partitioning(tokens, table);
  const bool distributed = tokens.accept("DISTRIBUTED BY");
  if (distributed) read_distribution(tokens, table);
  if (tokens.accept("ORDER BY")) table.sort_columns = tokens.parenthesized_names();
  if (!distributed) choose_distribution(table, by_range);
  table.properties = read_properties(tokens);
  table.properties.emplace("replication_num", "3");
  if (table.key_count == 0) choose_key(table);
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    if (i >= table.key_count) {
      check_value_column(table, column);
    } else if (column.aggregation != Column::Aggregation::kNone) {
      throw Error(fmt::format("Key column[{}] should not specify aggregate type", column.name));
    }
  }
  check_layout_columns(table, table.hash_columns, "Distribution", true);
  check_layout_columns(table, table.partitioning.columns, "Partition", true);
  check_layout_columns(table, table.sort_columns, "Sort key", false);
  return table;
}

}  // namespace starsink::sandbox
