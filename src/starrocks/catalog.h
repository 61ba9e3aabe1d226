#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/schema.h"
#include "transport/io.h"

namespace starsink::starrocks {

struct TableInfo {
  TableSchema schema;
  uint64_t fingerprint = 0;         ///< See `column_fingerprints`.
  bool creates_partitions = false;  ///< It is partitioned by an expression, so loads add partitions.
  bool creates_buckets = false;     ///< It is distributed at random, and loads add buckets as it grows.
  bool range_distributed = false;   ///< The server splits and merges its tablets by itself.
};

std::string tables_query(std::string_view database);
/// The columns of these tables of one database, and perhaps of others.
std::string columns_query(std::string_view database, const std::vector<std::string>& tables);
inline std::string columns_query(const TableName& name) { return columns_query(name.database, {name.table}); }
/// By table, a hash of what the rows of `columns_query` say about it that matters to a load.
std::map<std::string, uint64_t> column_fingerprints(const std::vector<transport::SqlRow>& rows);
/// Reads the rows of `columns_query`, of which there must be some.
TableInfo table_from_columns(const TableName& name, const std::vector<transport::SqlRow>& rows);
/// Adds what only SHOW CREATE TABLE reveals.
void read_create_statement(std::string_view statement, TableInfo& info);

/// Turns an ARRAY, MAP or STRUCT as a query prints it into JSON. The server prints them like JSON, but does not escape
/// the control characters in their strings.
std::string json_of_nested_value(std::string_view printed);

/// Whether only the server can work out the value of a row that leaves the column out.
bool is_computed(const Column& column);

}  // namespace starsink::starrocks
