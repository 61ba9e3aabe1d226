#pragma once

#include <optional>
#include <vector>

#include "sink/context.h"

namespace starsink::sink {

Error table_is_gone(const TableName& name);

/// Why this server would ignore or refuse the table's settings; empty if it would not.
std::vector<Error> settings_problems(const SharedTable& table, const TableSchema& schema, const Context& context);
/// Why this server cannot always load the table in multi-table mode.
std::optional<Error> partition_problem(const TableName& name, bool creates_partitions, const Context& context);

}  // namespace starsink::sink
