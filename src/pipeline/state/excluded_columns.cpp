#include "pipeline/state/excluded_columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "config/table_pattern.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {
namespace {

/// Shorter names resemble each other by chance.
constexpr size_t kShortestAlike = 4;
constexpr size_t kMaxOtherColumns = 10'000;

std::string without_separators(std::string_view name) {
  std::string bare = to_lower(name);
  std::erase_if(bare, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return bare;
}

/// Whether the names differ by no more than case, separators and one slip. A difference in digits is no slip.
bool is_misspelling(std::string_view one, std::string_view other) {
  std::string a = without_separators(one);
  std::string b = without_separators(other);
  const size_t longest = std::max(a.size(), b.size());
  const auto common = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.erase(0, common);
  b.erase(0, common);
  for (; !a.empty() && !b.empty() && a.back() == b.back(); b.pop_back()) a.pop_back();
  if (std::ranges::any_of(a + b, is_digit)) return false;
  if (a.size() == 2 && b.size() == 2) return a[0] == b[1] && a[1] == b[0];
  return (a.empty() && b.empty()) || (a.size() <= 1 && b.size() <= 1 && longest >= kShortestAlike);
}

bool is_part_of(std::string_view part, std::string_view whole) {
  return part.size() >= kShortestAlike && contains(without_separators(whole), without_separators(part));
}

bool has_column(const Target& target, std::string_view name) { return target.table && target.schema().find(name); }

/// Throws kConfig if a column would stop being loaded because `include-columns` lacks its new name.
void check_still_included(const TableMapping& mapping, const RenameColumn& rename) {
  const Target& target = *mapping.target;
  const auto behavior = mapping.policy().schema_change_behavior;
  if (behavior == config::SchemaChangeBehavior::kLenient || behavior == config::SchemaChangeBehavior::kIgnore) return;
  if (target.sink_settings.include_columns.empty() || !target.includes(rename.from) || target.includes(rename.to))
    return;
  throw Error(ErrorKind::kConfig,
              fmt::format("table {0}: the source renames column '{1}' to '{2}', which include-columns does not list. "
                          "Add '{2}' there; or, to stop loading the column, remove '{1}'",
                          printable(target.name.text()), printable(rename.from), printable(rename.to)));
}

}  // namespace

Coverage coverage_of(const Change& change, const ChangeTraits& traits) {
  const auto& columns = change.shape().columns;
  const bool has_header = !columns.empty() && columns.front().type.kind == SourceKind::kCsvText;
  if (change.op == Op::kDelete || !(traits.from_database || has_header)) return Coverage::kSparse;
  return change.absent_unchanged ? Coverage::kPartial : Coverage::kComplete;
}

ExcludedColumns::ExcludedColumns(const config::Settings& settings)
    : settings_(settings), any_(std::ranges::any_of(settings.sink.tables, [](const TableSettings& entry) {
        return !entry.exclude_columns.empty() || !entry.include_columns.empty();
      })) {}

std::vector<ExcludedColumns::Exclusion>& ExcludedColumns::exclusions_of(const Target& target) {
  const auto [found, is_new] = exclusions_.try_emplace(target.name.text());
  if (!is_new) return found->second;
  for (const std::string& name : target.sink_settings.exclude_columns) {
    const auto names_it = [&](const TableSettings& entry) {
      return equals_ignoring_case(entry.name, target.name.text()) &&
             std::ranges::count(entry.exclude_columns, name) > 0;
    };
    Exclusion exclusion{name, std::ranges::any_of(settings_.sink.tables, names_it), {to_lower(name)}};
    for (size_t known = 0; std::exchange(known, exclusion.names.size()) != exclusion.names.size();) {
      for (const auto& [from, to] : target.settings.renamed_columns) {
        if (exclusion.names.contains(from) || exclusion.names.contains(to_lower(to)))
          exclusion.names.insert({from, to_lower(to)});
      }
    }
    found->second.push_back(std::move(exclusion));
  }
  return found->second;
}

void ExcludedColumns::extend(Target& target) {
  if (target.sink_settings.exclude_columns.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const Exclusion& exclusion : exclusions_of(target)) {
    for (const std::string& name : exclusion.names) {
      if (!target.includes(name)) continue;
      target.sink_settings.exclude_columns.push_back(name);
      ++target.generation;
    }
  }
}

void ExcludedColumns::follow(const TableMapping& mapping, const Ddl& ddl) {
  if (!any_) return;
  if (ddl.kind == Ddl::Kind::kCreateTable && !ddl.columns.empty())
    return check(mapping, ddl.columns, Coverage::kComplete);
  for (const RenameColumn& rename : ddl.renames) check_still_included(mapping, rename);
  std::unique_lock lock(mutex_);
  for (Exclusion& exclusion : exclusions_of(*mapping.target)) {
    Sighting& sighting = exclusion.sightings[mapping.source.id];
    if (ddl.kind == Ddl::Kind::kDropColumn && exclusion.names.contains(to_lower(ddl.name))) sighting.dropped = true;
    if (ddl.kind != Ddl::Kind::kRenameColumn) continue;
    const std::set<std::string> before = exclusion.names;
    for (const RenameColumn& rename : ddl.renames) {
      if (!before.contains(to_lower(rename.from))) continue;
      // After a restart, a name that matches nothing is a stop for one table, but is usual under a pattern.
      if (!exclusion.for_one_table && mapping.target->includes(rename.to)) {
        throw Error(
            ErrorKind::kConfig,
            fmt::format("table {0}: the source renames the excluded column '{1}' to '{2}', and a later run would "
                        "not know that. Give the table 'renamed-columns: {{{1}: {2}}}' under `tables`",
                        printable(mapping.target->name.text()), printable(rename.from), printable(rename.to)));
      }
      exclusion.names.insert(to_lower(rename.to));
    }
  }
  lock.unlock();
  extend(*mapping.target);
}

void ExcludedColumns::check(const TableMapping& mapping, std::span<const SourceColumn> columns, Coverage coverage) {
  // A list of the columns to load lets nothing through by mistake.
  if (!any_ || mapping.traits.from_dead_letters || !mapping.target->sink_settings.include_columns.empty()) return;
  check_entries(mapping, columns);
  std::vector<std::string> given;
  for (const SourceColumn& column : columns) given.push_back(to_lower(column.name));
  const std::lock_guard lock(mutex_);
  for (Exclusion& exclusion : exclusions_of(*mapping.target)) check_one(mapping, exclusion, given, coverage);
}

void ExcludedColumns::check_one(const TableMapping& mapping, Exclusion& exclusion,
                                const std::vector<std::string>& given, Coverage coverage) {
  const Target& target = *mapping.target;
  Sighting& sighting = exclusion.sightings[mapping.source.id];
  if (std::ranges::any_of(given, [&](const std::string& name) { return exclusion.names.contains(name); })) {
    sighting.seen = true;
    sighting.dropped = false;
    if (sighting.others.size() < kMaxOtherColumns) sighting.others.insert(given.begin(), given.end());
    return;
  }
  if (sighting.dropped) return;

  const bool in_target = has_column(target, exclusion.name);
  const bool seen_elsewhere =
      std::ranges::any_of(exclusion.sightings, [](const auto& each) { return each.second.seen; });
  // The user may have listed both an old name and a new one.
  const bool has_variant = std::ranges::any_of(given, [&](const std::string& name) {
    return !target.includes(name) && (is_part_of(exclusion.name, name) || is_part_of(name, exclusion.name));
  });
  const bool expected = !has_variant && (sighting.seen || (exclusion.for_one_table && !seen_elsewhere));
  const auto may_be_it = [&](const std::string& name, bool by_name_only) {
    if (!target.includes(name) || sighting.others.contains(name)) return false;
    const bool is_new = !has_column(target, name);
    if (in_target && !is_new) return false;
    if (is_misspelling(exclusion.name, name)) return sighting.seen || !seen_elsewhere;
    if (!expected || (coverage == Coverage::kPartial && !is_new)) return false;
    if (is_part_of(exclusion.name, name) || is_part_of(name, exclusion.name)) return true;
    return !by_name_only && coverage != Coverage::kSparse && (sighting.seen || sighting.others.empty());
  };
  auto suspect = std::ranges::find_if(given, [&](const std::string& name) { return may_be_it(name, true); });
  const bool alike = suspect != given.end();
  if (!alike) suspect = std::ranges::find_if(given, [&](const std::string& name) { return may_be_it(name, false); });
  if (suspect == given.end()) {
    // The target's own column is excluded, since the source has none of that name. So its next new column is no rename.
    if (in_target && !sighting.seen && coverage == Coverage::kComplete && sighting.others.empty())
      sighting.others.insert(given.begin(), given.end());
    // A whole row with no new column shows that the column is gone, and has not been renamed.
    sighting.dropped = sighting.seen && coverage == Coverage::kComplete && !mapping.traits.omits_nulls;
    return;
  }
  throw Error(
      ErrorKind::kConfig,
      fmt::format("table {0}: exclude-columns names '{1}', but a row of {2} has no such column{3}. Correct the "
                  "name. If the source has renamed it, add 'renamed-columns: {{{1}: NEW_NAME}}'; if it is gone, "
                  "remove it; if only some rows have it, list the columns to load in include-columns",
                  printable(target.name.text()), printable(exclusion.name), printable(mapping.source.id),
                  alike || sighting.seen ? fmt::format(", and '{}' may be the one", printable(*suspect)) : ""));
}

void ExcludedColumns::check_entries(const TableMapping& mapping, std::span<const SourceColumn> columns) const {
  const Target& target = *mapping.target;
  const bool any_case = mapping.subtask.writer.ignores_name_case();
  const std::vector<TableName> targets = mapping.subtask.job.router().targets(
      TableName{mapping.source.database, mapping.source.name}, mapping.source.catalog);
  for (const TableSettings& entry : settings_.sink.tables) {
    const auto kept_out = std::ranges::find_if(columns, [&](const SourceColumn& column) {
      return target.includes(column.name) && !config::takes_column(entry, column.name);
    });
    if (kept_out == columns.end()) continue;
    const auto is_named = [&](const TableName& name) { return config::names_table(entry.name, name.text(), any_case); };
    if (is_named(target.name) || std::ranges::any_of(targets, is_named)) continue;
    const bool names_source = config::names_table(entry.name, mapping.source.id);
    const bool misspelt = !names_source && config::is_plain_name(entry.name) &&
                          is_misspelling(entry.name, target.name.text()) &&
                          !mapping.subtask.writer.find_table(config::split_table_id(entry.name));
    if (!names_source && !misspelt) continue;
    throw Error(
        ErrorKind::kConfig,
        fmt::format("table {0} would get column '{1}', because the `tables` entry that keeps it out names {2}, {3}. "
                    "Write 'name: {0}' there; or, to load the column, give {0} an entry with include-columns",
                    printable(target.name.text()), printable(kept_out->name), printable(entry.name),
                    names_source ? "which is its source table" : "which does not exist"));
  }
}

}  // namespace starsink::pipeline
