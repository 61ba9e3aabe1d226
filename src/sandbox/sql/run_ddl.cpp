#include <fmt/format.h>

#include <utility>

#include "sandbox/deviations.h"
#include "sandbox/sql/ddl.h"
#include "sandbox/sql/engine.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr const char* kDefaultBucketSize = "1073741824";

/// Before 4.0, no table may have a VARBINARY key. `read_table` does not check this, because it also reads the
/// definitions in a data directory, which a sandbox of any version must open.
void refuse_varbinary_key(const Table& table) {
  for (std::size_t i = 0; i < table.key_count; ++i) {
    const Column& column = table.columns[i];
    if (column.type.kind != Type::Kind::kVarbinary) continue;
    throw Error(fmt::format("Invalid data type of key column '{}': '{}'", column.name, column.type.declaration()));
  }
}

void check_replicas(const Table& table, int available) {
  const auto replicas = to_integer(table.properties.at("replication_num"));
  if (!replicas || *replicas < 1) throw Error("Replication num should larger than 0");
  if (available > 0 && *replicas > available) {
    throw Error(fmt::format(
        "Table replication num should be less than or equal to the number of available backends. You can change "
        "this default by setting the replication_num table properties. Current alive backend count is {}.",
        available));
  }
}

}  // namespace

void SqlEngine::run_ddl(const SqlSession& session, Tokens& tokens) {
  if (!tokens.is("CREATE") && !tokens.is("DROP") && !tokens.is("ALTER") && !tokens.is("TRUNCATE")) tokens.fail();
  if (!session.privileged && !shared_.options.allow_ddl) {
    throw Error(fmt::format("Access denied; you need (at least one of) the {} privilege(s) for this operation",
                            to_upper(tokens.peek().text)),
                5203);
  }
  if (tokens.accept("CREATE DATABASE")) return create_database(tokens);
  if (tokens.accept("DROP DATABASE")) return drop_database(tokens);
  if (tokens.accept("CREATE TABLE")) return create_table(session, tokens);
  if (tokens.accept("DROP TABLE")) return drop_table(session, tokens);
  if (tokens.accept("ALTER TABLE")) return alter_table(session, tokens);
  tokens.expect("TRUNCATE TABLE");
  const TablePtr table = idle_table(session, tokens);
  expect_statement_end(tokens);
  if (!deviates(shared_.options, "truncate-ignored")) shared_.store.truncate_table(*table);
}

void SqlEngine::create_database(Tokens& tokens) {
  const bool may_exist = tokens.accept("IF NOT EXISTS");
  const std::string name = tokens.object_name();
  expect_statement_end(tokens);
  check_database_name(name);
  if (!shared_.store.databases().contains(name) && name != Store::kInformationSchema)
    return shared_.store.create_database(name);
  if (!may_exist) throw Error(fmt::format("Can't create database '{}'; database exists", name), 1007);
}

void SqlEngine::drop_database(Tokens& tokens) {
  const bool may_be_missing = tokens.accept("IF EXISTS");
  const std::string name = tokens.object_name();
  tokens.accept("FORCE");
  expect_statement_end(tokens);
  if (!may_be_missing || shared_.store.databases().contains(name)) shared_.store.drop_database(name);
}

void SqlEngine::create_table(const SqlSession& session, Tokens& tokens) {
  const bool may_exist = tokens.accept("IF NOT EXISTS");
  const TableName name = TableName::read(tokens, session.database);
  Table table = read_table(tokens, name, shared_.options.range_distribution && shared_.release >= Release::k4_1_0);
  if (shared_.release == Release::k3) refuse_varbinary_key(table);
  if (table.distribution == Table::Distribution::kRandom) table.properties.emplace("bucket_size", kDefaultBucketSize);
  set_properties(table, std::exchange(table.properties, {}));
  read_partition_list(table);
  expect_statement_end(tokens);
  if (shared_.store.tables(name.database).contains(name.table)) {
    if (may_exist) return;
    throw Error(fmt::format("Table '{}' already exists", name.table), 1050);
  }
  check_replicas(table, shared_.options.max_replicas);
  shared_.store.create_table(std::move(table));
}

