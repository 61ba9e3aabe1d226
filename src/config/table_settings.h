#pragma once

#include <string_view>

#include "config/settings.h"
#include "starsink/config.h"
#include "starsink/schema.h"

namespace starsink::config {

/// Merges the `tables` entries that match `table`: each setting comes from the first entry that has it, and excluded
/// columns from all. These functions compile patterns, so call them once for each table, and never for each row.
TableSettings table_settings(const Config& config, const TableName& table, bool any_case = false);
PipelineTableSettings pipeline_table_settings(const Settings& settings, const TableName& table, bool any_case = false);

/// Whether `include-columns` and `exclude-columns` keep a column. Letter case is ignored.
bool takes_column(const TableSettings& settings, std::string_view column);

/// Whether the server compares a column's values to decide what it stores. That holds for a key by which rows replace
/// or merge with each other, for the merge condition, and for a MIN or MAX column.
bool orders_rows(const TableSettings& settings, const TableSchema& schema, size_t column);

}  // namespace starsink::config
