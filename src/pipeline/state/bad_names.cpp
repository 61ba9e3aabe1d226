#include "pipeline/state/bad_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/name_limits.h"
#include "base/text.h"

namespace starsink::pipeline {
namespace {

constexpr std::string_view kUnquotable = "it is empty, or has a backtick or a control character";

bool can_be_quoted(std::string_view name) {
  return !name.empty() && std::ranges::none_of(name, [](unsigned char c) { return c == '`' || c < 0x20 || c == 0x7F; });
}

bool is_database_name(std::string_view name) {
  const auto is_alphanumeric = [](char c) { return is_letter(c) || is_digit(c); };
  const auto is_allowed = [&](char c) { return is_alphanumeric(c) || contains("_-~!@#$%^&<>=+", {&c, 1}); };
  const bool starts_well =
      name.starts_with('_') ? name.size() > 1 && is_alphanumeric(name[1]) : !name.empty() && is_letter(name[0]);
  return starts_well && std::ranges::all_of(name, is_allowed);
}

std::optional<BadName> length_problem(const NameLimit& limit, std::string_view name) {
  try {
    check_name(limit, name, ErrorKind::kBadData);
    return std::nullopt;
  } catch (const Error& error) {
    return BadName(error.what());
  }
}

}  // namespace

void demand_usable_name(const TableName& table, bool multi_table) {
  if (const auto problem = length_problem(kDatabaseName, table.database)) throw BadName(*problem);
  if (const auto problem = length_problem(kTableName, table.table)) throw BadName(*problem);
  std::string_view why;
  if (!is_database_name(table.database)) {
    why = "a database's name starts with a letter, and has only ASCII letters, digits and _-~!@#$%^&<>=+";
  } else if (!can_be_quoted(table.table)) {
    why = kUnquotable;
  } else if (trim(table.table) != table.table) {
    why = "it starts or ends with a space";
  } else if (multi_table && !is_ascii(table.table)) {
    why = "with sink.transaction.multi-table.enabled, a table's name must be ASCII";
  } else {
    return;
  }
  throw BadName(
      fmt::format("StarRocks cannot load a table named '{}': {}; route the table to another name, or leave it "
                  "out with source.tables.exclude",
                  printable(table.text()), why));
}

std::optional<BadName> column_name_problem(const TableName& table, std::string_view column) {
  if (const auto problem = length_problem(kColumnName, column))
    return BadName(fmt::format("table {}: {}", printable(table.text()), problem->what()));
  const bool is_reserved = equals_ignoring_case(column, "__op") || equals_ignoring_case(column, "__row") ||
                           column.starts_with("__starrocks_shadow_");
  if (!is_reserved && can_be_quoted(column)) return std::nullopt;
  return BadName(fmt::format(
      "table {} cannot have a column named '{}': {}; list it in the table's exclude-columns, or "
      "rename it in the source",
      printable(table.text()), printable(column), is_reserved ? "StarRocks reserves that name" : kUnquotable));
}

bool has_operator(std::string_view column) { return column.find_first_of("=<>!*") != std::string_view::npos; }

bool is_doubtful_column_name(std::string_view column) {
  // Virtual columns have names such as _row_id_.
  const bool may_be_reserved = column.starts_with("__generated_") || (column.starts_with('_') && column.ends_with('_'));
  const bool is_long_in_bytes = column.size() > kColumnName.characters;
  return may_be_reserved || is_long_in_bytes || has_operator(column);
}

}  // namespace starsink::pipeline
