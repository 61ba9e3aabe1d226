#pragma once

#include <string>
#include <vector>

#include "pipeline/schema/history.h"
#include "pipeline/schema/table_editor.h"

namespace starsink::pipeline {

/// Decides what has become of the columns that a row lacks, where no DDL says. A column that goes while another comes
/// may have been renamed, so the run stops until the table's settings say whether it was.
class MissingColumns : public TableEditor {
 public:
  /// Make it before the row is dated, because the drift has the names of earlier rows.
  MissingColumns(const TableMapping& mapping, const SchemaDrift& drift, const Change& change);

  /// Makes the renames that the settings list, and returns the columns that the source has dropped.
  std::vector<std::string> settle();

 private:
  /// Returns whether `renamed-columns` gives the column a name that the row has. If so, renames it.
  bool rename_if_listed(const std::string& source_name, const std::string& name);
  /// For a name that has become another column's.
  void settle_moved(const std::string& name);
  /// For a row that only the target can be compared with, such as the first of a run.
  void compare_with_target(std::vector<std::string>& dropped);
  /// Returns a column of the row that the target lacks, and that may be `lacked` under a new name; or null.
  const SourceColumn* likely_successor(const Column& lacked);
  /// Whether the row's new column of this index leaves no ordinary reason for the row to lack the other.
  bool may_replace(size_t source, const Column& lacked);
  /// For a row that may leave out its NULLs: whether it stands out from the stored and the coming rows by lacking one.
  bool is_not_just_null(size_t source, const Column& lacked);
  /// Whether the row is as wide as the target, and the coming rows lack a column in which the target has values.
  bool replaces_for_good(size_t source, const Column& lacked);
  /// Whether the stored row with this key has, in the lacked column, the value that the row has in its new one.
  bool has_stored_value_of(size_t source, const Column& lacked);
  /// Whether an update replaces a value in the new column, which the target has never been given.
  [[nodiscard]] bool had_another_value(size_t source) const;
  [[nodiscard]] bool has_type_of(const Column& lacked, const SourceColumn& column, Value value) const;
  /// Whether an update that may have only the changed columns has so many that it seems to have all.
  [[nodiscard]] bool is_whole_update() const;
  /// Whether the row has the column where it would have had `lacked`.
  [[nodiscard]] bool takes_place_of(const SourceColumn& column, const Column& lacked) const;
  [[nodiscard]] bool row_has(std::string_view name) const;
  [[nodiscard]] bool must_ask(const std::string& name) const;
  void ask(const std::string& name, const std::string& successor, bool gone);

  const SchemaDrift& drift_;
  const Change& change_;
  std::vector<std::string> names_;  ///< The target's name for each of the drift's missing columns.
};

}  // namespace starsink::pipeline
