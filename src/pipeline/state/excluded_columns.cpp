#include "pipeline/state/excluded_columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "pipeline/state/alike_names.h"
#include "pipeline/state/bad_names.h"
#include "pipeline/state/missed_entries.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxOtherColumns = 10'000;

bool keeps_any_out(const TableSettings& settings) {
  return !settings.exclude_columns.empty() || !settings.include_columns.empty();
}

bool has_column(const Target& target, std::string_view name) { return target.table && target.find_column(name); }

bool hides(const Target& target, const std::string& excluded) {
  return std::ranges::count(target.record.origin.hidden, to_lower(excluded), &NamePairs::value_type::first) > 0;
}

}  // namespace

Coverage coverage_of(const Change& change, const ChangeTraits& traits) {
  const auto& columns = change.shape().columns;
  const bool has_header = !columns.empty() && columns.front().type.kind == SourceKind::kCsvText;
  if (change.op == Op::kDelete || !(traits.from_database || has_header)) return Coverage::kSparse;
  if (change.absent_unchanged) return Coverage::kPartial;
  return traits.omits_nulls || change.may_omit_nulls ? Coverage::kWithoutNulls : Coverage::kComplete;
}

ExcludedColumns::ExcludedColumns(const config::Settings& settings)
    : settings_(settings), any_(std::ranges::any_of(settings.sink.tables, keeps_any_out)) {}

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
  for (Exclusion& exclusion : exclusions_of(target)) {
    for (const auto& [excluded, name] : target.record.origin.hidden) {
      if (equals_ignoring_case(excluded, exclusion.name)) exclusion.names.insert(name);
    }
    for (const std::string& name : exclusion.names) {
      if (!target.includes(name)) continue;
      target.sink_settings.exclude_columns.push_back(name);
      ++target.generation;
    }
  }
}

void ExcludedColumns::update(const Target& target, TableOrigin& origin) {
  if (target.sink_settings.exclude_columns.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const Exclusion& exclusion : exclusions_of(target)) {
    const std::string excluded = to_lower(exclusion.name);
    const auto has_it = [](const auto& each) { return each.second.seen && !each.second.dropped; };
    const auto dropped_it = [](const auto& each) { return each.second.dropped; };
    if (std::ranges::any_of(exclusion.sightings, has_it)) {
      origin.hidden.emplace(excluded, excluded);
    } else if (origin.sources.size() <= 1 && std::ranges::any_of(exclusion.sightings, dropped_it)) {
      origin.hidden.erase({excluded, excluded});
    }
  }
}

void ExcludedColumns::store_sightings(const TableMapping& mapping) {
  Target& target = *mapping.target;
  if (!target.table) return;
  TableOrigin origin = target.record.origin;
  update(target, origin);
  if (origin == target.record.origin) return;
  mapping.subtask.update_record(target, mapping.traits, [&](TableRecord& record) { update(target, record.origin); });
}

void ExcludedColumns::follow(const TableMapping& mapping, const Ddl& ddl) {
  if (!any_) return;
  Target& target = *mapping.target;
  if (keeps_any_out(target.sink_settings)) included_.follow(mapping, ddl);
  if (!target.sink_settings.include_columns.empty()) return;
  if (ddl.kind == Ddl::Kind::kCreateTable && !ddl.columns.empty())
    return check(mapping, ddl.columns, Coverage::kComplete);

  NamePairs new_names;
  std::unique_lock lock(mutex_);
  for (Exclusion& exclusion : exclusions_of(target)) {
    Sighting& sighting = exclusion.sightings[mapping.source.id];
    if (ddl.kind == Ddl::Kind::kDropColumn && exclusion.names.contains(to_lower(ddl.name))) sighting.dropped = true;
    if (ddl.kind == Ddl::Kind::kAddColumn) exclusion.cleared.insert(to_lower(ddl.columns.at(0).name));
    for (const RenameColumn& rename : ddl.renames) {
      if (!exclusion.names.contains(to_lower(rename.from))) {
        exclusion.cleared.insert(to_lower(rename.to));
      } else if (!exclusion.names.contains(to_lower(rename.to))) {
        new_names.emplace(to_lower(exclusion.name), to_lower(rename.to));
      }
    }
  }
  lock.unlock();
  store_sightings(mapping);
  if (new_names.empty()) return;
  const auto add_names = [&](TableRecord& record) { record.origin.hidden.insert(new_names.begin(), new_names.end()); };
  if (target.table && mapping.subtask.update_record(target, mapping.traits, add_names)) return extend(target);
  throw Error(ErrorKind::kConfig,
              fmt::format("table {0}: the source renames the excluded column '{1}' to '{2}', and starsink cannot note "
                          "that in the target's comment. Give the table 'renamed-columns: {{{1}: {2}}}' under `tables`",
                          printable(target.name.text()), printable(new_names.begin()->first),
                          printable(new_names.begin()->second)));
}

