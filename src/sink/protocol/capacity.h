#pragma once

#include "sink/protocol/session.h"
#include "sink/rows/table_budget.h"

namespace starsink::sink {

/// How many tables the cluster can have open in multi-table transactions: as the settings say, else by its scan threads
/// if the account may read them, else by a cautious guess. It asks each question once, and only briefly.
Task<Capacity> read_capacity(Session& session);

}  // namespace starsink::sink
