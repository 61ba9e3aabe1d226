#pragma once

#include <string>
#include <string_view>
#include <vector>

// The names that gh-ost, pt-online-schema-change and LHM give their tables. Each tool makes a *shadow* of a table,
// alters it, copies the rows to it, gives the table an *archive* name, and gives the shadow the table's name.

namespace starsink {

/// The tables of which this may be the shadow. There are several if its name starts with several underscores.
std::vector<std::string> shadowed_tables(std::string_view name);
/// Whether the name is one that only a tool gives to a table with copies or notes. `_t_new` is not such a name.
bool is_tool_table(std::string_view name);
bool is_archive_of(std::string_view name, std::string_view table);
/// Whether a tool may have given the name to a shadow, an archive or a table of its own.
bool may_be_given_by_tool(std::string_view name);
/// Likewise for "database.table". Some producers name only such a table in the record of a swap.
bool may_stand_for_swap(std::string_view table_id);

}  // namespace starsink
