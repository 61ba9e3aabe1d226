#pragma once

#include <string_view>

#include "starsink/config.h"
#include "starsink/schema.h"

namespace starsink::config {

/// The entries of `config.tables` that match `table`, merged: each setting comes from the first that has it. It
/// compiles patterns, so call it once for a table, not for each row.
TableSettings table_settings(const Config& config, const TableName& table, bool any_case = false);

/// Whether the include and exclude lists let a column, named in any letter case, through.
bool takes_column(const TableSettings& settings, std::string_view column);

}  // namespace starsink::config
