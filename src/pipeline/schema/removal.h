#pragma once

#include <string>

#include "pipeline/schema/table_editor.h"

namespace starsink::pipeline {

/// Whether the settings allow a TRUNCATE or DROP, and the target takes deletes and has one source. It need not exist.
bool may_empty(const TableMapping& mapping, config::SchemaChangeType type);

/// Follows the changes that remove data. By default it removes only what starsink has loaded from this source table,
/// and stops the run where other data would have to go too, or stale data would show.
class Removal : public TableEditor {
 public:
  using TableEditor::TableEditor;

  void truncate(const Tags& tags);
  /// For a statement that removes or brings some of the rows, as DROP PARTITION does. The target's rows stay.
  void move_rows(const Ddl& ddl);
  void drop_table();
  /// Notes in the record that the source table is gone, so that any later run knows a new one of its name.
  void note_dropped();
  /// Follows a CREATE TABLE whose target exists.
  void create_table(uint64_t stamp);
  /// Stops the run if the source table was dropped in this run, and its rows stayed.
  void check_not_dropped();
  /// If a run begins with the rows of a table that the source has since replaced by one that they do not fit, drops the
  /// target, as the input will do anyway. `landmark` is that of the run's first row.
  void drop_successor(const Image& image, uint64_t landmark);

  void drop_column(ColumnStep step);
  /// Makes way for a new column of the source, if the target has kept a dropped one of that name.
  void drop_stale_column(const std::string& name);
  [[nodiscard]] bool is_listed_as_dropped(std::string_view column) const;

 private:
  /// Like `may_empty`, but warns or throws if the answer is no.
  bool check_emptying_allowed(ChangeType type, const std::string& what);
  /// Returns why the rows may not be removed unless the user asks for that, or nullopt if they may.
  std::optional<std::string> why_rows_stay();
  void refuse_emptying(const std::string& what, const std::string& reason);
  [[nodiscard]] bool may_drop(const Column& column) const;
  [[nodiscard]] bool fits(const Image& image) const;
};

}  // namespace starsink::pipeline
