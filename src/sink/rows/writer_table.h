#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/column_index.h"
#include "sink/rows/extent.h"
#include "sink/rows/key.h"
#include "sink/rows/row_template.h"
#include "sink/rows/shared_table.h"

namespace starsink::sink {

/// One writer's view of a table: the schema with that writer's queued changes applied, and facts that are derived from
/// the schema once instead of for each row.
class WriterTable {
 public:
  /// What `column_of` returns for a field that the table's settings exclude.
  static constexpr size_t kExcluded = SIZE_MAX;

  struct ColumnFacts {
    const Column* column = nullptr;
    ColumnType type;
    std::string json_prefix;  ///< `"name":`
    bool included = true;     ///< The table's settings do not exclude the column.
    bool writable = true;     ///< Included, and not generated.
    bool required = false;    ///< NOT NULL, with no default to fill it from.
    bool optional = false;    ///< See `is_optional`.
  };

  WriterTable(SharedTable& table, SchemaRef schema) : shared(table) { set_schema(std::move(schema)); }

  /// A schema without columns means that the table has been dropped.
  void set_schema(SchemaRef schema);
  /// Switches to `after`, the schema that results from this writer's own change.
  void apply(const SchemaChange& change, SchemaRef after);
  /// Takes back the last `apply`. `before` is the schema that it replaced.
  void undo(const SchemaChange& change, SchemaRef before);
  /// Picks up the columns that other clients have added or widened, without changing any column's index. Returns false
  /// if there are none.
  bool follow(const TableSchema& stored);
  [[nodiscard]] const SchemaRef& schema() const { return schema_; }
  [[nodiscard]] const std::vector<ColumnFacts>& columns() const { return columns_; }

  /// Returns the index of the column for a JSON member's quoted name, kExcluded, or nullopt if there is no such column.
  /// Clears `verbatim` if the row cannot be sent with the name as it is spelled.
  std::optional<size_t> column_of(std::string_view quoted_name, bool& verbatim) const;

  /// Returns null for an id that was given out before the last schema change.
  [[nodiscard]] const RowTemplate* expected_template(uint64_t id) const {
    const uint64_t index = id - first_template_id;
    return index < expected_templates.size() ? &expected_templates[index] : nullptr;
  }

  /// Records that an update takes values from the row with this key.
  void note_kept_values(const Key& key) {
    kept_keys_.resize(kKeptKeyBits);
    kept_keys_[key.hash() % kKeptKeyBits] = true;
  }
  /// Call before the row with this key is removed. A repeat of such an update would then find no row.
  void note_removal(const Key& key) {
    if (!kept_keys_.empty() && kept_keys_[key.hash() % kKeptKeyBits]) shared.needs_position = true;
    freed_keys_.resize(kKeptKeyBits);
    freed_keys_[key.hash() % kKeptKeyBits] = true;
  }
  /// Records that a key change, which takes values from the stored row, gives the row this key.
  void note_partial_move(const Key& key) {
    if (!freed_keys_.empty() && freed_keys_[key.hash() % kKeptKeyBits]) shared.reuses_keys = true;
    shared.needs_position = true;
  }
  void note_removal_of_all() {
    if (!kept_keys_.empty()) shared.needs_position = true;
  }

  /// Throws kBadData for a row of this table.
  [[noreturn]] void refuse(std::string_view why) const;

  SharedTable& shared;
  const Writer* owner = nullptr;  ///< The layout numbers below are valid only in this writer's row log.
  std::optional<KeyMaker> keys;
  std::optional<size_t> condition_column;  ///< The column of the merge condition.
  bool has_optional_columns = false;
  bool includes_all_columns = true;
  bool has_had_updates = false;
  uint64_t auto_increment_rows = 0;  ///< How many rows have left their key to AUTO_INCREMENT.

  /// The numbers of this schema's layouts, looked up by `RowLayout::listed` and `RowLayout::exact`.
  std::map<std::pair<std::vector<bool>, bool>, uint32_t> layouts;
  /// Cached from `layouts`: the layout of the last upsert, and that of deletes.
  std::optional<uint32_t> upsert_layout;
  std::optional<uint32_t> remove_layout;
  /// Made from the last row that was parsed, since the next row usually has the same fields.
  RowTemplate last_template;
  /// Made by `Writer::expect_fields`. Their ids count up from `first_template_id`, and are never reused.
  std::vector<RowTemplate> expected_templates;
  uint64_t first_template_id = 1;
  Extent extent;

 private:
  static constexpr size_t kKeptKeyBits = size_t{1} << 14;

  SchemaRef schema_;
  std::vector<bool> kept_keys_;   ///< By hash, the keys that `note_kept_values` may have been given; or empty.
  std::vector<bool> freed_keys_;  ///< Likewise for `note_removal`.
  /// Schemas that `follow` replaced. The caller may hold references to them until its next `Writer::alter`.
  std::vector<SchemaRef> replaced_schemas_;
  std::set<std::string> removed_names_;  ///< The columns that this writer has dropped or renamed, in lower case.
  std::vector<ColumnFacts> columns_;
  std::unordered_map<std::string_view, size_t> by_quoted_name_;
  /// Made when a row first spells a name in another way.
  mutable std::optional<ColumnIndex> by_any_case_;
};

}  // namespace starsink::sink
