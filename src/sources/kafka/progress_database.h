#pragma once

#include <atomic>

#include "sources/source.h"

namespace starsink::sources::kafka {

/// Under exactly-once, the stored positions must be read before any record is consumed, and they are in the target
/// database. If the pipeline file does not name that database, this waits for a record whose table does. It joins no
/// group and stores nothing. Throws kConfig if the records name no table.
void await_progress_database(SourceContext& context, const std::atomic<bool>& stopping);

}  // namespace starsink::sources::kafka
