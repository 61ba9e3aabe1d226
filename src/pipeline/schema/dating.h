#pragma once

#include <cstdint>

#include "pipeline/schema/table_editor.h"

namespace starsink::pipeline {

/// A hash of a change's operation, names and values.
uint64_t hash_of_change(const Change& change);

/// Does to an existing target what must come before a row of a new shape: it finishes renames that an earlier run
/// began, and drops the table if the row belongs to another of that name.
void prepare_target(const TableMapping& mapping, const Change& change, uint64_t place);

/// Finds out which of the source's renames a row came before, so that `TableMapping::resolve` translates its names.
class Dating : public TableEditor {
 public:
  using TableEditor::TableEditor;

  void date(const Change& change, uint64_t place);
  /// Moves past a statement that an earlier run has stored.
  void skip(const Ddl& ddl);
};

}  // namespace starsink::pipeline
