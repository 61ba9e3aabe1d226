#include "pipeline/state/included_columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {
namespace {

using SourceColumns = std::span<const SourceColumn>;

/// The record is a part of the table's comment, which must stay small.
constexpr size_t kMaxVacancies = 128;

const SourceColumn* column_named(SourceColumns columns, std::string_view name) {
  const auto found =
      std::ranges::find_if(columns, [&](const SourceColumn& each) { return equals_ignoring_case(each.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

/// Whether `listed`, one of the columns `now`, shows signs of being `gone`, one of those `before`: it is new, or it has
/// got that column's type or place.
bool takes_place_of(const SourceColumn& listed, SourceColumns now, const SourceColumn& gone, SourceColumns before) {
  const SourceColumn* was = column_named(before, listed.name);
  if (was == nullptr || (listed.type != was->type && listed.type == gone.type)) return true;
  const auto [first, last] = std::minmax({was, &gone});
  return std::any_of(first + 1, last, [&](const SourceColumn& between) {
    const SourceColumn* still = column_named(now, between.name);
    return still != nullptr && (still < &listed) == (was < &gone);
  });
}

/// Adds what a whole row shows, after one with the columns `before`.
void note_vacancies(const Target& target, SourceColumns now, SourceColumns before, NamePairs& vacancies) {
  std::erase_if(vacancies, [&](const auto& pair) {
    return column_named(now, pair.first) == nullptr && column_named(now, pair.second) == nullptr;
  });
  for (const SourceColumn& gone : before) {
    if (target.includes(gone.name) || column_named(now, gone.name) != nullptr) continue;
    for (const SourceColumn& column : now) {
      if (target.includes(column.name) && vacancies.size() < kMaxVacancies && takes_place_of(column, now, gone, before))
        vacancies.emplace(to_lower(column.name), to_lower(gone.name));
    }
  }
  const auto note_if_lost = [&](const std::string& name) {
    if (!target.includes(name) || column_named(now, name) != nullptr) return;
    for (const SourceColumn& other : now) {
      if (!target.includes(other.name) && vacancies.size() < kMaxVacancies)
        vacancies.emplace(to_lower(name), to_lower(other.name));
    }
  };
  for (const SourceColumn& column : before) note_if_lost(column.name);
  if (!before.empty() || !target.table) return;
  for (const Column& column : target.schema().columns) note_if_lost(column.name);
}

void store_vacancies(const TableMapping& mapping, const NamePairs& vacancies) {
  Target& target = *mapping.target;
  if (!target.table || vacancies == target.record.origin.vacancies) return;
  mapping.subtask.update_record(target, mapping.traits,
                                [&](TableRecord& record) { record.origin.vacancies = vacancies; });
}

void check_stated_rename(const TableMapping& mapping, const RenameColumn& rename) {
  using enum config::SchemaChangeBehavior;
  const Target& target = *mapping.target;
  if (target.sink_settings.include_columns.empty() || target.includes(rename.from) == target.includes(rename.to))
    return;
  const auto behavior = mapping.policy().schema_change_behavior;
  if (target.includes(rename.from) && (behavior == kLenient || behavior == kIgnore)) return;
  const std::string from = printable(rename.from);
  const std::string to = printable(rename.to);
  throw Error(ErrorKind::kConfig,
              fmt::format("table {}: the source renames column '{}' to '{}', and include-columns lets only one of the "
                          "names through. Add '{}' there, to load the column; or remove '{}', to keep it out",
                          printable(target.name.text()), from, to, target.includes(rename.to) ? from : to,
                          target.includes(rename.to) ? to : from));
}

}  // namespace

std::vector<SourceColumn> IncludedColumns::replace_last(const TableMapping& mapping, SourceColumns columns) {
  const std::lock_guard lock(mutex_);
  return std::exchange(last_[{mapping.target->name.text(), mapping.source.full_id()}],
                       std::vector(columns.begin(), columns.end()));
}

void IncludedColumns::follow(const TableMapping& mapping, const Ddl& ddl) {
  for (const RenameColumn& rename : ddl.renames) check_stated_rename(mapping, rename);
  replace_last(mapping, {});
  NamePairs vacancies = mapping.target->record.origin.vacancies;
  std::erase_if(vacancies, [&](const auto& pair) {
    const auto fills = [&](const RenameColumn& rename) { return equals_ignoring_case(rename.to, pair.first); };
    return column_named(ddl.columns, pair.first) != nullptr || std::ranges::any_of(ddl.renames, fills);
  });
  store_vacancies(mapping, vacancies);
}

void IncludedColumns::check(const TableMapping& mapping, SourceColumns columns, bool whole) {
  // The names of other rows are their producer's choice, and have no history.
  if (!mapping.traits.from_database) return;
  const Target& target = *mapping.target;
  NamePairs vacancies = target.record.origin.vacancies;
  if (whole) note_vacancies(target, columns, replace_last(mapping, columns), vacancies);
  std::erase_if(vacancies, [&](const auto& pair) {
    const auto names_it = [&](const std::string& name) { return equals_ignoring_case(name, pair.second); };
    return !target.includes(pair.first) || target.includes(pair.second) ||
           std::ranges::any_of(target.settings.dropped_columns, names_it) ||
           (column_named(columns, pair.first) != nullptr && column_named(columns, pair.second) != nullptr);
  });
  store_vacancies(mapping, vacancies);
  for (const auto& [listed, other] : vacancies) {
    if (column_named(columns, listed) == nullptr) continue;
    throw Error(
        ErrorKind::kConfig,
        fmt::format("table {0}: column '{1}' of {2} may be the former '{3}', which is not to be loaded. If it is, have "
                    "include-columns or exclude-columns keep '{1}' out too, or let both through. If the source has "
                    "dropped '{3}', list that in the table's dropped-columns",
                    printable(target.name.text()), printable(listed), printable(mapping.source.id), printable(other)));
  }
}

}  // namespace starsink::pipeline
