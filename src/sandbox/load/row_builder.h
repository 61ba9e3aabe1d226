#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/load/column_plan.h"

namespace starsink::sandbox {

/// Turns the fields of a record into a row of a table, by a load's column plan and its `where`, `strict_mode` and
/// `timezone` headers.
class RowBuilder {
 public:
  /// Throws Error for a plan that the server refuses.
  RowBuilder(Store& store, TablePtr table, const Headers& headers, RowFormat format);

  /// The fields that a record is to be split into.
  const std::vector<std::string>& field_names() const { return plan_.field_names; }
  /// Returns why the row is filtered, or nothing. Throws Error for what fails the whole load.
  std::optional<std::string> add(const std::vector<Field>& fields);

  RowBatch& batch() { return batch_; }
  std::int64_t unselected_rows() const { return unselected_rows_; }

 private:
  void plan_filter(const std::string& where);
  Values compute(const std::vector<Field>& fields);
  std::optional<std::string> fill(Values& row, const std::vector<Field>& fields, const Values& computed);
  std::optional<Value> coerced(const Field& field, const Type& type) const;
  Value unlisted_value(std::size_t position);
  bool is_delete(const std::vector<Field>& fields, const Values& computed) const;
  void check_key_size(const Values& row) const;

  Store& store_;
  RowBatch batch_;
  const Table& table_;
  bool strict_;
  std::string time_zone_;  ///< Of the functions that a BE evaluates.
  ColumnPlan plan_;
  Values defaults_;  ///< For each column, as they were when the load was planned.
  std::optional<Sqlite::Statement> expressions_;
  std::optional<Sqlite::Statement> filter_;
  std::int64_t unselected_rows_ = 0;
};

}  // namespace starsink::sandbox
