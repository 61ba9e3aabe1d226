#pragma once

#include <cstddef>

#include "pipeline/mapping/key_tracker.h"
#include "pipeline/mapping/partition_routes.h"

namespace starsink::pipeline {

/// Writes the change to the route's target of this index, which it creates or alters first if need be. If the row does
/// not fit, tries again after reloading or widening the table.
void write_or_widen(PartitionRoutes& routes, KeyTracker& keys, const Change& change, const ShapeRoute& route,
                    size_t target, const Tags& tags);

/// Whether the error concerns only the row that was being written. If the writer has failed, throws that failure.
bool is_row_at_fault(Writer& writer, const Error& error);

}  // namespace starsink::pipeline
