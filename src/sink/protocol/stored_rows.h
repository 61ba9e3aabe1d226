#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/protocol/table_admin.h"

// What the tables that hold a job's state have in common.

namespace starsink::sink {

/// The key of a job or a partition. It is a hash of the name, because a primary key holds only 128 bytes. The result is
/// stored, so this function must never change.
std::string stored_key(std::string_view name);
/// Reads an unsigned number from a query's result. NULL is 0.
uint64_t stored_number(const std::optional<std::string>& text);
/// The JSON fields `partition_key` and `partition_name`.
std::string partition_fields(const std::string& partition);
/// A condition that starts with AND and selects at least these partitions. It is empty for none, and for very many.
std::string partitions_condition(std::vector<std::string> partitions);

struct StoredColumn {
  const char* name;
  const char* type;
};

/// A primary-key table with the columns `job_key`, `keys`, `format_version`, `job` and `values`.
TableSchema stored_schema(TableName name, std::initializer_list<StoredColumn> keys,
                          std::initializer_list<StoredColumn> values);
starrocks::CreateOptions stored_table_options(const Config& config);

/// Selects `columns` and then `format_version`. Throws kConfig if a row's version is above `newest_format`. A query
/// that the server refuses is returned as such.
Task<transport::SqlReply> select_stored(Session& session, TableName table, std::string columns, std::string condition,
                                        uint64_t newest_format);
/// The databases in which the account sees a table of this name. If `only` is not empty, no other is looked at.
Task<std::vector<std::string>> databases_with_table(Session& session, std::string table, std::string only);

}  // namespace starsink::sink
