#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "starsink/schema.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// A query that returns one row if the table has a row with these values, in which column `filled` is not NULL.
std::string row_probe_query(const TableSchema& schema, std::span<const Cell> equal, std::optional<size_t> filled);

}  // namespace starsink::sink
