#pragma once

#include "sink/protocol/session.h"
#include "sink/rows/table_budget.h"

namespace starsink::sink {

/// Works out how many tables the cluster can have open in multi-table transactions. It uses `Config::max_open_tables`
/// if that is set, then the BEs' scan threads if the account may read them, and otherwise a low estimate. Each query
/// has a short timeout and is not retried.
Task<TableCapacity> read_capacity(Session& session);

}  // namespace starsink::sink
