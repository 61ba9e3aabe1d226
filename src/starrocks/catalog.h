#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "starsink/schema.h"
#include "transport/io.h"

namespace starsink::starrocks {

struct TableInfo {
  TableSchema schema;
  bool creates_partitions = false;  ///< It is partitioned by an expression, so loads add partitions.
  bool creates_buckets = false;     ///< It is distributed at random, and loads add buckets as it grows.
  bool range_distributed = false;   ///< The server splits and merges its tablets by itself.
};

std::string tables_query(std::string_view database);
std::string columns_query(const TableName& name);
/// Reads the rows of `columns_query`, of which there must be some.
TableInfo table_from_columns(const TableName& name, const std::vector<transport::SqlRow>& rows);
/// Adds what only SHOW CREATE TABLE reveals.
void read_create_statement(std::string_view statement, TableInfo& info);

/// Whether only the server can work out the value of a row that leaves the column out.
bool is_computed(const Column& column);

}  // namespace starsink::starrocks
