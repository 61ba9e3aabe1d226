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

/// Rows for one table, each with a value for every column that the table had when the load was planned.
struct RowBatch {
  struct Row {
    Values values;
    bool deleted = false;
  };

  TablePtr table;
  std::vector<Row> rows;
  std::vector<bool> updated;             ///< In a partial update, the columns that replace stored values.
  std::optional<std::size_t> condition;  ///< A row applies only if this column is at least the stored value.
  std::int64_t bytes = 0;                ///< Of the rows as they were sent, unpacked.
};

/// The databases, tables and visible rows, in SQLite. Failures throw Error.
class Store {
 public:
  static constexpr int kFormatVersion = 2;
  static constexpr std::string_view kInformationSchema = "information_schema";
  using Tables = std::map<std::string, TablePtr>;
  struct Serialized {
    std::string bytes;
  };

  /// In memory unless the options name a data directory. They must outlive the store.
  explicit Store(const Options& options);
  /// A copy of the store that gave the image, for reading.
  Store(const Options& options, Serialized serialized);
  const Options& options() const { return options_; }
  Serialized serialize() const { return {sqlite_.serialize()}; }
  /// Called before each change.
  std::function<void()> before_change;

  const std::map<std::string, Tables>& databases() const { return databases_; }
  const Tables& tables(const std::string& database) const;
  /// Null if there is none.
  TablePtr find(const TableName& name) const;
  TablePtr table(const TableName& name) const;
  /// As `table`, and also the views of information_schema.
  TablePtr readable(const TableName& name);
  /// Gives `loads` or `be_configs` of information_schema these rows, and returns it.
  TablePtr live_view(std::string_view name, const std::vector<Values>& rows);
  /// The table as it is now, or null if it has been dropped.
  TablePtr current(const Table& table) const;
  /// As `current`, and also null if the tablets that a plan for `planned` writes to are gone.
  TablePtr destination(const Table& planned) const;

  void create_database(const std::string& name);
  void drop_database(const std::string& name);
  void create_table(Table table);
  void drop_table(const Table& table);
  void truncate_table(const Table& table);
  /// Replaces the table that has this id, converting its rows.
  void alter_table(const Table& table);
  /// As `alter_table`, for a table that has lost partitions. Their rows go too.
  void drop_partitions(const Table& table);
  /// Makes the shadow tablets of a rewriting ALTER, and returns their name.
  int add_shadow_tablets(const Table& table);
  void drop_shadow_tablets(const Table& table);
  /// Applies all batches, or none. One that has lost its destination is skipped in silence.
  void write(const std::vector<RowBatch*>& batches);
  void delete_rows(const Table& table, const std::string& sqlite_condition);

  std::int64_t next_auto_increment(const Table& table, std::size_t column);
  /// Whether each row's partition already holds a row.
  bool has_partitions_for(const RowBatch& batch) const;
  /// Whether the rows fit the buckets that a randomly distributed table has now.
  bool has_buckets_for(const RowBatch& batch) const;
  const Sqlite& sqlite() const { return sqlite_; }

 private:
  static Error unknown_table(const TableName& name);
  void open_catalog();
  void change(const std::function<void()>& steps);
  void add_table(const Table& table);
  void record_definition(const Table& table);
  void remove_table(const Table& table);
  void set_table(const Table& table, bool exists);
  void create_information_schema();
  void refresh_information_schema();

  const Options& options_;
  Serialized serialized_;
  Sqlite sqlite_;
  std::map<std::string, Tables> databases_;
  std::int64_t last_table_id_ = 0;
  std::map<std::int64_t, std::int64_t> last_auto_increment_;
  int last_tablets_ = 0;
  std::map<std::int64_t, std::int64_t> bucket_bytes_;  ///< By table, in its newest buckets.
  bool has_information_schema_ = false;
  bool databases_changed_ = true;
  std::set<std::pair<std::string, std::string>> undescribed_;  ///< Changed since information_schema was last read.
};

/// Applies `batch` to `table`, which is the batch's table as it is now.
void write_batch(const Sqlite& sqlite, const Table& table, RowBatch& batch, const Options& options);
/// The SQLite column list for `table`.
std::string stored_columns(const Table& table);
/// Prepares a statement that inserts its parameters as one row of `table`.
Sqlite::Statement row_inserter(const Sqlite& sqlite, const Table& table);

}  // namespace starsink::sandbox
