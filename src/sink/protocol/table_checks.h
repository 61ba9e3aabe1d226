#pragma once

#include <optional>
#include <vector>

#include "sink/rows/context.h"
#include "starrocks/catalog.h"

namespace starsink::sink {

Error table_is_gone(const TableName& name);

/// Why this server would ignore or refuse the table's settings; empty if it would not.
std::vector<Error> settings_problems(const SharedTable& table, const TableSchema& schema, const Context& context);
/// Why this server could lose the table's rows in multi-table mode.
std::optional<Error> distribution_problem(const starrocks::TableInfo& info, const Context& context);
/// Why this server cannot always load the table in multi-table mode. Such a load fails, and loses nothing.
std::vector<Error> growth_problems(const starrocks::TableInfo& info, const Context& context);

/// Compares a table as rows have been written for it with the table as the server has it now. Logs what somebody else
/// has changed, or throws that as kConfig if those rows would no longer be stored as they were meant.
void judge_outside_change(const SharedTable& table, const TableSchema& known, const TableSchema& found,
                          const Context& context);

}  // namespace starsink::sink
