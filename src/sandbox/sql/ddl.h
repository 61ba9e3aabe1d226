#pragma once

#include <string>

#include "sandbox/data/table.h"
#include "sandbox/sql/tokens.h"

/// Reads table definitions and changes, and throws Error for those that the server refuses.
namespace starsink::sandbox {

Type read_type(Tokens& tokens);
/// Reads what may follow CURRENT_TIMESTAMP: the digits of a fraction, in parentheses.
int read_time_precision(Tokens& tokens);
/// `says_null`, if given, is set when the declaration says NULL.
Column read_column(Tokens& tokens, bool* says_null = nullptr);
/// Reads nothing unless `keyword` comes next.
std::map<std::string, std::string> read_properties(Tokens& tokens, std::string_view keyword = "PROPERTIES");
/// Reads what follows the name in CREATE TABLE. `by_range` is the setting `enable_range_distribution`.
Table read_table(Tokens& tokens, const TableName& name, bool by_range);
/// Sets properties as CREATE TABLE and ALTER TABLE SET do.
void set_properties(Table& table, const std::map<std::string, std::string>& properties);
void check_database_name(const std::string& name);

/// Moves the list of RANGE or LIST partitions from the table's clause to its `partitions`, unless the sandbox cannot
/// tell their bounds: those of an expression or a generated column, and dynamic ones.
void read_partition_list(Table& table);
/// Reads what follows ADD in ALTER TABLE.
Table read_added_partition(Tokens& tokens, Table table);
/// The table's `partitions`. Throws if it has no list of them.
std::vector<Partition>& listed_partitions(Table& table);

struct ColumnChanges {
  Table table;            ///< As they leave it.
  bool modifies = false;  ///< One of them is a MODIFY COLUMN.
};

/// Reads the ADD, DROP and MODIFY COLUMN clauses of ALTER TABLE.
ColumnChanges read_column_changes(Tokens& tokens, Table table);
/// Reads what follows RENAME COLUMN.
Table read_column_rename(Tokens& tokens, Table table);
void check_column_name(const std::string& name);
/// Of a table or a column.
bool is_legal_name(const std::string& name);
/// Throws unless the table's model allows the column's type and aggregation.
void check_value_column(const Table& table, const Column& column);

}  // namespace starsink::sandbox
