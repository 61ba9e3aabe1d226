#pragma once

#include <span>

#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Call this when the first instant has been written to a target, and before its transaction ends. `row` holds the
/// cells that were written. Throws kConfig if the table may hold instants in another time zone.
void check_time_zone(const TableMapping& mapping, const Image& image, std::span<const Cell> row);

}  // namespace starsink::pipeline
