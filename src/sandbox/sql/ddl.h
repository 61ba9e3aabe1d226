#pragma once

#include <string>

#include "sandbox/data/table.h"
#include "sandbox/sql/tokens.h"

/// Reads table definitions and changes, and throws Error for those that the server refuses.
namespace starsink::sandbox {

Type read_type(Tokens& tokens);
/// `says_null`, if given, is set when the declaration says NULL.
Column read_column(Tokens& tokens, bool* says_null = nullptr);
std::map<std::string, std::string> read_properties(Tokens& tokens);
/// Reads what follows the name in CREATE TABLE.
Table read_table(Tokens& tokens, const TableName& name);
void check_database_name(const std::string& name);

/// Reads the ADD, DROP and MODIFY COLUMN clauses of ALTER TABLE, and returns the table as they leave it.
Table read_column_changes(Tokens& tokens, Table table);
/// Reads what follows RENAME COLUMN.
Table read_column_rename(Tokens& tokens, Table table);
void check_column_name(const std::string& name);

}  // namespace starsink::sandbox
