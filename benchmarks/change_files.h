#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "starsink/schema.h"

namespace starsink::bench {

/// Writes `count` generated rows as inserts into `tables`, in the format "events", "debezium-json" or "wal2json".
void write_change_file(const std::string& path, const std::string& format, const std::vector<TableName>& tables,
                       uint64_t count);

}  // namespace starsink::bench
