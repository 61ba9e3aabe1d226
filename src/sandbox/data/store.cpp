#include "sandbox/data/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "sandbox/sql/ddl.h"
#include "sandbox/sql/translator.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

std::string data_file(const std::string& directory) {
  if (directory.empty()) return ":memory:";
  std::error_code failure;
  std::filesystem::create_directories(directory, failure);
  if (failure) throw Error(failure.message());
  return std::filesystem::absolute(directory) / "sandbox.db";
}

std::string generation_sql(const Table& table, const Column& column) {
  Tokens tokens(column.generated_as);
  const std::string sql = Translator(tokens, {}, Translator::columns_of(table)).expression().sql;
  if (!tokens.at_end()) tokens.fail();
  return column.type.kind < Type::Kind::kArray ? sqlite_convert(sql, column.type) : sql;
}

/// Returns the SQLite expression that fills the column `to` when ALTER copies the rows of `from`. If the column is new,
/// its default is appended to `parameters`.
std::string copied_value(const Table& from, const Column& to, const std::string& time_zone, Values& parameters) {
  for (std::size_t i = 0; i < from.columns.size(); ++i) {
    if (from.columns[i].id != to.id) continue;
    const bool same = from.columns[i].type.declaration() == to.type.declaration();
    return same ? Table::stored_column(i) : sqlite_convert(Table::stored_column(i), to.type);
  }
  parameters.push_back(to.default_value(time_zone));
  return "?";
}

}  // namespace

std::string stored_columns(const Table& table) {
  std::vector<std::string> parts;
  for (const auto& column : table.columns) {
    const Type& type = column.type;
    std::string part = Table::stored_column(parts.size());
    part += type.is_integer() ? " INTEGER" : type.is_floating() ? " REAL" : " TEXT";
    if (type.is_exact()) part += " COLLATE exact";
    if (!column.generated_as.empty()) part += " AS (" + generation_sql(table, column) + ")";
    parts.push_back(std::move(part));
  }
  return join(parts, ",");
}

Sqlite::Statement row_inserter(const Sqlite& sqlite, const Table& table) {
  const std::vector<std::string> parameters(table.columns.size(), "?");
  return {sqlite, fmt::format("INSERT INTO {} VALUES({})", table.stored_name(), join(parameters, ","))};
}

Store::Store(const Options& options) try : options_(options), sqlite_(data_file(options.data_directory)) {
  if (!options.data_directory.empty()) {
    sqlite_.run("PRAGMA synchronous = OFF");
    sqlite_.run("PRAGMA locking_mode = EXCLUSIVE");
    change([] {});  // Takes SQLite's exclusive lock, which keeps a second sandbox out of the directory.
  }
  open_catalog();
} catch (const Error& error) {
  throw Error(fmt::format("cannot use the sandbox's data directory {}: {}", options.data_directory, error.what()));
}

Store::Store(const Store& original)
    : options_(original.options_), sqlite_(":memory:"), databases_(original.databases_) {
  sqlite_.copy_from(original.sqlite_);
  for (const auto& [database, its_tables] : databases_) {
    for (const auto& [name, unused] : its_tables) undescribed_.emplace(database, name);
  }
}

// The catalog has a row for each table, and one with an empty table name for each database.
void Store::open_catalog() {
  const auto version = std::get<std::int64_t>(sqlite_.run("PRAGMA user_version")[0][0]);
  if (version > kFormatVersion) {
    throw Error(
        fmt::format("it has format {}, and this release reads up to {}; upgrade starsink, or use another directory",
                    version, kFormatVersion));
  }
  if (version == 0) {
    change([&] {
      sqlite_.run(
          "CREATE TABLE catalog(database_name, table_name, id, definition, PRIMARY KEY(database_name, table_name)) "
          "WITHOUT ROWID");
      sqlite_.run(fmt::format("PRAGMA user_version = {}", kFormatVersion));
    });
  }
  for (const auto& row : sqlite_.run("SELECT database_name, table_name, id, definition FROM catalog")) {
    const TableName name{std::get<std::string>(row[0]), std::get<std::string>(row[1])};
    databases_[name.database];
    if (name.table.empty()) continue;
    Tokens tokens(std::get<std::string>(row[3]));
    tokens.expect("CREATE TABLE");
    tokens.name();
    // A stored definition lacks DISTRIBUTED BY only if the table is distributed by range.
    Table table = read_table(tokens, name, true);
    try {
      read_partition_list(table);
    } catch (const Error&) {
      // Format 1 stored the list of partitions unchecked. If it does not parse, the table accepts every row.
    }
    table.id = std::get<std::int64_t>(row[2]);
    last_table_id_ = std::max(last_table_id_, table.id);
    set_table(table);
  }
}

