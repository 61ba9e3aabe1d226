// These checks run each kind of DDL through the library, and load rows before and after it.

#include <fmt/format.h>

#include "base/text.h"
#include "cli/selftest/check.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

std::string column_text(const Column& column) {
  return fmt::format("{} {}{}{}{}", column.name, column.type.sql(), column.key ? " KEY" : "",
                     column.nullable ? "" : " NOT NULL",
                     column.default_value ? " DEFAULT " + *column.default_value : "");
}

/// Asks the server, since a writer's own schema has the changes that it believes were made.
std::string stored_column_names(Fixture& fixture, const TableName& name) {
  std::vector<std::string> names;
  const std::string query = fmt::format(
      "SELECT COLUMN_NAME FROM information_schema.columns WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} ORDER BY "
      "ORDINAL_POSITION LIMIT 100",
      starrocks::quoted_literal(name.database), starrocks::quoted_literal(name.table));
  for (const auto& row : fixture.connection.read(query)) names.push_back(row.at(0).value_or(""));
  return names.empty() ? "none" : join(names, ", ");
}

/// A table that holds the row (1, 10, old).
TestTable filled_table(Fixture& fixture) {
  const TestTable target = fixture.open(fixture.create_table("`a` INT NULL, `b` VARCHAR(8) NULL"));
  target.store({R"({"id":1,"a":10,"b":"old"})"});
  return target;
}

void check_create_table(Fixture& fixture) {
  TableSchema wanted{.name = {fixture.config.database, fixture.new_name()}};
  wanted.columns = {
      {.name = "id", .type = ColumnType::parse("BIGINT"), .nullable = false, .key = true},
      {.name = "v", .type = ColumnType::parse("VARCHAR(8)"), .nullable = false, .default_value = "unset"}};
  for (const char* type : {"BOOLEAN", "TINYINT", "SMALLINT", "INT", "LARGEINT", "FLOAT", "DOUBLE", "DECIMAL(38, 9)",
                           "CHAR(4)", "VARBINARY", "DATE", "DATETIME", "JSON"}) {
    wanted.columns.push_back({.name = fmt::format("c{}", wanted.columns.size()), .type = ColumnType::parse(type)});
  }
  Writer& writer = fixture.open();
  fixture.creating([&] {
    fixture.workspace.expect_table(wanted.name);
    writer.create_table(wanted);
  });

  const TestTable target = fixture.open(wanted.name);
  const TableSchema& found = target.table.schema();
  if (found.model != wanted.model) throw CheckFailed("the new table", "a primary-key table", "another model");
  expect_equal("the number of columns", std::to_string(wanted.columns.size()), std::to_string(found.columns.size()));
  for (size_t i = 0; i < found.columns.size(); ++i)
    expect_equal("a column in the catalog", column_text(wanted.columns[i]), column_text(found.columns[i]));
  target.store({R"({"id":1})"});
  fixture.expect_rows("after a row that leaves a column to its default", wanted.name, "`id`, `v`", "(1, unset)");
}

void check_add_column(Fixture& fixture) {
  const TestTable target = filled_table(fixture);
  target.writer.alter(target.table, AddColumn{{.name = "c", .type = ColumnType::parse("INT"), .default_value = "7"}});
  target.store({R"({"id":2,"a":20,"b":"new","c":2})"});
  fixture.expect_rows("after ADD COLUMN", target.name, "`id`, `a`, `b`, `c`", "(1, 10, old, 7) (2, 20, new, 2)");
}

void check_widen_column(Fixture& fixture) {
  const TestTable target = filled_table(fixture);
  target.writer.alter(target.table, WidenColumn{"a", ColumnType::parse("BIGINT")});
  target.store({R"({"id":2,"a":5000000000,"b":"new"})"});
  fixture.expect_rows("after MODIFY COLUMN", target.name, "`id`, `a`, `b`", "(1, 10, old) (2, 5000000000, new)");
}

void check_rename_column(Fixture& fixture) {
  const TestTable target = filled_table(fixture);
  target.writer.alter(target.table, RenameColumn{"a", "c"});
  target.store({R"({"id":2,"c":20,"b":"new"})"});
  fixture.expect_rows("after RENAME COLUMN", target.name, "`id`, `c`, `b`", "(1, 10, old) (2, 20, new)");
}

void check_drop_column(Fixture& fixture) {
  const TestTable target = filled_table(fixture);
  target.writer.alter(target.table, DropColumn{"a"});
  target.store({R"({"id":2,"b":"new"})"});
  expect_equal("the columns after DROP COLUMN", "id, b", stored_column_names(fixture, target.name));
  fixture.expect_rows("after DROP COLUMN", target.name, "`id`, `b`", "(1, old) (2, new)");
}

void check_truncate(Fixture& fixture) {
  const TestTable target = filled_table(fixture);
  target.writer.truncate(target.table);
  target.store({R"({"id":2,"a":20,"b":"new"})"});
  fixture.expect_rows("after TRUNCATE and one more row", target.name, "`id`, `b`", "(2, new)");
}

void check_drop_table(Fixture& fixture) {
  const TestTable target = filled_table(fixture);
  target.writer.alter(target.table, DropTable{});
  target.writer.flush();
  expect_equal("the columns after DROP TABLE", "none", stored_column_names(fixture, target.name));
}

}  // namespace

std::vector<Check> schema_checks() {
  constexpr Modes kOnce = Modes::kNeither;
  return {{"create-table", check_create_table, kOnce},
          {"truncate", check_truncate, kOnce},
          {"drop-table", check_drop_table, kOnce},
          {.name = "rename-column", .run = check_rename_column, .modes = kOnce, .since = {3, 3, 2}},
          {.name = "add-column", .run = check_add_column, .modes = kOnce, .slow = true},
          {.name = "drop-column", .run = check_drop_column, .modes = kOnce, .slow = true},
          {.name = "widen-column", .run = check_widen_column, .modes = kOnce, .slow = true}};
}

}  // namespace starsink::cli::selftest
