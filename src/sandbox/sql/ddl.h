#pragma once

#include <string>

#include "sandbox/data/table.h"
#include "sandbox/sql/tokens.h"

/// These functions parse table definitions, and apply ALTER clauses to them. They throw Error if the server would.
namespace starsink::sandbox {

/// `depth` counts this type and the nested types that contain it.
Type read_type(Tokens& tokens, int depth = 1);
/// Reads the optional precision in parentheses after CURRENT_TIMESTAMP. Returns 0 if there is none.
int read_time_precision(Tokens& tokens);
/// If `says_null` is given, it is set to whether the declaration has an explicit NULL.
Column read_column(Tokens& tokens, bool* says_null = nullptr);
/// Reads `keyword ("key" = "value", ...)`. Returns no properties if `keyword` does not come next.
std::map<std::string, std::string> read_properties(Tokens& tokens, std::string_view keyword = "PROPERTIES");
/// Reads what follows the name in CREATE TABLE. `by_range` is the setting `enable_range_distribution`.
Table read_table(Tokens& tokens, const TableName& name, bool by_range);
/// Sets properties as CREATE TABLE and ALTER TABLE SET do.
void set_properties(Table& table, const std::map<std::string, std::string>& properties);
void check_database_name(const std::string& name);

/// Parses the list of RANGE or LIST partitions in the table's clause, and moves it to `partitions`. Does nothing if the
/// sandbox cannot work out their bounds: for dynamic partitions, and for those on an expression or a generated column.
void read_partition_list(Table& table);
/// Reads what follows ADD in ALTER TABLE.
void read_added_partition(Tokens& tokens, Table& table);
/// Returns the table's declared partitions. Throws if it has no list of them.
std::vector<Partition>& listed_partitions(Table& table);

/// Reads the ADD, DROP and MODIFY COLUMN clauses of ALTER TABLE. Returns whether one of them is a MODIFY.
bool read_column_changes(Tokens& tokens, Table& table);
/// Reads what follows RENAME COLUMN.
void read_column_rename(Tokens& tokens, Table& table);
void check_column_name(const std::string& name);
/// Checks the rules that the names of tables and columns share.
bool is_legal_name(const std::string& name);
/// Throws unless the table's model allows the column's type and aggregation.
void check_value_column(const Table& table, const Column& column);

}  // namespace starsink::sandbox