void SqlEngine::drop_table(const SqlSession& session, Tokens& tokens) {
  const bool may_be_missing = tokens.accept("IF EXISTS");
  const TableName name = TableName::read(tokens, session.database);
  const bool force = tokens.accept("FORCE");
  expect_statement_end(tokens);
  if (may_be_missing && !shared_.store.find(name)) return;
  const TablePtr table = shared_.store.table(name);
  if (!force && shared_.transactions.has_unpublished(*table)) {
    throw Error("There are still some transactions in the COMMITTED state waiting to be completed. The table [" +
                name.table + "] cannot be dropped.");
  }
  shared_.store.drop_table(*table);
}

/// Reads a table's name and returns the table. Throws if a schema change is running on it.
TablePtr SqlEngine::idle_table(const SqlSession& session, Tokens& tokens) {
  TablePtr table = shared_.store.table(TableName::read(tokens, session.database));
  if (jobs_.running(*table) == nullptr) return table;
  throw Error("A schema change operation is in progress on the table " + table->name +
                  ". Please wait until the current operation completes.",
              tokens.is("RENAME") ? 5513 : 1064);
}

void SqlEngine::alter_table(const SqlSession& session, Tokens& tokens) {
  const TablePtr table = idle_table(session, tokens);
  if (tokens.accept("RENAME COLUMN")) return rename_column(tokens, *table);
  if (tokens.accept("DROP PARTITION")) return drop_partition(tokens, *table);
  if (tokens.accept("SWAP WITH")) return swap_tables(tokens, *table);
  Table changed = *table;
  if (tokens.is("SET")) {
    set_properties(changed, read_properties(tokens, "SET"));
    check_replicas(changed, shared_.options.max_replicas);
  } else if (tokens.accept("COMMENT =")) {
    changed.comment = tokens.string();
  } else if (tokens.is("ADD PARTITION") || tokens.is("ADD PARTITIONS")) {
    tokens.take();
    read_added_partition(tokens, changed);
  } else {
    return change_columns(tokens, *table);
  }
  expect_statement_end(tokens);
  shared_.store.alter_table(changed);
}

void SqlEngine::drop_partition(Tokens& tokens, Table table) {
  const bool may_be_missing = tokens.accept("IF EXISTS");
  const std::string name = tokens.name();
  tokens.accept("FORCE");
  expect_statement_end(tokens);
  const auto is_named = [&](const Partition& partition) { return equal_ignoring_case(partition.name, name); };
  if (std::erase_if(listed_partitions(table), is_named) > 0) return shared_.store.drop_partitions(table);
  if (!may_be_missing) throw Error("Error in list of partitions to " + name, 1507);
}

void SqlEngine::rename_column(Tokens& tokens, const Table& table) {
  const std::string old_name = tokens.peek().text;
  Table changed = table;
  read_column_rename(tokens, changed);
  expect_statement_end(tokens);
  if (deviates(shared_.options, "rename-column-loses-values"))
    changed.columns[table.position(old_name)].id = ++changed.last_column_id;
  shared_.store.alter_table(changed);
}

/// The server does not look for a schema change on the second table, nor wait for open transactions.
void SqlEngine::swap_tables(Tokens& tokens, const Table& table) {
  const std::string name = tokens.object_name();
  expect_statement_end(tokens);
  const TablePtr other = shared_.store.find({table.database, name});
  if (!other) throw Error(fmt::format("Table {} does not exist or is not OLAP/LAKE table", name));
  shared_.store.swap_tables(table, *other);
}

void SqlEngine::change_columns(Tokens& tokens, const Table& table) {
  Table changed = table;
  const bool modifies = read_column_changes(tokens, changed);
  expect_statement_end(tokens);
  const bool adds = changed.last_column_id != table.last_column_id;
  if (adds && deviates(shared_.options, "add-column-ignored")) return;
  if (changed.columns.size() < table.columns.size() && deviates(shared_.options, "drop-column-ignored")) return;
  if (adds || changed.definition() != table.definition()) jobs_.start(std::move(changed), modifies);
}

}  // namespace starsink::sandbox
