#include "config/table_settings.h"

#include <algorithm>

#include "base/text.h"
#include "config/table_pattern.h"

namespace starsink::config {

TableSettings table_settings(const Config& config, const TableName& table, bool any_case) {
  TableSettings merged{.name = table.text()};
  for (const auto& entry : config.tables) {
    if (!names_table(entry.name, merged.name, any_case)) continue;
    if (merged.include_columns.empty()) merged.include_columns = entry.include_columns;
    merged.exclude_columns.insert(merged.exclude_columns.end(), entry.exclude_columns.begin(),
                                  entry.exclude_columns.end());
    if (!merged.partial_update) merged.partial_update = entry.partial_update;
    if (merged.merge_condition.empty()) merged.merge_condition = entry.merge_condition;
    if (merged.partition_by.empty()) merged.partition_by = entry.partition_by;
    if (merged.order_by.empty()) merged.order_by = entry.order_by;
    for (const auto& [column, expression] : entry.load_expressions) {
      merged.load_expressions.try_emplace(to_lower(column), expression);
    }
  }
  return merged;
}

PipelineTableSettings pipeline_table_settings(const Settings& settings, const TableName& table, bool any_case) {
  PipelineTableSettings merged{.name = table.text()};
  for (const auto& entry : settings.tables) {
    if (!names_table(entry.name, merged.name, any_case)) continue;
    if (merged.primary_key.empty()) merged.primary_key = entry.primary_key;
    if (merged.source_key.empty()) merged.source_key = entry.source_key;
    if (!merged.disjoint_keys) merged.disjoint_keys = entry.disjoint_keys;
    if (!merged.deletes) merged.deletes = entry.deletes;
    if (!merged.append_only) merged.append_only = entry.append_only;
    merged.source_types.insert(entry.source_types.begin(), entry.source_types.end());
    merged.column_types.insert(entry.column_types.begin(), entry.column_types.end());
    if (merged.lossy_columns.empty()) merged.lossy_columns = entry.lossy_columns;
    merged.dropped_columns.insert(merged.dropped_columns.end(), entry.dropped_columns.begin(),
                                  entry.dropped_columns.end());
    merged.renamed_columns.insert(entry.renamed_columns.begin(), entry.renamed_columns.end());
  }
  return merged;
}

bool takes_column(const TableSettings& settings, std::string_view column) {
  const auto is_column = [&](const std::string& name) { return equals_ignoring_case(name, column); };
  return std::ranges::none_of(settings.exclude_columns, is_column) &&
         (settings.include_columns.empty() || std::ranges::any_of(settings.include_columns, is_column));
}

bool orders_rows(const TableSettings& settings, const TableSchema& schema, size_t column) {
  const Column& found = schema.columns[column];
  if (found.key) return schema.model != TableModel::kDuplicateKey;
  return found.aggregation == "MIN" || found.aggregation == "MAX" ||
         equals_ignoring_case(found.name, settings.merge_condition);
}

}  // namespace starsink::config
