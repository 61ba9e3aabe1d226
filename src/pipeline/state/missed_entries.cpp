#include "pipeline/state/missed_entries.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "change/shadow_names.h"
#include "config/table_pattern.h"
#include "pipeline/state/alike_names.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {
namespace {

bool has_own_entry(const TableMapping& mapping) {
  const JobState& job = mapping.subtask.job;
  const std::string name = mapping.target->name.text();
  return std::ranges::any_of(job.entries().naming(name),
                             [&](size_t number) { return job.settings().sink.tables[number].name == name; });
}

/// Whether the entry's name is a slip for the target's, and not that of a table which is yet to be created.
bool misspells_target(const TableMapping& mapping, const TableSettings& entry, std::span<const SourceColumn> columns,
                      bool whole) {
  const TableName& target = mapping.target->name;
  if (!config::is_plain_name(entry.name) || !is_misspelling(entry.name, target.text())) return false;
  const config::Settings& settings = mapping.subtask.job.settings();
  const TableName named = config::split_table_id(entry.name);
  if (has_own_entry(mapping) || std::ranges::count(settings.routes, entry.name, &config::Route::sink_table) > 0 ||
      mapping.subtask.writer.find_table(named) || mapping.samples().shows(named))
    return false;
  const auto is_there = [&](const std::string& name) {
    const auto is_it = [&](const SourceColumn& column) { return equals_ignoring_case(column.name, name); };
    return std::ranges::any_of(columns, is_it) || mapping.samples().shows(target, name);
  };
  const std::vector<std::string>& listed = entry.include_columns;
  const auto present = static_cast<size_t>(std::ranges::count_if(listed, is_there));
  return present == listed.size() || (!whole && 2 * present > listed.size());
}

}  // namespace

void check_missed_entries(const TableMapping& mapping, std::span<const SourceColumn> columns, bool whole) {
  const Target& target = *mapping.target;
  const JobState& job = mapping.subtask.job;
  const bool any_case = mapping.subtask.writer.ignores_name_case();
  const auto entries_of_targets = [&](std::string_view table) {
    std::set<size_t> numbers;
    const TableName source{mapping.source.database, std::string(table)};
    for (const TableName& name : job.router().targets(source, mapping.source.catalog))
      std::ranges::copy(job.entries().naming(name.text(), any_case), std::inserter(numbers, numbers.end()));
    return numbers;
  };
  const std::set<size_t> of_targets = entries_of_targets(mapping.source.name);
  const std::vector<size_t> of_target = job.entries().naming(target.name.text(), any_case);
  const std::vector<size_t> of_source = job.entries().naming(mapping.source.id);
  std::set<size_t> of_shadowed;
  for (const std::string& table : shadowed_tables(mapping.source.name)) of_shadowed.merge(entries_of_targets(table));
  std::set<size_t> suspects = job.filtering_entries().near(target.name.text());
  suspects.insert(of_source.begin(), of_source.end());
  suspects.insert(of_shadowed.begin(), of_shadowed.end());
  for (const size_t number : suspects) {
    if (of_targets.contains(number) || std::ranges::binary_search(of_target, number)) continue;
    const TableSettings& entry = job.settings().sink.tables[number];
    const auto kept_out = std::ranges::find_if(columns, [&](const SourceColumn& column) {
      return target.includes(column.name) && !config::takes_column(entry, column.name);
    });
    if (kept_out == columns.end()) continue;
    const std::string name = printable(target.name.text());
    std::string_view relation;
    std::string remedy = fmt::format("Write 'name: {}' there", name);
    if (std::ranges::binary_search(of_source, number)) {
      relation = "is its source table";
    } else if (of_shadowed.contains(number)) {
      relation = "an online schema change copies to it";
      remedy = fmt::format("Leave {} out with source.tables.exclude", printable(mapping.source.id));
    } else if (misspells_target(mapping, entry, columns, whole)) {
      relation = "does not exist";
    } else {
      continue;
    }
    throw Error(ErrorKind::kConfig,
                fmt::format("table {0} would get column '{1}', because the `tables` entry that keeps it out names {2}, "
                            "which {3}. {4}; or, to load the column, give {0} an entry with include-columns",
                            name, printable(kept_out->name), printable(entry.name), relation, remedy));
  }
}

}  // namespace starsink::pipeline
