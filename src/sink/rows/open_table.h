#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sink/rows/extent.h"
#include "sink/rows/key.h"
#include "sink/rows/row_template.h"
#include "sink/rows/shared_table.h"

namespace starsink::sink {

/// A table as one writer sees it: its schema with the queued changes, and what is worked out from that once.
class OpenTable {
 public:
  /// Stands for a field that the table's settings drop.
  static constexpr size_t kDropped = SIZE_MAX;

  struct ColumnFacts {
    const Column* column = nullptr;
    ColumnType type;
    std::string label;  ///< `"name":`
    bool taken = true;
    bool writable = true;   ///< Taken, and not generated.
    bool required = false;  ///< NOT NULL, with nothing to fill it from.
    bool optional = false;  ///< See `is_optional`.
  };

  OpenTable(SharedTable& table, SchemaRef schema) : shared(table) { set_schema(std::move(schema)); }

  /// A schema without columns stands for a dropped table.
  void set_schema(SchemaRef schema);
  /// Takes the schema that this writer's own change leads to.
  void make(const SchemaChange& change, SchemaRef after);
  /// Takes over the columns that others have added or widened, and keeps every index. False if there are none.
  bool follow(const TableSchema& stored);
  [[nodiscard]] const SchemaRef& schema() const { return schema_; }
  [[nodiscard]] const std::vector<ColumnFacts>& columns() const { return columns_; }

  /// The column of a field, given its quoted key: an index, kDropped, or nullopt if there is none. Clears `verbatim` if
  /// the server would not match the key as it is spelled.
  std::optional<size_t> column_of(std::string_view key, bool& verbatim) const;

  /// Throws kBadData about one of its rows.
  [[noreturn]] void refuse(std::string_view why) const;

  SharedTable& shared;
  const void* owner = nullptr;  ///< Whose log the numbers below belong to.
  std::optional<KeyMaker> keys;
  std::optional<size_t> condition_column;
  bool has_optional_columns = false;
  bool takes_all_columns = true;
  uint64_t issued_keys = 0;  ///< Rows so far that left their key to AUTO_INCREMENT.

  /// The numbers of this schema's layouts, by which columns they list and whether they are exact.
  std::map<std::pair<std::vector<bool>, bool>, uint32_t> layouts;
  /// Shortcuts into `layouts`: for upserts, as of the last one, and for deletes.
  std::optional<uint32_t> upsert_layout;
  std::optional<uint32_t> remove_layout;
  /// Of the last row that was parsed, which the next mostly repeats.
  RowTemplate usual_form;
  Extent extent;

 private:
  SchemaRef schema_;
  std::vector<SchemaRef> outgrown_;  ///< The host may hold these until its next `alter`.
  std::set<std::string> given_up_;   ///< In lower case, the columns that this writer has dropped or renamed.
  std::vector<ColumnFacts> columns_;
  std::unordered_map<std::string_view, size_t> by_key_;
};

}  // namespace starsink::sink