const Store::Tables& Store::tables(const std::string& database) const {
  const auto found = databases_.find(database);
  if (found == databases_.end()) throw Error(fmt::format("Unknown database '{}'", database), 5501);
  return found->second;
}

TablePtr Store::find(const TableName& name) const {
  const auto database = databases_.find(name.database);
  return database != databases_.end() ? find_or(database->second, name.table) : nullptr;
}

TablePtr Store::table(const TableName& name) const {
  if (tables(name.database).contains(name.table)) return find(name);
  throw unknown_table(name);
}

Error Store::unknown_table(const TableName& name) {
  return Error(fmt::format("Unknown table '{}.{}'", name.database, name.table), 5502);
}

TablePtr Store::current(const Table& table) const {
  TablePtr now = find({table.database, table.name});
  if (now && now->id == table.id) return now;
  if (!databases_.contains(table.database)) return nullptr;
  for (const auto& [name, swapped] : tables(table.database)) {
    if (swapped->id == table.id) return swapped;
  }
  return nullptr;
}

TablePtr Store::destination(const Table& planned) const {
  TablePtr now = current(planned);
  return now && (now->tablets == planned.tablets || now->tablets == planned.shadow_tablets) ? now : nullptr;
}

void Store::change(const std::function<void()>& steps) {
  if (before_change) before_change();
  sqlite_.run("BEGIN EXCLUSIVE");
  try {
    steps();
    sqlite_.run("COMMIT");
  } catch (const Error&) {
    sqlite_.run("ROLLBACK");
    throw;
  }
}

void Store::create_database(const std::string& name) {
  change([&] { sqlite_.run("INSERT INTO catalog VALUES(?, '', 0, '')", {name}); });
  databases_[name];
  databases_changed_ = true;
}

void Store::drop_database(const std::string& name) {
  for (const auto& [table_name, table] : Tables(tables(name))) drop_table(*table);
  change([&] { sqlite_.run("DELETE FROM catalog WHERE database_name = ?", {name}); });
  databases_.erase(name);
  databases_changed_ = true;
}

void Store::add_table(const Table& table) {
  std::vector<std::string> key;
  while (key.size() < table.key_count) key.push_back(Table::stored_column(key.size()));
  const std::string unique = table.model == Table::Model::kDuplicate ? "" : ",UNIQUE(" + join(key, ",") + ")";
  sqlite_.run(fmt::format("CREATE TABLE {}({}{})", table.stored_name(), stored_columns(table), unique));
  record_definition(table);
}

void Store::record_definition(const Table& table) {
  sqlite_.run("REPLACE INTO catalog VALUES(?, ?, ?, ?)", {table.database, table.name, table.id, table.definition()});
  // The definition may use syntax that a release with an older format cannot read.
  sqlite_.run(fmt::format("PRAGMA user_version = {}", kFormatVersion));
}

void Store::remove_table(const Table& table) {
  sqlite_.run("DROP TABLE " + table.stored_name());
  sqlite_.run("DELETE FROM catalog WHERE database_name = ? AND table_name = ?", {table.database, table.name});
}

void Store::set_table(const Table& table) {
  undescribed_.emplace(table.database, table.name);
  databases_[table.database][table.name] = std::make_shared<const Table>(table);
}

void Store::create_table(Table table) {
  table.id = ++last_table_id_;
  change([&] { add_table(table); });
  set_table(table);
}

void Store::drop_table(const Table& table) {
  change([&] { remove_table(table); });
  undescribed_.emplace(table.database, table.name);
  databases_[table.database].erase(std::string(table.name));
}

void Store::swap_tables(Table one, Table other) {
  std::swap(one.name, other.name);
  change([&] {
    record_definition(one);
    record_definition(other);
  });
  set_table(one);
  set_table(other);
}

