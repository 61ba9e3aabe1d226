#pragma once

#include <memory>

#include "change/change.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// One source table's way into one target table.
struct TableMapping {
  Subtask& subtask;
  const ChangeTraits& traits;
  const SourceTable& source;
  std::shared_ptr<Target> target;

  /// The column under the name that the target has for it, and with the type by which its values are read.
  [[nodiscard]] SourceColumn typed(SourceColumn column) const;
  /// Whether the target may have types that were inferred from values, now or by an earlier run.
  [[nodiscard]] bool infers() const {
    return traits.from_database || target->asks_inference() || policy().schema_change_behavior_set;
  }
  [[nodiscard]] values::ColumnMemory& memory(std::string_view column) const {
    return subtask.job().memory(target->name, column);
  }
  [[nodiscard]] const config::PipelineSettings& policy() const { return subtask.job().settings().pipeline; }
};

}  // namespace starsink::pipeline
