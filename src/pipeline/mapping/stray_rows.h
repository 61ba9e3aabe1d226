#pragma once

#include <optional>

#include "pipeline/state/subtask.h"

// What a target says about the rows of a CSV input that may be no data: empty rows, and repeats of the header.

namespace starsink::pipeline {

/// Whether a row with `Change::may_be_filler` is skipped, because the target needs a value that it lacks. If so, it
/// logs that once.
bool skips_filler(const TableMapping& mapping, const Shape& shape);

/// Implements `ChangeSink::stores_only_text`.
std::optional<bool> holds_only_text(const TableMapping& mapping, const Shape& shape);

}  // namespace starsink::pipeline