void Store::truncate_table(const Table& table) {
  Table empty = table;
  empty.tablets = ++last_tablets_;
  change([&] { sqlite_.run("DELETE FROM " + table.stored_name()); });
  bucket_bytes_.erase(table.id);
  set_table(empty);
}

void Store::drop_partitions(const Table& table) {
  const TablePtr old = current(table);
  std::vector<std::string> dropped;
  for (const Values& row : sqlite_.run("SELECT *, rowid FROM " + table.stored_name())) {
    if (old->has_partition_for(row) && !table.has_partition_for(row)) dropped.push_back(*printed(row.back()));
  }
  change([&] {
    sqlite_.run(fmt::format("DELETE FROM {} WHERE rowid IN ({})", table.stored_name(), join(dropped, ",")));
    record_definition(table);
  });
  set_table(table);
}

int Store::add_shadow_tablets(const Table& table) {
  Table shadowed = table;
  shadowed.shadow_tablets = ++last_tablets_;
  set_table(shadowed);
  return last_tablets_;
}

void Store::drop_shadow_tablets(const Table& table) {
  const TablePtr now = current(table);
  if (!now) return;
  Table plain = *now;
  plain.shadow_tablets.reset();
  set_table(plain);
}

void Store::alter_table(Table table) {
  const TablePtr old = current(table);
  if (!old) throw Error("The table was dropped");
  table.name = old->name;  // A swap may have come since a job began.
  Values parameters;
  std::vector<std::string> values;
  for (const auto& column : table.columns) {
    if (column.generated_as.empty()) values.push_back(copied_value(*old, column, options_.time_zone, parameters));
  }
  change([&] {
    sqlite_.run("CREATE TABLE altered AS SELECT * FROM " + old->stored_name());
    remove_table(*old);
    add_table(table);
    sqlite_.run(fmt::format("INSERT INTO {} SELECT {} FROM altered", table.stored_name(), join(values, ",")),
                parameters);
    sqlite_.run("DROP TABLE altered");
  });
  set_table(table);
}

void Store::write(const std::vector<RowBatch*>& batches) {
  change([&] {
    for (RowBatch* batch : batches) {
      const TablePtr table = destination(*batch->table);
      if (!table) continue;
      write_batch(sqlite_, *table, *batch, options_);
      if (const std::int64_t size = table->bucket_size(); size > 0) (bucket_bytes_[table->id] += batch->bytes) %= size;
    }
  });
}

void Store::delete_rows(const Table& table, const std::string& sqlite_condition) {
  change([&] { sqlite_.run(fmt::format("DELETE FROM {} WHERE {}", table.stored_name(), sqlite_condition)); });
}

std::int64_t Store::next_auto_increment(const Table& table, std::size_t column) {
  const auto [last, is_new] = last_auto_increment_.emplace(table.id, 0);
  if (const TablePtr now = is_new ? current(table) : nullptr) {
    const std::string stored = Table::stored_column(now->find(table.columns[column].name).value_or(column));
    const auto rows = sqlite_.run(fmt::format("SELECT ifnull(max({}), 0) FROM {}", stored, now->stored_name()));
    last->second = std::get<std::int64_t>(rows[0][0]);
  }
  return ++last->second;
}

bool Store::has_buckets_for(const RowBatch& batch) const {
  const std::int64_t size = batch.table->bucket_size();
  return size <= 0 || batch.bytes + find_or(bucket_bytes_, batch.table->id) < size;
}

bool Store::has_partitions_for(const RowBatch& batch) const {
  const TablePtr table = destination(*batch.table);
  if (!table || !table->partitioning.automatic) return true;
  const Partitioning& partitioning = table->partitioning;
  const auto partition_of = [&](const Table& layout, const Values& row) {
    std::string key;
    for (const auto& name : partitioning.columns) {
      key += printed(row[layout.position(name)]).value_or("\\N").substr(0, partitioning.significant_characters) + '\0';
    }
    return key;
  };
  std::set<std::string> existing;
  for (const auto& row : sqlite_.run("SELECT * FROM " + table->stored_name()))
    existing.insert(partition_of(*table, row));
  return std::all_of(batch.rows.begin(), batch.rows.end(),
                     [&](const auto& row) { return existing.contains(partition_of(*batch.table, row.values)); });
}

}  // namespace starsink::sandbox
