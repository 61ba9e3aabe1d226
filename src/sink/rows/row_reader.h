#pragma once

#include <string_view>
#include <vector>

#include "sink/rows/json_scanner.h"
#include "sink/rows/open_table.h"
#include "sink/rows/value_check.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// Sorts a row's values into its table's columns and checks them. What does not fit is thrown as kBadData.
class RowReader {
 public:
  enum class Depth { kWholeRow, kKeyOnly };

  explicit RowReader(const Config& config) : validate_(config.validate_rows), sanitize_(config.sanitize_error_log) {}

  /// `padded_copy`, if given, holds the same text as the row, and saves copying it.
  void read(OpenTable& table, const Row& row, Depth depth, const char* padded_copy = nullptr);
  /// The quick way, which throws nothing, and sets only `key`. False if the row needs `read`.
  bool read_plain(OpenTable& table, const RowTemplate& form, std::string_view json);
  /// Throws if a column that needs a value has none.
  void demand_required_columns(const OpenTable& table) const;

  /// By column, views of the row that was given; empty where it has none.
  std::vector<std::string_view> values;
  Key key;
  /// Whether the server can take the row's JSON text as it is.
  bool verbatim = false;
  /// The columns that such a text names, in its order.
  std::vector<RowTemplate::Field> order;

 private:
  void read_object(OpenTable& table, std::string_view json, const char* padded_copy);
  void read_cells(const OpenTable& table, std::span<const Cell> cells);
  void take(const OpenTable& table, size_t index, std::string_view value);
  void make_key(OpenTable& table);
  [[noreturn]] void refuse(const OpenTable& table, size_t index, std::string_view value, std::string_view why) const;

  const bool validate_;
  const bool sanitize_;
  Depth depth_ = Depth::kWholeRow;
  JsonScanner scanner_;
  ValueChecker checker_;
  std::vector<JsonField> fields_;
};

}  // namespace starsink::sink
