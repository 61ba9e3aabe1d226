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

}  // namespace starsink