void ExcludedColumns::check(const TableMapping& mapping, std::span<const SourceColumn> columns, Coverage coverage) {
  if (!any_ || mapping.traits.from_dead_letters) return;
  const bool whole = coverage == Coverage::kComplete;
  if (!mapping.target->sink_settings.include_columns.empty()) return included_.check(mapping, columns, whole);
  check_missed_entries(mapping, columns, whole);
  std::vector<std::string> given;
  for (const SourceColumn& column : columns) given.push_back(to_lower(column.name));
  std::unique_lock lock(mutex_);
  for (Exclusion& exclusion : exclusions_of(*mapping.target)) {
    check_one(mapping, exclusion, given, coverage);
    if (exclusion.cleared.size() < kMaxOtherColumns) exclusion.cleared.insert(given.begin(), given.end());
  }
  lock.unlock();
  if (keeps_any_out(mapping.target->sink_settings)) included_.check(mapping, columns, whole);
  store_sightings(mapping);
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
  const auto names_it = [&](const std::string& name) { return exclusion.names.contains(to_lower(name)); };
  if (sighting.dropped || std::ranges::any_of(target.settings.dropped_columns, names_it)) return;

  const bool in_target = has_column(target, exclusion.name);
  const bool seen_elsewhere =
      std::ranges::any_of(exclusion.sightings, [](const auto& each) { return each.second.seen; });
  // The user may have listed both an old name and a new one.
  const bool has_variant = std::ranges::any_of(
      given, [&](const std::string& name) { return !target.includes(name) && is_variant(exclusion.name, name); });
  const bool expected = !has_variant && (sighting.seen || (exclusion.for_one_table && !seen_elsewhere));
  // A name that StarRocks may refuse is listed for that reason, and the rows from before it was added lack it.
  const bool is_bad_name = column_name_problem(target.name, exclusion.name) || has_operator(exclusion.name);
  const auto may_be_it = [&](const std::string& name, bool by_name_only) {
    if (!target.includes(name) || sighting.others.contains(name)) return false;
    const bool is_new = !has_column(target, name);
    if (in_target && !is_new) return false;
    if (is_misspelling(exclusion.name, name)) return sighting.seen || !seen_elsewhere;
    if (!expected || (coverage == Coverage::kPartial && !is_new)) return false;
    if (is_variant(exclusion.name, name)) return true;
    return !by_name_only && coverage != Coverage::kSparse &&
           (sighting.seen || (sighting.others.empty() && !is_bad_name));
  };
  auto suspect = std::ranges::find_if(given, [&](const std::string& name) { return may_be_it(name, true); });
  const bool alike = suspect != given.end();
  if (!alike) suspect = std::ranges::find_if(given, [&](const std::string& name) { return may_be_it(name, false); });
  // A table that starsink did not create has no record of what earlier runs have seen.
  const bool may_have_had_it = seen_elsewhere || hides(target, exclusion.name) ||
                               (exclusion.for_one_table && target.table && !target.record.origin.created && !in_target);
  if (suspect == given.end() && may_have_had_it && !has_variant) {
    suspect = std::ranges::find_if(given, [&](const std::string& name) {
      const auto outlasts_it = [&](const std::string& own) {
        return mapping.samples().outlasts(target.name, own, name);
      };
      return target.includes(name) && !has_column(target, name) && !exclusion.cleared.contains(name) &&
             (coverage != Coverage::kSparse || std::ranges::none_of(exclusion.names, outlasts_it));
    });
  }
  if (suspect == given.end()) {
    const bool lacks_nothing = coverage == Coverage::kComplete || coverage == Coverage::kWithoutNulls;
    // The target's own column is excluded, since the source has none of that name. So its next new column is no rename.
    if (in_target && !sighting.seen && lacks_nothing && sighting.others.empty())
      sighting.others.insert(given.begin(), given.end());
    // A whole row with no new column shows that the column is gone, and has not been renamed.
    sighting.dropped = (sighting.seen || hides(target, exclusion.name)) && coverage == Coverage::kComplete &&
                       mapping.traits.from_database;
    return;
  }
  throw Error(
      ErrorKind::kConfig,
      fmt::format("table {0}: exclude-columns names '{1}', but a row of {2} has no such column{3}. Correct the "
                  "name. If the source has renamed it, add 'renamed-columns: {{{1}: NEW_NAME}}'; if it is gone, "
                  "list it in dropped-columns; if only some rows have it, list the columns to load in include-columns",
                  printable(target.name.text()), printable(exclusion.name), printable(mapping.source.id),
                  alike || may_have_had_it ? fmt::format(", and '{}' may be the one", printable(*suspect)) : ""));
}

}  // namespace starsink::pipeline
