#include "pipeline/schema/missing_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/exact_number.h"
#include "base/stable_hash.h"
#include "base/text.h"
#include "pipeline/schema/dating.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/removal.h"
#include "pipeline/schema/renaming.h"
#include "pipeline/schema/statement_stop.h"
#include "pipeline/state/row_identity.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {

MissingColumns::MissingColumns(const TableMapping& mapping, const SchemaDrift& drift, const Change& change)
    : TableEditor(mapping), drift_(drift), change_(change) {
  for (const SchemaDrift::Missing& missing : drift.missing) names_.push_back(lineage_.present_name(missing.name));
}

std::vector<std::string> MissingColumns::settle() {
  std::vector<std::string> dropped;
  if (drift_.is_first) compare_with_target(dropped);
  for (size_t i = 0; i < names_.size(); ++i) {
    const SchemaDrift::Missing& missing = drift_.missing[i];
    const std::string& name = names_[i];
    if (find(name) == nullptr || !target_.includes(name)) continue;
    if (predates(change_.moment, origin_of(mapping_)) && missing.successors.empty()) continue;
    if (missing.moved) settle_moved(name);
    if (row_has(name) || rename_if_listed(missing.name, name)) continue;
    if (missing.gone && !missing.successors.empty() && must_ask(name)) {
      ask(name, missing.successors.front(), true);
    } else if (missing.gone) {
      dropped.push_back(missing.name);
    } else if (const SourceColumn* successor = likely_successor(*find(name)); successor != nullptr && must_ask(name)) {
      ask(name, successor->name, false);
    }
  }
  return dropped;
}

void MissingColumns::settle_moved(const std::string& name) {
  if (behavior_ != Behavior::kFollow || !allows(ChangeType::kDropColumn) || has_other_sources() || find(name)->key)
    return;
  if (Removal(mapping_).is_listed_as_dropped(name)) {
    // The row adds it again.
    Removal(mapping_).drop_column(
        {.stamp = stable_hash(name, hash_of_change(change_)), .dropped = name, .from_rows = true});
  } else if (may_hold_values(name)) {
    refuse(fmt::format("has column '{}' in another place, so it is not the one whose values the target holds",
                       printable(name)),
           "If it was dropped and added again, list it in the table's dropped-columns. If columns have swapped names, "
           "load the table from a new snapshot" +
               how_to_keep_values(mapping_));
  }
}

void MissingColumns::compare_with_target(std::vector<std::string>& dropped) {
  const auto is_new = [&](const SourceColumn& column) {
    const std::string name = mapping_.resolve(column).name;
    return target_.includes(name) && find(name) == nullptr;
  };
  const bool has_new = std::ranges::any_of(change_.after.shape->columns, is_new);
  if (!has_new && !change_.all_columns) return;
  std::set<std::string> present;
  for (const SourceColumn& column : change_.after.shape->columns)
    present.insert(to_lower(mapping_.resolve(column).name));
  for (const Column& column : std::vector(target_.schema().columns)) {
    const ColumnStep* last = lineage_.last_step_of(column.name);
    const bool may_be_sources = target_.includes(column.name) && !column.generated && !column.auto_increment &&
                                (last == nullptr || !last->kept);
    if (!may_be_sources || present.contains(to_lower(column.name))) continue;
    // No row that is read again lacks a column which the source had when the table was created. An older one may.
    const bool gone = change_.all_columns && behavior_ == Behavior::kFollow && last == nullptr && !column.key &&
                      is_as_declared(origin_of(mapping_), column) && !predates(change_.moment, origin_of(mapping_)) &&
                      !why_not_own(mapping_);
    if (has_new && rename_if_listed(column.name, column.name)) continue;
    const SourceColumn* successor = has_new && !has_other_sources() ? likely_successor(column) : nullptr;
    if (gone && has_new && successor == nullptr)
      successor = &*std::ranges::find_if(change_.after.shape->columns, is_new);
    if (successor != nullptr && must_ask(column.name) && holds_values(column.name)) {
      ask(column.name, successor->name, gone);
    } else if (gone || (successor != nullptr && Removal(mapping_).is_listed_as_dropped(column.name))) {
      dropped.push_back(column.name);
    }
  }
}

bool MissingColumns::rename_if_listed(const std::string& source_name, const std::string& name) {
  const auto listed = target_.settings.renamed_columns.find(to_lower(source_name));
  if (listed == target_.settings.renamed_columns.end() || !row_has(listed->second)) return false;
  Renaming(mapping_).rename(
      {.stamp = stable_hash(name, hash_of_change(change_)), .renames = {{name, listed->second}}, .from_rows = true});
  return true;
}

const SourceColumn* MissingColumns::likely_successor(const Column& lacked) {
  if (!mapping_.infers() || (!mapping_.traits.from_database && target_.sink_settings.partial_update.value_or(false)))
    return nullptr;
  const std::vector<SourceColumn>& columns = change_.after.shape->columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    const SourceColumn column = mapping_.resolve(columns[i]);
    // A column that the lineage knows is one of old rows that are read again.
    if (!target_.includes(column.name) || find(column.name) != nullptr || lineage_.last_step_of(column.name) != nullptr)
      continue;
    if (has_type_of(lacked, column, change_.after.values[i]) && may_replace(i, lacked)) return &columns[i];
  }
  return nullptr;
}

