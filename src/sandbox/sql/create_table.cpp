#include <fmt/core.h>

#include <algorithm>

#include "sandbox/data/decimal.h"
#include "sandbox/sql/ddl.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr int kStringBytes = 65533;
constexpr int kMaxVarcharBytes = 1048576;
constexpr int kMaxCharBytes = 255;
constexpr std::size_t kMaxNameBytes = 1024;

bool is_legal_name(const std::string& name) {
  return !name.empty() && name.size() <= kMaxNameBytes && name.find('\0') == std::string::npos;
}

void read_type_size(Tokens& tokens, Type& type) {
  if (type.kind == Type::Kind::kDecimal) type.length = 10;
  if (type.kind == Type::Kind::kVarbinary) type.length = kMaxVarcharBytes;
  if (!tokens.accept("(")) return;
  const bool sized = type.length > 0;
  if (!sized && !type.between(Type::Kind::kTinyInt, Type::Kind::kLargeInt)) tokens.fail();
  const int length = tokens.integer();
  if (type.kind == Type::Kind::kDecimal && tokens.accept(",")) type.scale = tokens.integer();
  tokens.expect(")");
  if (!sized) return;
  type.length = length;
  const int limit = type.kind == Type::Kind::kDecimal ? Decimal::kMaxDigits
                    : type.kind == Type::Kind::kChar  ? kMaxCharBytes
                                                      : kMaxVarcharBytes;
  if (length < 1 || length > limit || type.scale > length) {
    throw Error(fmt::format("Invalid type {}: the size must be from 1 to {}", type.declaration(), limit));
  }
}

std::string read_members(Tokens& tokens) {
  const std::size_t start = tokens.position();
  for (int depth = 0; depth > 0 || !tokens.is(">"); tokens.take()) {
    depth += static_cast<int>(tokens.is("<")) - static_cast<int>(tokens.is(">"));
  }
  return to_lower(tokens.text_since(start));
}

void read_default(Tokens& tokens, Column& column) {
  if (tokens.accept("NULL")) return;
  const bool now = tokens.accept("CURRENT_TIMESTAMP");
  if (now) tokens.accept("( )");
  column.default_text = now ? "CURRENT_TIMESTAMP" : tokens.string();
  const bool takes_text = column.type.kind < Type::Kind::kVarbinary ||
                          (column.type.kind == Type::Kind::kVarbinary && column.default_text->empty());
  if (!takes_text || now != column.defaults_to_now() || is_null(column.default_value("UTC"))) {
    throw Error(fmt::format("Invalid default value for '{}'", column.name), 1067);
  }
}

std::string read_generation(Tokens& tokens) {
  const std::size_t start = tokens.position();
  while (!tokens.at_statement_end() && !tokens.is(",") && !tokens.is(")") && !tokens.is("COMMENT")) tokens.skip();
  return tokens.text_since(start);
}

void read_key(Tokens& tokens, Table& table) {
  if (tokens.accept("PRIMARY KEY")) {
    table.model = Table::Model::kPrimary;
  } else if (tokens.accept("UNIQUE KEY")) {
    table.model = Table::Model::kUnique;
  } else if (!tokens.accept("DUPLICATE KEY")) {
    return;
  }
  for (const auto& name : tokens.parenthesized_names()) {
    if (table.position(name) != table.key_count) {
      throw Error(
          "Key columns must be the first few columns of the schema and the order of the key columns must be "
          "consistent with the order of the schema");
    }
    const Type& type = table.columns[table.key_count++].type;
    const bool primary_key_type = type.kind != Type::Kind::kChar && type.kind != Type::Kind::kDecimal;
    if (type.is_floating() || type.kind > Type::Kind::kVarchar ||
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

/// For a table with no DISTRIBUTED BY, before it is given a key that it does not declare.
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

void check_column_name(const std::string& name) {
  if (equal_ignoring_case(name, "__op") || equal_ignoring_case(name, "__row")) {
    throw Error(fmt::format("Column name '{}' is reserved for primary key table", name));
  }
  if (!is_legal_name(name) || name.find_first_of("=<>!*") != std::string::npos) {
    throw Error(fmt::format("Incorrect column name '{}'", name), 1166);
  }
}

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

Type read_type(Tokens& tokens) {
  const auto kind = Type::kind_named(tokens.peek().text);
  if (!kind) tokens.fail();
  Type type{*kind};
  if (type.is_string()) type.length = tokens.is("STRING") || tokens.is("TEXT") ? kStringBytes : 1;
  tokens.take();
  if (type.kind < Type::Kind::kArray) {
    read_type_size(tokens, type);
    return type;
  }
  tokens.expect("<");
  if (type.kind == Type::Kind::kArray) {
    type.element.push_back(read_type(tokens));
  } else {
    type.members = read_members(tokens);
  }
  tokens.expect(">");
  return type;
}

Column read_column(Tokens& tokens, bool* says_null) {
  Column column;
  column.name = tokens.name();
  check_column_name(column.name);
  column.type = read_type(tokens);
  column.nullable = !tokens.accept("NOT NULL");
  const bool explicitly_nullable = column.nullable && tokens.accept("NULL");
  if (says_null != nullptr) *says_null = explicitly_nullable;
  if (tokens.accept("AUTO_INCREMENT")) {
    if (column.type.kind != Type::Kind::kBigInt) throw Error("The AUTO_INCREMENT column must be BIGINT");
    column.auto_increment = true;
    column.nullable = false;
  } else if (tokens.accept("DEFAULT")) {
    read_default(tokens, column);
  } else if (tokens.accept("AS")) {
    column.generated_as = read_generation(tokens);
  }
  if (tokens.accept("COMMENT")) column.comment = tokens.string();
  return column;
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
  read_key(tokens, table);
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
  check_layout_columns(table, table.hash_columns, "Distribution", true);
  check_layout_columns(table, table.partitioning.columns, "Partition", true);
  check_layout_columns(table, table.sort_columns, "Sort key", false);
  return table;
}

}  // namespace starsink::sandbox
