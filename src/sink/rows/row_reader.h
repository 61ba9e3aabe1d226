#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_cursor.h"
#include "sink/rows/writer_table.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// Assigns a row's values to its table's columns, checks them, and computes the row's key.
class RowReader {
 public:
  /// Which of the row's columns are read.
  enum class Scope { kWholeRow, kKeyOnly };

  explicit RowReader(const Config& config);

  /// Throws kBadData if the row does not fit.
  void read(WriterTable& table, const Row& row, Scope scope);
  /// Throws kBadData if the row just read lacks a column that an upsert must give or, with `is_update`, that an update
  /// must give.
  void demand_complete(const WriterTable& table, bool is_update) const;

  /// The fast path, which sets only `key` and never throws. Returns false if the row must go through `read`.
  bool match(WriterTable& table, const RowTemplate& row_template, std::string_view json);
  /// Returns whether rows with these fields pass every check that does not depend on their values, so that a template
  /// may stand for them. Leaves a placeholder in `values` for each field.
  bool accepts_fields(const WriterTable& table, std::span<const ExpectedField> fields);

  /// Each column's value as JSON text, or empty if the row has none. Valid as long as the row, until the next call.
  std::vector<std::string_view> values;
  Key key;
  /// Whether the row leaves its key to AUTO_INCREMENT.
  bool server_assigns_key = false;
  /// Whether the row's JSON text can be sent to the server as it is.
  bool verbatim = false;
  /// The columns that a verbatim row names, in its order.
  std::vector<ExpectedField> field_order;

 private:
  void read_object(WriterTable& table, std::string_view json);
  void read_cells(const WriterTable& table, std::span<const Cell> cells);
  void set_typed_value(const WriterTable& table, size_t index, Value value);
  /// A key column's value is checked even without `check`.
  void set_value(const WriterTable& table, size_t index, std::string_view value, bool check);
  /// A DATETIME column stores a wall-clock time, and the server ignores a Z or an offset at the end of a value. So this
  /// converts each time that has a zone, alone or in arrays, to the sink's zone. Any other value is returned as it is.
  std::string_view in_sink_zone(const WriterTable& table, size_t index, std::string_view value);
  std::string& text_buffer(size_t index);
  void make_key(WriterTable& table);

  // `read` refuses a row that fails one of these checks, and the fast path declines it.

  /// Why the row cannot give a value for this column, or nullptr if it can.
  [[nodiscard]] const char* column_problem(const WriterTable& table, size_t index) const;
  /// The first of the columns that the row lacks although it must give them.
  [[nodiscard]] std::optional<size_t> missing_column(const WriterTable& table, bool is_update) const;
  [[nodiscard]] std::optional<size_t> missing_key_column(const WriterTable& table) const;

  [[noreturn]] void refuse(const WriterTable& table, size_t index, std::string_view value, std::string_view why) const;

  const bool validate_;
  const bool sanitize_;
  const cctz::time_zone zone_;
  Scope scope_ = Scope::kWholeRow;
  std::vector<JsonMember> members_;
  std::vector<std::string> texts_;  ///< By column, the JSON text of a value that is typed or was converted.
};

}  // namespace starsink::sink
