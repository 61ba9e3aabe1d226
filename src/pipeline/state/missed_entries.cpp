#include "pipeline/state/missed_entries.h"

#include <fmt/format.h>

#include <algorithm>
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

/// Whether the entry's name is a slip for the target's, and not that of a table which is yet to be created.
bool misspells_target(const TableMapping& mapping, const TableSettings& entry, std::span<const SourceColumn> columns,
                      bool whole) {
  const TableName& target = mapping.target->name;
  if (!config::is_plain_name(entry.name) || !is_misspelling(entry.name, target.text())) return false;
  const config::Settings& settings = mapping.subtask.job.settings();
  const TableName named = config::split_table_id(entry.name);
  if (std::ranges::count(settings.sink.tables, target.text(), &TableSettings::name) > 0 ||
      std::ranges::count(settings.routes, entry.name, &config::Route::sink_table) > 0 ||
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
  for (const TableSettings& entry : job.settings().sink.tables) {
    const auto kept_out = std::ranges::find_if(columns, [&](const SourceColumn& column) {
      return target.includes(column.name) && !config::takes_column(entry, column.name);
    });
    if (kept_out == columns.end()) continue;
    const auto is_named = [&](const TableName& name) { return config::names_table(entry.name, name.text(), any_case); };
    const auto names_target_of = [&](std::string_view table) {
      const TableName source{mapping.source.database, std::string(table)};
      return !table.empty() && std::ranges::any_of(job.router().targets(source, mapping.source.catalog), is_named);
    };
    if (is_named(target.name) || names_target_of(mapping.source.name)) continue;
    const std::string name = printable(target.name.text());
    std::string_view relation;
    std::string remedy = fmt::format("Write 'name: {}' there", name);
    if (config::names_table(entry.name, mapping.source.id)) {
      relation = "is its source table";
    } else if (std::ranges::any_of(shadowed_tables(mapping.source.name), names_target_of)) {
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
