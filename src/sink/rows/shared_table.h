#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sink/rows/column_mapping.h"
#include "starsink/config.h"
#include "starsink/schema.h"

namespace starsink::sink {

using SchemaRef = std::shared_ptr<const TableSchema>;

/// A target table as it is on the server, shared by all subtasks. Safe from any thread.
class SharedTable {
 public:
  SharedTable(TableName table_name, TableSettings table_settings);

  const TableName name;
  const TableSettings settings;
  const std::vector<ColumnMapping> mappings;
  /// A hash of its name, by which tables are put in order. Progress rows store it, so it must never change.
  const uint64_t rank;

  [[nodiscard]] bool partial() const { return settings.partial_update.value_or(false); }

  /// As rows see it, with the fields of its load expressions. Null while the table does not exist.
  [[nodiscard]] SchemaRef schema() const;
  /// Of its columns when they were last read; see `starrocks::column_fingerprints`.
  [[nodiscard]] uint64_t fingerprint() const;
  /// A schema without columns stands for a table that does not exist.
  void set_schema(TableSchema stored, uint64_t fingerprint = 0);

  /// Remembers that rows are written without a field of their source, since the table has no such column.
  void withhold(std::string_view field);
  [[nodiscard]] bool withholds(std::string_view field) const;

  /// Remembers a rename or a drop, so that rows written before it can be reshaped.
  void record(const SchemaChange& change);
  /// What a column that the table no longer has is called now: empty if it was dropped, nullopt if we do not know.
  [[nodiscard]] std::optional<std::string> successor(std::string_view column) const;

  // Loads and DDL exclude each other, and waiting DDL goes first.

  bool try_start_load();
  void end_load();
  /// Keeps new loads and other DDL out. Those under way are over once `loading` is false.
  bool try_start_ddl();
  void end_ddl();
  [[nodiscard]] bool loading() const;

 private:
  mutable std::mutex mutex_;
  SchemaRef schema_;
  uint64_t fingerprint_ = 0;
  std::set<std::string> withheld_;  ///< In lower case.
  std::map<std::string, std::string> successors_;
  int loads_ = 0;
  bool ddl_ = false;
};

/// What a row says about its columns. Rows name their layout by number. Never changed once published.
struct RowLayout {
  SharedTable* table = nullptr;
  SchemaRef schema;  ///< As the writer saw it.
  /// By column: whether a load of such rows names it in its `columns` header. Those left out get their default, or
  /// under partial update keep their value.
  std::vector<bool> listed;
  /// False if a row may lack a listed column for which NULL is not the right value.
  bool exact = true;
};

/// Whether leaving the column out of a row means something other than NULL.
inline bool is_optional(const Column& column, bool partial) {
  return column.default_value || column.auto_increment || (partial && !column.key);
}

}  // namespace starsink::sink
