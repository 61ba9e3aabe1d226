#include "config/table_settings.h"

#include <algorithm>

#include "base/name_limits.h"
#include "base/text.h"

namespace starsink::config {

void check_entry_name(std::string_view name) {
  if (name.size() <= kDatabaseName.characters + 1 + kTableName.characters) return;
  const TablePattern well_formed(name);
}

TableEntries::TableEntries(const Config& config) : entries_(config.tables) {
  std::vector<std::string> patterns;
  for (size_t number = 0; number < entries_.size(); ++number) {
    const std::string& name = entries_[number].name;
    by_name_.emplace(to_lower(name), number);
    (is_plain_name(name) ? plain_ : patterned_).push_back(number);
    if (!is_plain_name(name)) patterns.push_back(name);
  }
  same_case_ = PatternList(patterns);
  for (std::string& pattern : patterns) pattern.insert(0, kAnyCase);
  any_case_ = PatternList(patterns);
}

std::vector<size_t> TableEntries::naming(std::string_view id, bool any_case) const {
  std::vector<size_t> numbers;
  for (auto [it, end] = by_name_.equal_range(to_lower(id)); it != end; ++it) {
    if (any_case || entries_[it->second].name == id) numbers.push_back(it->second);
  }
  for (const size_t pattern : (any_case ? any_case_ : same_case_).matching(id)) numbers.push_back(patterned_[pattern]);
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return numbers;
}

TableSettings TableEntries::settings_of(const TableName& table, bool any_case) const {
  TableSettings merged{.name = table.text()};
  for (const size_t number : naming(merged.name, any_case)) {
    const TableSettings& entry = entries_[number];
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

PipelineTableSettings TableEntries::pipeline_settings_of(const Settings& settings, const TableName& table,
                                                         bool any_case) const {
  PipelineTableSettings merged{.name = table.text()};
  for (const size_t number : naming(merged.name, any_case)) {
    const PipelineTableSettings& entry = settings.tables.at(number);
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
