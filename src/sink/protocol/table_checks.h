#pragma once

#include <optional>
#include <vector>

#include "sink/rows/context.h"
#include "starrocks/catalog.h"

namespace starsink::sink {

Error table_is_gone(const TableName& name);

/// Returns the reasons why this server would ignore or refuse the table's settings, or could lose its rows.
std::vector<Error> load_problems(const SharedTable& table, const starrocks::TableInfo& info, const Context& context);
/// Returns the reasons why loads into the table may fail in multi-table mode as it grows. Such a failure loses no rows.
std::vector<Error> growth_problems(const starrocks::TableInfo& info, const Context& context);

/// Compares the schema that rows were written for with the one that the server has. Logs what another client has
/// changed, or returns why those rows would no longer be stored correctly.
std::optional<Error> check_external_change(const SharedTable& table, const TableSchema& known, const TableSchema& found,
                                           const Context& context);

}  // namespace starsink::sink