bool MissingColumns::may_replace(size_t source, const Column& lacked) {
  const SourceColumn& column = change_.after.shape->columns[source];
  if (change_.absent_unchanged) {
    if (mapping_.traits.omits_only_large_values) return takes_place_of(column, lacked);
    return mapping_.traits.from_database && (is_whole_update() || had_another_value(source));
  }
  if (mapping_.traits.omits_nulls) return false;
  if (column.type.kind == SourceKind::kCsvText)
    return origin_of(mapping_).created || (!lacked.default_value && takes_place_of(column, lacked));
  if (mapping_.traits.from_database) return !change_.may_omit_nulls || is_not_just_null(source, lacked);
  // The keys of JSON rows may vary within an input, and any request or Kafka record may be the first of its kind.
  const bool is_new_input = mapping_.traits.repeats
                                ? mapping_.traits.ordered && !target_.last_partition && !job_.created(target_.name)
                                : target_.last_partition != mapping_.partition;
  return is_new_input && replaces_for_good(source, lacked) && has_stored_value_of(source, lacked);
}

bool MissingColumns::replaces_for_good(size_t source, const Column& lacked) {
  const Image& row = change_.after;
  return row.values.size() >= target_.schema().columns.size() &&
         !mapping_.samples().outlasts(target_.name, lacked.name, row.shape->columns[source].name) &&
         holds_values(lacked.name);
}

bool MissingColumns::is_not_just_null(size_t source, const Column& lacked) {
  if (!replaces_for_good(source, lacked)) return false;
  const size_t index = target_.schema().find(lacked.name).value();
  return std::ranges::any_of(change_.after.values, is_blank) || !holds_row({{index, "null"}}) ||
         has_stored_value_of(source, lacked);
}

bool MissingColumns::has_stored_value_of(size_t source, const Column& lacked) {
  const Image& row = change_.after;
  Cells stored = key_of(row);
  const auto value = stored_form(row.shape->columns[source].type, row.values[source], lacked);
  if (stored.empty() || !value || !is_comparable(lacked)) return false;
  stored[target_.schema().find(lacked.name).value()] = *value;
  return holds_row(stored);
}

bool MissingColumns::had_another_value(size_t source) const {
  if (!change_.before) return false;
  const std::vector<SourceColumn>& columns = change_.before.shape->columns;
  const auto old = std::ranges::find(columns, change_.after.shape->columns[source].name, &SourceColumn::name);
  if (old == columns.end()) return false;
  const Value value = change_.before.values[static_cast<size_t>(old - columns.begin())];
  return !is_blank(value) && value.view() != change_.after.values[source].view();
}

bool MissingColumns::has_type_of(const Column& lacked, const SourceColumn& column, Value value) const {
  if (column.type.declared()) return values::target_type(column.type, lacked.key).kind == lacked.type.kind;
  if (column.type.kind == SourceKind::kCsvText) {
    // A number that needs a wider column than the stored ones is still a number.
    return stored_form(column.type, value, lacked) ||
           (is_numeric(lacked.type.kind) && stored_form(column.type, value, {lacked.name, {TypeKind::kDouble}}));
  }
  // A value alone says too little about a column that may be a user's own.
  if (drift_.is_first && !origin_of(mapping_).created) return false;
  return is_blank(value) || is_json_number(value.view()) == is_numeric(lacked.type.kind);
}

bool MissingColumns::is_whole_update() const {
  const std::vector<Column>& columns = target_.schema().columns;
  const auto repeats_value = [&](const Column& column) { return !column.key && row_has(column.name); };
  return change_.after.values.size() >= columns.size() && std::ranges::any_of(columns, repeats_value);
}

/// PostgreSQL leaves a renamed column where it was, and puts a new one last.
bool MissingColumns::takes_place_of(const SourceColumn& column, const Column& lacked) const {
  const TableSchema& schema = target_.schema();
  const size_t lacked_index = schema.find(lacked.name).value();
  for (const SourceColumn& other : change_.after.shape->columns) {
    if (&other == &column) break;
    if (target_.find_column(mapping_.resolve(other).name) > lacked_index && !lacked.key) return false;
  }
  return true;
}

bool MissingColumns::row_has(std::string_view name) const {
  return std::ranges::any_of(change_.after.shape->columns, [&](const SourceColumn& column) {
    return equals_ignoring_case(mapping_.resolve(column).name, name);
  });
}

bool MissingColumns::must_ask(const std::string& name) const {
  return mirrors_source() && !keeps_columns() && allows(ChangeType::kRenameColumn) && allows(ChangeType::kAddColumn) &&
         !Removal(mapping_).is_listed_as_dropped(name);
}

void MissingColumns::ask(const std::string& name, const std::string& successor, bool gone) {
  if (predates(change_.moment, origin_of(mapping_))) {
    return refuse(fmt::format("had column '{}' and lacked '{}' before the target was created, and the stream does not "
                              "say whether that is a rename",
                              printable(successor), printable(name)),
                  fmt::format("Under `tables`, give the target `renamed-columns: {{{0}: {1}}}` if it is; if not, add "
                              "'{0}' yourself",
                              printable(successor), printable(name)));
  }
  refuse(
      fmt::format("has a new column '{}' where a row lacks '{}', and the stream does not say whether that is a rename",
                  printable(successor), printable(name)),
      fmt::format("Under `tables`, give the target `renamed-columns: {{{0}: {1}}}` if it is, or `dropped-columns: "
                  "[{0}]` if that column was dropped{2}",
                  printable(name), printable(successor), gone ? "" : "; if neither, add the new column yourself"));
  make_nullable(name);
}

}  // namespace starsink::pipeline
