#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/data/store.h"
#include "sandbox/http.h"

namespace starsink::sandbox {

/// Turns the fields of a record into a row of a table, by a load's `columns`, `where`, `strict_mode`,
/// `partial_update` and `merge_condition` headers.
class RowBuilder {
 public:
  /// Throws Error for a plan that the server refuses.
  RowBuilder(Store& store, TablePtr table, const Headers& headers, bool json);

  /// The fields that a record is to be split into.
  const std::vector<std::string>& field_names() const { return field_names_; }
  /// Returns why the row is filtered, or nothing. Throws Error for what fails the whole load.
  std::optional<std::string> add(const std::vector<Field>& fields);

  RowBatch& batch() { return batch_; }
  std::int64_t unselected_rows() const { return unselected_rows_; }

 private:
  /// Where a column's value comes from. With neither, it gets its default.
  struct Origin {
    std::optional<std::size_t> field;
    std::optional<std::size_t> computed;

    bool listed() const { return field || computed; }
  };

  void read_columns(const std::string& header);
  void add_field(const std::string& name);
  Origin* origin_of(const std::string& name);
  void plan_updates(const Headers& headers);
  void plan_filter(const std::string& where);
  Values compute(const std::vector<Field>& fields);
  std::optional<std::string> fill(Values& row, const std::vector<Field>& fields, const Values& computed);
  Value unlisted_value(std::size_t position);
  bool is_delete(const std::vector<Field>& fields, const Values& computed) const;
  void check_key_size(const Values& row) const;

  Store& store_;
  RowBatch batch_;
  const Table& table_;
  bool strict_;
  std::vector<std::string> field_names_;
  std::vector<Origin> origins_;
  Origin operation_;
  std::optional<Sqlite::Statement> expressions_;
  std::optional<Sqlite::Statement> filter_;
  std::int64_t unselected_rows_ = 0;
};

}  // namespace starsink::sandbox
