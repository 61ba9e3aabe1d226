#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sandbox/data/sqlite.h"
#include "sandbox/data/table.h"
#include "sandbox/sql/tokens.h"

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
};

/// The databases, tables and visible rows, in SQLite. Failures throw Error.
class Store {
 public:
  static constexpr int kFormatVersion = 1;
  static constexpr std::string_view kInformationSchema = "information_schema";
  using Tables = std::map<std::string, TablePtr>;
  struct Image {
    std::string bytes;
  };

  /// In memory if `directory` is empty.
  explicit Store(const std::string& directory);
  /// A copy of the store that gave the image, for reading.
  explicit Store(Image image);
  Image image() const { return {sqlite_.image()}; }
  /// Called before each change.
  std::function<void()> before_change;

  const std::map<std::string, Tables>& databases() const { return databases_; }
  const Tables& tables(const std::string& database) const;
  /// Null if there is none.
  TablePtr find(const TableName& name) const;
  TablePtr table(const TableName& name) const;
  /// As `table`, and also the views of information_schema.
  TablePtr readable(const TableName& name);
  /// The table as it is now, or null if it has been dropped or truncated.
  TablePtr current(const Table& table) const;

  void create_database(const std::string& name);
  void drop_database(const std::string& name);
  void create_table(Table table);
  void drop_table(const Table& table);
  void truncate_table(const Table& table);
  /// Replaces the table that has this id, converting its rows.
  void alter_table(const Table& table);
  /// Applies all batches, or none.
  void write(const std::vector<RowBatch*>& batches);
  void delete_rows(const Table& table, const std::string& sqlite_condition);

  std::int64_t next_auto_increment(const Table& table, std::size_t column);
  /// Whether each row's partition already holds a row.
  bool has_partitions_for(const RowBatch& batch) const;
  const Sqlite& sqlite() const { return sqlite_; }

 private:
  void open_catalog();
  void change(const std::function<void()>& steps);
  void add_table(const Table& table);
  void remove_table(const Table& table);
  void set_table(const Table& table, bool exists);
  void refresh_information_schema();

  Image image_;
  Sqlite sqlite_;
  std::map<std::string, Tables> databases_;
  std::int64_t last_table_id_ = 0;
  std::map<std::int64_t, std::int64_t> last_auto_increment_;
  bool has_information_schema_ = false;
  std::set<std::pair<std::string, std::string>> undescribed_;  ///< Changed since information_schema was last read.
};

/// Applies `batch` to `table`, which is the batch's table as it is now.
void write_batch(const Sqlite& sqlite, const Table& table, RowBatch& batch);
/// The SQLite column list for `table`.
std::string stored_columns(const Table& table);
/// "?1,?2,..."
std::string placeholders(std::size_t count);

}  // namespace starsink::sandbox
