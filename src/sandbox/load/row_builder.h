#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/load/column_plan.h"

namespace starsink::sandbox {

/// Turns the fields of input records into rows of a table. It follows the load's column plan and its headers `where`,
/// `strict_mode` and `timezone`.
class RowBuilder {
 public:
  /// Throws Error if the server would refuse to plan this load.
  RowBuilder(Store& store, TablePtr table, const Headers& headers, RowFormat format);

  /// The fields that `add` expects, in order.
  const std::vector<std::string>& field_names() const { return plan_.field_names; }
  /// Adds a row, unless `where` leaves it out. If the row is filtered as invalid, returns the reason. Throws Error if
  /// the row fails the whole load.
  std::optional<std::string> add(const std::vector<Field>& fields);

  RowBatch& batch() { return batch_; }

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
  std::string time_zone_;  ///< The time zone of the functions that a BE evaluates.
  ColumnPlan plan_;
  Values defaults_;  ///< Each column's default, computed when the load was planned.
  std::optional<Sqlite::Statement> expressions_;
  std::optional<Sqlite::Statement> filter_;
};

}  // namespace starsink::sandbox
