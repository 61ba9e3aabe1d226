#pragma once

#include <memory>

#include "change/change.h"
#include "pipeline/subtask.h"

namespace starsink::pipeline {

/// What kind of stream rows come from.
struct Origin {
  /// A dead-letter file, whose names and values are the target's already.
  bool replay = false;
  /// The format is made by a database, so a column that the target lacks is a new one and not a slip.
  bool from_database = false;
  /// A column that an update lacks is a large value left unchanged, or is gone.
  bool omits_only_large_values = false;
  /// A column that a row lacks, and that its source has, is NULL.
  bool omits_nulls = false;
  /// Its producer may send old rows again, after newer ones.
  bool repeats = false;
  /// A trial: DdlHeld is thrown in place of any DDL.
  bool holds_ddl = false;
};

struct DdlHeld {};

/// One source table's way into one target table.
struct TableMapping {
  Subtask& subtask;
  const Origin& origin;
  const SourceTable& source;
  std::shared_ptr<Target> target;

  /// The column under the name that the target has for it, and with the type by which its values are read.
  [[nodiscard]] SourceColumn typed(SourceColumn column) const;
  /// Whether the target may have types that were inferred from values, now or by an earlier run.
  [[nodiscard]] bool infers() const {
    return origin.from_database || target->asks_inference() || policy().schema_change_behavior_set;
  }
  [[nodiscard]] values::ColumnMemory& memory(std::string_view column) const {
    return subtask.job().memory(target->name, column);
  }
  [[nodiscard]] const config::PipelineSettings& policy() const { return subtask.job().settings().pipeline; }
};

/// Whether a value of an image says nothing: it is null, or was left out.
inline bool is_blank(std::string_view token) { return token.empty() || token.front() == 'n'; }

}  // namespace starsink::pipeline
