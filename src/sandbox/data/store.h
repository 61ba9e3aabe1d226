#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sandbox/data/sqlite.h"
#include "sandbox/data/table.h"
#include "sandbox/sql/tokens.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {

/// The rows of one load. Each has a value for every column that the table had when the load was planned.
struct RowBatch {
  struct Row {
    Values values;
    bool deleted = false;
  };

  TablePtr table;
  std::vector<Row> rows;
  /// For a partial update, whether each column replaces the stored value. Otherwise empty.
  std::vector<bool> updated;
  /// The `merge_condition` column. A row applies only if its value there is at least the stored one.
  std::optional<std::size_t> condition;
  std::int64_t bytes = 0;  ///< The size of the rows as they were sent, after decompression.
};

/// Keeps the databases, tables and visible rows in SQLite. Failures throw Error.
class Store {
 public:
  static constexpr int kFormatVersion = 2;
  static constexpr std::string_view kInformationSchema = "information_schema";
  using Tables = std::map<std::string, TablePtr>;

  /// Keeps the data in memory unless the options name a data directory. The options must outlive the store.
  explicit Store(const Options& options);
  /// Makes a copy in memory, for reading.
  explicit Store(const Store& original);
  const Options& options() const { return options_; }
  /// Called before each change.
  std::function<void()> before_change;

  const std::map<std::string, Tables>& databases() const { return databases_; }
  const Tables& tables(const std::string& database) const;
  /// Returns null if there is no such table.
  TablePtr find(const TableName& name) const;
  /// Throws the server's error if there is no such table.
  TablePtr table(const TableName& name) const;
  /// Like `table`, but it also finds the views of information_schema that describe databases and tables.
  TablePtr readable(const TableName& name);
  /// Replaces the rows of the view `loads`, `be_configs` or `jobs` (the schema change jobs), and returns that view.
  TablePtr live_view(std::string_view name, const std::vector<Values>& rows);
  /// Returns the table's current definition, or null if it has been dropped.
  TablePtr current(const Table& table) const;
  /// Returns the table that receives the rows of a load that was planned against `planned`. Returns null if the table
  /// has been dropped, or if TRUNCATE or ALTER has replaced the tablets that the load writes to.
  TablePtr destination(const Table& planned) const;

  void create_database(const std::string& name);
  void drop_database(const std::string& name);
  void create_table(Table table);
  void drop_table(const Table& table);
  /// Exchanges the names of two tables of one database. Their ids stay with their rows.
  void swap_tables(Table one, Table other);
  void truncate_table(const Table& table);
  /// Gives the table with this id the new definition, and converts its rows.
  void alter_table(Table table);
  /// Gives the table a definition with fewer partitions, and deletes the rows of the dropped ones.
  void drop_partitions(const Table& table);
  /// Creates the shadow tablets, into which an ALTER rewrites the table, and returns their id.
  int add_shadow_tablets(const Table& table);
  void drop_shadow_tablets(const Table& table);
  /// Applies all batches atomically. As on the server, a batch with no `destination` is skipped without an error.
  void write(const std::vector<RowBatch*>& batches);
  void delete_rows(const Table& table, const std::string& sqlite_condition);

  std::int64_t next_auto_increment(const Table& table, std::size_t column);
  /// Whether every row's partition exists. An automatic partition exists while it holds a stored row.
  bool has_partitions_for(const RowBatch& batch) const;
  /// Whether a randomly distributed table can take the rows without creating new buckets.
  bool has_buckets_for(const RowBatch& batch) const;
  const Sqlite& sqlite() const { return sqlite_; }

 private:
  static Error unknown_table(const TableName& name);
  void open_catalog();
  void change(const std::function<void()>& steps);
  void add_table(const Table& table);
  void record_definition(const Table& table);
  void remove_table(const Table& table);
  void set_table(const Table& table);
  void create_information_schema();
  void refresh_information_schema();

  const Options& options_;
  Sqlite sqlite_;
  std::map<std::string, Tables> databases_;
  std::int64_t last_table_id_ = 0;
  std::map<std::int64_t, std::int64_t> last_auto_increment_;
  int last_tablets_ = 0;
  /// For each table id, the bytes loaded into its newest buckets.
  std::map<std::int64_t, std::int64_t> bucket_bytes_;
  bool has_information_schema_ = false;
  bool databases_changed_ = true;
  /// The tables that have changed since information_schema was last read.
  std::set<std::pair<std::string, std::string>> undescribed_;
};

/// Applies `batch` to `table`, the current definition of the table for which the batch was planned.
void write_batch(const Sqlite& sqlite, const Table& table, RowBatch& batch, const Options& options);
/// Returns the column definitions of `table` for SQLite's CREATE TABLE.
std::string stored_columns(const Table& table);
/// Prepares a statement that inserts its parameters as one row of `table`.
Sqlite::Statement row_inserter(const Sqlite& sqlite, const Table& table);

}  // namespace starsink::sandbox
