#pragma once

#include "sink/context.h"

namespace starsink::sink {

/// Compares a table as rows have been written for it with the table as the server has it now. Logs what somebody else
/// has changed, or throws that as kConfig if those rows would no longer be stored as they were meant.
void judge_outside_change(const SharedTable& table, const TableSchema& known, const TableSchema& found,
                          const Context& context);

}  // namespace starsink::sink
