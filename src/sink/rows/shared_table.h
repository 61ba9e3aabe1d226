#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/config.h"
#include "starsink/error.h"
#include "starsink/schema.h"

namespace starsink::sink {

using SchemaRef = std::shared_ptr<const TableSchema>;

/// A column that the server computes from a row's fields as it loads them: one of a table's `load-expressions`.
struct ColumnMapping {
  std::string column;
  std::string expression;
  std::vector<std::string> fields;  ///< The fields that the expression reads.
};

/// Throws kConfig on a malformed expression.
std::vector<ColumnMapping> column_mappings(const TableSettings& settings);

/// Returns the schema that rows must fit. A mapped column is marked as generated, unless its expression reads a field
/// with the column's name; then that field takes the column's place. Fields that match no column are added at the end.
/// Both kinds of field are marked `Column::input_only`.
TableSchema with_input_fields(TableSchema stored, const std::vector<ColumnMapping>& mappings);

/// A target table as it is on the server, shared by all subtasks. It is thread-safe.
class SharedTable {
 public:
  SharedTable(TableName table_name, TableSettings table_settings);

  const TableName name;
  const TableSettings settings;
  const std::vector<ColumnMapping> mappings;
  /// A hash of the table's name, by which tables are ordered. Progress rows store it, so the hash must never change.
  const uint64_t rank;

  // These flags are only ever set.

  /// Some change has come whose repeat the key would not undo: a key change that takes values from the stored row, or
  /// the removal of a row from which an update has taken values.
  std::atomic<bool> needs_position = false;
  /// It has changes from a partition that is held for a parked table, and that a restart will read again.
  std::atomic<bool> runs_ahead = false;
  std::atomic<bool> has_position = false;    ///< The changes that the table holds are skipped when they come again.
  std::atomic<bool> may_renumber = false;    ///< See `Writer::allow_renumbering`.
  std::atomic<bool> lacks_position = false;  ///< It needs one, but the account cannot store it.
  /// Such a key change may have taken a key that another row had. Its repeat could then take another row's values.
  std::atomic<bool> reuses_keys = false;
  // See `Writer::expect_repeats`.
  std::atomic<bool> expects_repeats = false;
  std::atomic<bool> moves_to_free_keys = false;

  /// Under exactly-once, some subtask has recorded that the table has rows, and none has emptied it since.
  mutable std::atomic<bool> is_filled = false;
  /// The input itself may have left the table empty, by a change that some subtask has applied or passed over.
  std::atomic<bool> may_be_empty = false;

  /// Whether a row under a key change's new key shows that the change has been made before. Any row under the old key
  /// is then a later one.
  [[nodiscard]] bool trusts_new_key() const { return moves_to_free_keys || (expects_repeats && !has_position); }

  [[nodiscard]] bool partial() const { return settings.partial_update.value_or(false); }

  /// The schema that rows must fit, with the input fields of load expressions. Null while the table does not exist.
  [[nodiscard]] SchemaRef schema() const;
  /// The fingerprint of the columns when they were last read; see `starrocks::column_fingerprints`.
  [[nodiscard]] uint64_t fingerprint() const;
  /// A schema without columns means that the table does not exist.
  void set_schema(TableSchema stored, uint64_t fingerprint = 0);

  /// Why no more rows may be loaded through this object; see `Context::outdate`.
  [[nodiscard]] std::optional<Error> outdated() const;
  /// Returns false if it was outdated already.
  bool set_outdated(const Error& reason);
  /// Throws TableFault.
  void throw_if_outdated() const;

  /// Records that rows are written without a field of their source, because the table has no such column.
  void withhold(std::string_view field);
  [[nodiscard]] bool withholds(std::string_view field) const;

  /// Records a renamed or dropped column, so that rows written before the change can be adapted.
  void record(const SchemaChange& change);
  /// Returns the new name of a renamed column, an empty name for a dropped one, and nullopt if neither was recorded.
  [[nodiscard]] std::optional<std::string> successor(std::string_view column) const;

  // Loads and DDL exclude each other. DDL that is waiting goes before new loads.

  bool try_start_load();
  void end_load();
  /// Blocks new loads and other DDL. The caller must then wait until `loading` is false.
  bool try_start_ddl();
  void end_ddl();
  [[nodiscard]] bool loading() const;

 private:
  mutable std::mutex mutex_;
  SchemaRef schema_;
  uint64_t fingerprint_ = 0;
  std::optional<Error> outdated_;
  std::set<std::string> withheld_;  ///< In lower case.
  std::map<std::string, std::string> successors_;
  int loads_ = 0;
  bool ddl_ = false;
};

/// Says which table, schema and set of columns a row in the log was written for. Entries refer to a layout by number.
/// A layout never changes once it is published.
struct RowLayout {
  SharedTable* table = nullptr;
  SchemaRef schema;  ///< The writer's schema at the time.
  /// For each column, whether a load of such rows names it in the `columns` header. The other columns get their
  /// default or, under partial update, keep their value.
  std::vector<bool> listed;
  /// False if a row may lack a listed column that must not become NULL, so that its value has to be filled in.
  bool exact = true;
};

/// Whether leaving the column out of a row means something other than NULL.
inline bool is_optional(const Column& column, bool partial) {
  return column.default_value || column.auto_increment || (partial && !column.key);
}

/// Whether the column is an AUTO_INCREMENT one outside the key of a keyed table. A row that leaves it out keeps its
/// number.
inline bool has_row_number(const TableSchema& schema, const Column& column) {
  return column.auto_increment && !column.key && schema.keyed();
}

}  // namespace starsink::sink
