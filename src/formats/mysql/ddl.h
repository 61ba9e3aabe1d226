#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "change/change.h"

namespace starsink::formats {

/// What one MySQL statement does to tables' columns and rows. Indexes, options and other objects leave it empty.
struct DdlEffect {
  std::vector<Ddl> steps;
  std::optional<SourceTable> truncated;
};

/// `database` is the default database. If a change cannot be parsed or applied, the last step is kUnsupported.
///
/// The clauses of one ALTER TABLE name the columns as they were before it. So its steps come in an order in which they
/// can be applied one by one: drops, one step with all renames, changes of type, additions, and the rest.
DdlEffect parse_mysql_ddl(std::string_view sql, std::string_view database);
/// Implements `ChangeTraits::parse_alter`.
std::vector<Ddl> parse_mysql_steps(std::string_view sql, std::string_view database);
/// Whether the statement creates the empty table with which gh-ost holds the archive name until the swap.
bool is_cut_over_sentry(std::string_view table, std::string_view sql);
/// Whether the steps end by creating a table whose columns the text does not give.
bool lacks_definition(const std::vector<Ddl>& steps);

/// Sets `Ddl::stamp`. `moment` is whatever the record says of when the database ran the statement.
void stamp_steps(std::vector<Ddl>& steps, std::string_view sql, std::string_view moment);

}  // namespace starsink::formats
