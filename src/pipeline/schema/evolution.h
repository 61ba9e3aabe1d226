#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/schema/history.h"
#include "pipeline/schema/table_editor.h"

namespace starsink::pipeline {

/// Decides which schema changes of a source table are applied to an existing target, and queues them with the writer.
/// It adds and widens columns itself, and leaves the rest to Renaming and Removal.
class Evolution : public TableEditor {
 public:
  using TableEditor::TableEditor;

  /// `was` is the type that rows gave the column which the statement modifies, if any did.
  void follow(const Ddl& ddl, const std::optional<SourceType>& was);
  /// `change` is the row that showed the drift, and `place` is where it came from.
  void follow(const SchemaDrift& drift, const Change& change, uint64_t place);
  /// For a row of a new shape from a source that is no database. It may have one of the target's columns under a new
  /// name, as a CSV file has after its header was changed.
  void follow_header(const Change& change);

  /// Adds the image's columns that the target lacks, and widens those whose declared type needs it. Returns the indexes
  /// of the columns that cannot be added yet, because a type cannot be inferred from a null.
  std::vector<size_t> add_new_columns(const Image& image);
  /// Widens the columns that are too narrow for a refused row, where that is allowed. Returns whether it widened any.
  bool widen_for(const Image& image);

 private:
  /// If the shape has a column that the target seems to lack, reads the target again. A user may have added the column,
  /// or another subtask may have renamed one.
  void look_for_new_columns(const Shape& shape);
  /// Follows the addition of a column that the source is known not to have had before.
  void follow_addition(const SourceColumn& column, ColumnStep step, Value first = {});
  void follow_retyping(const SchemaDrift::Retyped& retyped);
  /// If the source has changed the column's type since the table was created, returns one like the earlier type.
  [[nodiscard]] std::optional<SourceType> type_at_creation(const Column& current, const SourceType& now) const;
  /// Stops the run if a column that was created for binary data is to get text, which could be taken for base64.
  void check_still_binary(const SourceColumn& column);
  void add(const SourceColumn& column, Value first = {});
  /// Returns false if the column must wait for a value that is not null.
  bool add_inferred(const SourceColumn& column, Value value);
  void widen_to_declared_type(const Column& current, const SourceColumn& column);
  void retype(const SourceColumn& column);
  /// Whether the column's part in the table's key, order or distribution rules the change out.
  [[nodiscard]] bool is_fixed(const Column& column, const ColumnType& wider) const;
  /// Says that such a change is impossible, and what to do instead.
  [[nodiscard]] std::string rebuild_for(const Column& column, const ColumnType& wider) const;
  /// Whether rows that differ in these source columns also differ in the key that tells them apart now.
  [[nodiscard]] bool keeps_rows_apart(const std::vector<std::string>& key) const;
  /// Returns the type to which the column may be widened so that it holds the value, if there is one.
  std::optional<ColumnType> wider_declared_type(const Column& current, const SourceColumn& column, Value value) const;
};

}  // namespace starsink::pipeline
