#pragma once

#include <optional>
#include <string>

#include "pipeline/schema/table_editor.h"

namespace starsink::pipeline {

/// A stream without DDL shows a new column's default only as it is at the table's next row, so what the stored rows
/// are given is an assumption. This holds it against the first changes of such rows.
class BackfillCheck : public TableEditor {
 public:
  using TableEditor::TableEditor;

  /// Notes in the table's record that a row, and no statement, has added the column.
  void watch(const std::string& name);
  /// Stops the run if the change contradicts a watched column of the stored row. Call it before the change is written.
  void check(const Change& change);
  /// Whether an update has NULL in a column that is yet to be added, and is not explained by having set it so.
  bool may_keep_null(const Change& change, size_t source);

 private:
  void check(const Change& change, const std::string& name);
  void end_watch(const std::string& name);
  /// Whether the stored row has `given`, the value of column `index`, where the old image has another.
  bool old_image_differs(const Change& change, size_t index, const std::string& given);
  /// Whether an update changes a stored row that has these `cells`, in another column than theirs.
  bool changes_rest_of(const Change& change, const Cells& cells);
  static std::optional<size_t> source_of(const Image& image, std::string_view name);
};

}  // namespace starsink::pipeline
