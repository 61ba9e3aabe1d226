#pragma once

#include <string>
#include <vector>

#include "pipeline/schema/table_editor.h"

namespace starsink::pipeline {

/// Follows renames of columns. Each is put in the table's record before it is made, so that a later run finishes it
/// after a crash, and never makes it twice.
class Renaming : public TableEditor {
 public:
  using TableEditor::TableEditor;

  void rename(ColumnStep step);
  /// Makes the renames that an earlier run had begun.
  void finish_earlier();
  /// Learns the renames that other subtasks or processes have made.
  void catch_up();

 private:
  /// Returns whether the column is to be renamed. If not, does what the settings ask for instead.
  bool check_renamed(const RenameColumn& rename);
  /// Returns whether the new name is free, after dropping a column that has it and may go.
  bool free_name(const RenameColumn& rename);
  void carry_out(std::vector<RenameColumn> sequence);
};

}  // namespace starsink::pipeline
