#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/schema.h"
#include "starsink/writer.h"

// Rows that are kept as the target's cells, and how to compare them. All values here are JSON text.

namespace starsink::pipeline {

using Cells = std::span<const Cell>;

/// Owns a copy of a row's cells.
struct PackedRow {
  PackedRow() = default;
  explicit PackedRow(Cells cells);

  /// The size of the cells' `bytes`, and those bytes, for a caller that keeps many rows in one buffer.
  static size_t size_of(Cells cells);
  static void append(std::string& out, Cells cells);

  void add(size_t column, std::string_view json);
  /// Views of `bytes`, in the order of the columns.
  [[nodiscard]] std::vector<Cell> cells() const;
  /// Adds the cells of the columns that this row lacks.
  void complete_from(const PackedRow& older);

  std::string bytes;
};

/// A source row that has a key of the target.
struct KnownRow {
  enum class Arrival : uint8_t {
    kStayed,  ///< It had the key before.
    kInserted,
    kAfterDelete,  ///< It was inserted right after a delete, which is how some sources send a key change.
    kMoved,
    kRival,  ///< A source without a key inserted it while another row had the target's key.
  };

  PackedRow values;
  /// If `values` lacks unchanged columns, the key and old values of the stored row that has them. Otherwise empty.
  PackedRow origin;
  uint64_t owner = 0;  ///< A hash of the source's key, if the target's key does not include that. Otherwise 0.
  uint64_t birth = 0;  ///< A hash of its insert or, if it has an owner, of any change that gave it the key. Or 0.
  Arrival arrival = Arrival::kStayed;

  [[nodiscard]] bool is_partial() const { return !origin.bytes.empty(); }
};

/// Returns the value of a column, or an empty text. `cells` must be in the order of the columns.
std::string_view value_in(Cells cells, size_t column);
/// Appends a text that is the same for all spellings of one value of this type.
void append_comparable(std::string& out, const ColumnType& type, std::string_view json);
bool same_value(const ColumnType& type, std::string_view a, std::string_view b);
/// Whether the server returns a value of this type as it was written, so that the two can be compared.
bool reads_back_exactly(const ColumnType& type);
/// Whether the row contradicts none of `values`. A null in the row counts as unknown, as the column may be new.
bool agrees(const TableSchema& schema, const PackedRow& row, Cells values);
/// Whether this is null, or a value such as 0, "" or 1970-01-01 that a producer writes for a NOT NULL column that it
/// knows nothing about.
bool looks_like_filler(std::string_view json);

}  // namespace starsink::pipeline
