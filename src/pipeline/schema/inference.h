#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/state/subtask.h"
#include "pipeline/values/column_profile.h"

// Chooses and widens the types of columns whose source declares none.

namespace starsink::pipeline {

using ColumnRole = values::ColumnProfile::Role;

/// If the column's values are likely to be Debezium's dates or packed decimals, from which no type can be inferred,
/// returns the column's name with the `source-types` that would say.
std::optional<std::string> ask_encoding(const TableMapping& mapping, const SourceColumn& source, Value value);
[[noreturn]] void refuse_encoded(const TableMapping& mapping, const std::vector<std::string>& questions);

/// Returns a new column whose type holds `value` and all values that the source's preview shows. If those are only
/// nulls, it is one of text. Throws FatalDataError if they look encoded.
Column infer_column(const TableMapping& mapping, const SourceColumn& source, Value value, ColumnRole role);

/// Returns the type to which a column must be changed for a value, or nullopt if the value fits or no change is
/// allowed. Throws kBadData, with the way out, if the column's type was inferred and cannot be changed without loss.
std::optional<ColumnType> wider_inferred_type(const TableMapping& mapping, const Column& current,
                                              const SourceColumn& source, Value value);

/// Writes to the table's record which integer columns have had values such as 1,200, so that no later run turns them
/// into text. Call it before the row commits whose encoding raised `EncoderState::respelled`.
void record_respelled_columns(const TableMapping& mapping);

}  // namespace starsink::pipeline
