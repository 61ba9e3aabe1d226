#include "config/settings.h"

#include "config/table_pattern.h"

namespace starsink::config {

bool PipelineSettings::allows(SchemaChangeType change) const {
  if (exclude_schema_changes) {
    if (exclude_schema_changes->contains(change)) return false;
  } else if (schema_change_behavior == SchemaChangeBehavior::kLenient &&
             (change == SchemaChangeType::kTruncateTable || change == SchemaChangeType::kDropTable)) {
    return false;
  }
  return change == SchemaChangeType::kCreateTable || !include_schema_changes || include_schema_changes->empty() ||
         include_schema_changes->contains(change);
}

PipelineTableSettings pipeline_table_settings(const Settings& settings, const TableName& table, bool any_case) {
  PipelineTableSettings merged{.name = table.text()};
  for (const auto& entry : settings.tables) {
    if (!names_table(entry.name, merged.name, any_case)) continue;
    if (merged.primary_key.empty()) merged.primary_key = entry.primary_key;
    if (!merged.deletes) merged.deletes = entry.deletes;
    if (!merged.append_only) merged.append_only = entry.append_only;
    merged.source_types.insert(entry.source_types.begin(), entry.source_types.end());
    merged.renamed_columns.insert(entry.renamed_columns.begin(), entry.renamed_columns.end());
  }
  return merged;
}

}  // namespace starsink::config
