#include <fmt/format.h>

#include <algorithm>

#include "sandbox/sql/ddl.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

/// Returns the length of the shortest VARCHAR to which a column of this type may be changed.
int characters_needed(const Type& type) {
  constexpr int kIntegerCharacters[] = {0, 4, 6, 11, 20, 40};
  constexpr int kJsonCharacters = 1024;
  if (type.kind <= Type::Kind::kLargeInt) return kIntegerCharacters[static_cast<int>(type.kind)];
  if (type.kind == Type::Kind::kDecimal) return type.length + (type.scale > 0 ? 2 : 1);
  return type.kind == Type::Kind::kJson ? kJsonCharacters : type.length;
}

bool can_become(const Type& from, const Type& to) {
  using enum Type::Kind;
  if (from.declaration() == to.declaration()) return true;
  if (to.kind == kVarchar) {
    const bool printable = from.between(kTinyInt, kDouble) || from.is_string() || from.kind == kJson;
    return printable && to.length >= characters_needed(from);
  }
  if (from.between(kTinyInt, kBigInt)) {
    return to.between(from.kind, kLargeInt) || to.kind == kDouble || (from.kind == kInt && to.kind == kDate);
  }
  if (from.kind == kDecimal) {
    return to.kind == kDecimal && to.scale >= from.scale && to.length - to.scale >= from.length - from.scale;
  }
  if (from.kind == kVarchar) return to.between(kTinyInt, kDate) || to.kind == kJson;
  if (from.kind == kChar) return to.kind == kChar && to.length >= from.length;
  return (from.kind == kFloat && to.kind == kDouble) || (from.is_temporal() && to.is_temporal());
}

bool lists_column(const std::vector<std::string>& names, const std::string& column) {
  return std::any_of(names.begin(), names.end(), [&](const auto& name) { return equal_ignoring_case(name, column); });
}

/// Whether the column is part of the key, or of the sort, distribution or partition key.
bool is_structural(const Table& table, std::size_t position) {
  const std::string& name = table.columns[position].name;
  return position < table.key_count || lists_column(table.sort_columns, name) ||
         lists_column(table.hash_columns, name) || lists_column(table.partitioning.columns, name);
}

std::size_t existing_column(const Table& table, const std::string& name) {
  if (const auto position = table.find(name)) return *position;
  throw Error("Column does not exists: " + name);
}

void add_column(Tokens& tokens, Table& table) {
  Column column = read_column(tokens);
  if (table.find(column.name) || table.renamed_columns.contains(to_lower(column.name))) {
    throw Error("Can not add column which already exists in base table: " + column.name);
  }
  if (!column.nullable && !column.default_text) {
    throw Error(fmt::format("Field '{}' is not null but doesn't have a default value", column.name));
  }
  check_value_column(table, column);
  std::size_t position = table.columns.size();
  if (tokens.accept("FIRST")) position = 0;
  if (tokens.accept("AFTER")) position = existing_column(table, tokens.name()) + 1;
  if (position < table.key_count) throw Error("Invalid column order. value should be after key: " + column.name);
  column.id = ++table.last_column_id;
  table.columns.insert(table.columns.begin() + static_cast<std::ptrdiff_t>(position), std::move(column));
}

void drop_column(Tokens& tokens, Table& table) {
  const std::string name = tokens.name();
  const std::size_t position = existing_column(table, name);
  if (is_structural(table, position)) throw Error("Can not drop key column or sort key column: " + name);
  table.columns.erase(table.columns.begin() + static_cast<std::ptrdiff_t>(position));
}

void modify_column(Tokens& tokens, Table& table) {
  Column changed = read_column(tokens);
  const std::size_t position = existing_column(table, changed.name);
  Column& column = table.columns[position];
  const bool widens_varchar = column.type.kind == Type::Kind::kVarchar && changed.type.kind == Type::Kind::kVarchar;
  const bool primary_key = table.model == Table::Model::kPrimary && position < table.key_count;
  const bool fixed = table.model == Table::Model::kDuplicate ? lists_column(table.partitioning.columns, column.name)
                                                             : is_structural(table, position);
  if (column.auto_increment || (fixed && !widens_varchar)) {
    throw Error("Can not modify key, sort key or AUTO_INCREMENT column: " + column.name);
  }
  if (!can_become(column.type, changed.type)) {
    throw Error(fmt::format("Can not change {} to {}", column.type.declaration(), changed.type.declaration()));
  }
  if (column.nullable && !changed.nullable) throw Error("Can not change from nullable to non-nullable");
  if (column.aggregation != changed.aggregation) throw Error("Can not change aggregation type");
  if (column.default_text != changed.default_text || column.default_is_function != changed.default_is_function) {
    throw Error("Can not change default value");
  }
  if (primary_key) changed.nullable = false;
  if (lists_column(table.hash_columns, column.name) &&
      (changed.type != column.type || changed.nullable != column.nullable)) {
    throw Error(fmt::format("Can not modify distribution column[{}]. index[{}]", column.name, table.name));
  }
  changed.id = column.id;
  changed.name = column.name;
  column = std::move(changed);
}

}  // namespace

bool read_column_changes(Tokens& tokens, Table& table) {
  bool modifies = false;
  tokens.list([&] {
    if (tokens.is("ADD COLUMN (")) {
      tokens.expect("ADD COLUMN");
      tokens.parenthesized_list([&] { add_column(tokens, table); });
    } else if (tokens.accept("ADD COLUMN")) {
      add_column(tokens, table);
    } else if (tokens.accept("DROP COLUMN")) {
      drop_column(tokens, table);
    } else {
      tokens.expect("MODIFY COLUMN");
      modify_column(tokens, table);
      modifies = true;
    }
  });
  read_properties(tokens);
  return modifies;
}

void read_column_rename(Tokens& tokens, Table& table) {
  const std::string from = tokens.name();
  tokens.expect("TO");
  const std::string to = tokens.name();
  check_column_name(to);
  if (table.find(to)) throw Error(fmt::format("Duplicate column name '{}'", to), 1060);
  if (lists_column(table.partitioning.columns, from)) throw Error("The sandbox cannot rename a partition column");
  table.columns[table.position(from)].name = to;
  table.renamed_columns.insert(to_lower(from));
  for (auto* names : {&table.hash_columns, &table.sort_columns}) {
    std::ranges::replace_if(*names, [&](const auto& name) { return equal_ignoring_case(name, from); }, to);
  }
}

}  // namespace starsink::sandbox
