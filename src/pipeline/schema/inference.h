#pragma once

#include <optional>

#include "pipeline/state/subtask.h"
#include "pipeline/values/column_profile.h"

// Chooses and widens the types of columns whose source declares none.

namespace starsink::pipeline {

using ColumnRole = values::ColumnProfile::Role;

/// Returns a new column whose type holds `value` and all values that the source's preview shows. If those are only
/// nulls, it is one of text.
Column infer_column(const TableMapping& mapping, const SourceColumn& source, Value value, ColumnRole role);

/// Returns the type to which a column must be changed for a value, or nullopt if the value fits or no change is
/// allowed. Throws kBadData, with the way out, if the column's type was inferred and cannot be changed without loss.
std::optional<ColumnType> wider_inferred_type(const TableMapping& mapping, const Column& current,
                                              const SourceColumn& source, Value value);

}  // namespace starsink::pipeline
