#include "pipeline/schema/evolution.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/stable_hash.h"
#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/schema/backfill.h"
#include "pipeline/schema/backfill_check.h"
#include "pipeline/schema/conversions.h"
#include "pipeline/schema/dating.h"
#include "pipeline/schema/inference.h"
#include "pipeline/schema/missing_columns.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/removal.h"
#include "pipeline/schema/renaming.h"
#include "pipeline/schema/stale_values.h"
#include "pipeline/schema/statement_stop.h"
#include "pipeline/values/growth.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

/// Whether the types differ in size alone. If they differ in more, a user must have chosen the target's type.
bool same_family(const ColumnType& a, const ColumnType& b) {
  if (a.array_depth != b.array_depth) return false;
  return a.kind == b.kind || (is_integer(a.kind) && is_integer(b.kind)) ||
         (is_character(a.kind) && is_character(b.kind)) || (a.kind == TypeKind::kFloat && b.kind == TypeKind::kDouble);
}

/// Whether a column of whole numbers would need another type for the source's fractions.
bool gains_fractions(const ColumnType& current, const ColumnType& needed) {
  return is_integer(current.kind) && (needed.kind == TypeKind::kDecimal || is_floating(needed.kind));
}

/// Whether a column of the same family would round values of the needed type, and not refuse them.
bool would_round(const ColumnType& current, const ColumnType& needed) {
  return needed.kind == TypeKind::kDouble || (needed.kind == TypeKind::kDecimal && needed.scale > current.scale);
}

[[noreturn]] void throw_unknown_column(const TableSchema& schema, const std::string& name) {
  std::vector<std::string> names;
  for (const Column& column : schema.columns) names.push_back(column.name);
  const std::string near = nearest(name, names);
  throw Error(ErrorKind::kBadData,
              fmt::format("no column '{}'{} Add it, name it in `exclude-columns`, or have new columns added by setting "
                          "pipeline.schema.change.behavior to evolve",
                          printable(name), near.empty() ? "." : fmt::format("; did you mean '{}'?", printable(near))));
}

}  // namespace

void Evolution::follow(const Ddl& ddl, const std::optional<SourceType>& was) {
  Renaming(mapping_).finish_earlier();
  switch (ddl.kind) {
    case Ddl::Kind::kCreateTable:
      return Removal(mapping_).create_table(ddl.stamp);
    case Ddl::Kind::kAddColumn:
      return follow_addition(ddl.columns.at(0), {.stamp = ddl.stamp, .added = ddl.columns.at(0).name});
    case Ddl::Kind::kModifyColumn: {
      lineage_.date_statement(ddl.columns.at(0).name);
      const SourceColumn column = mapping_.resolve(ddl.columns.at(0));
      if (!was || !was->declared()) check_still_binary(column);
      StaleValues(mapping_).check_statement(column, was, ddl.stamp);
      return retype(column);
    }
    case Ddl::Kind::kRenameColumn:
      return Renaming(mapping_).rename({.stamp = ddl.stamp, .renames = ddl.renames});
    case Ddl::Kind::kDropColumn:
      return Removal(mapping_).drop_column({.stamp = ddl.stamp, .dropped = ddl.name});
    case Ddl::Kind::kDropTable:
    case Ddl::Kind::kDropDatabase:
      return Removal(mapping_).drop_table();
    case Ddl::Kind::kSetKey:
      if (!keeps_rows_apart(ddl.key)) refuse_step(mapping_, ddl);
      return;
    case Ddl::Kind::kRemoveRows:
    case Ddl::Kind::kReplaceRows:
      return Removal(mapping_).move_rows(ddl);
    case Ddl::Kind::kMirrorRows:
      return;
    case Ddl::Kind::kRenameTable:
    case Ddl::Kind::kUnsupported:
      return refuse_step(mapping_, ddl);
  }
}

void Evolution::follow(const SchemaDrift& drift, const Change& change, uint64_t place) {
  look_for_new_columns(*change.after.shape);
  if (drift.is_first) StaleValues(mapping_).check_earlier_conversions();
  MissingColumns missing(mapping_, drift, change);
  Dating(mapping_).date(change, place);
  const std::vector<std::string> dropped = missing.settle();
  const auto stamp_for = [&](const std::string& name) { return stable_hash(name, hash_of_change(change)); };

  // Other streams may fill an old image with stand-ins, or leave values out of it.
  const Image old_row = mapping_.traits.omits_only_large_values ? change.before : Image{};

  const std::vector<SourceColumn>& columns = change.after.shape->columns;
  const auto checked = [&](size_t index) {
    SourceColumn column = checked_against_old_row(columns[index], old_row);
    if (!column.backfill.json.empty() && mirrors_source() && BackfillCheck(mapping_).may_keep_null(change, index))
      column.backfill = {.unknown = true};
    return column;
  };

  // New columns are added before any is dropped, so that a table is never left with only its key.
  std::vector<SourceColumn> added = drift.added;
  for (const SourceColumn& column : columns) {
    if (drift.is_first && StaleValues(mapping_).is_readded(column.name, place)) added.push_back(column);
  }
  for (const SourceColumn& column : added) {
    // A column without a type may only have been NULL until now, and one with a new name is not new.
    const ColumnStep* last = lineage_.last_step_of(column.name);
    if (!column.type.declared() || (last != nullptr && !last->renames.empty())) continue;
    const auto index = static_cast<size_t>(std::ranges::find(columns, column) - columns.begin());
    follow_addition(checked(index), {.stamp = stamp_for(column.name), .added = column.name, .from_rows = true},
                    change.after.values[index]);
  }
  for (size_t i = 0; drift.is_first && i < columns.size(); ++i) {
    const SourceColumn column = mapping_.resolve(columns[i]);
    if (const Column* current = find(column.name)) {
      if (predates(change.moment, origin_of(mapping_))) continue;
      if (const auto was = type_at_creation(*current, column.type))
        StaleValues(mapping_).check_conversion(column, *was, false);
    } else if (const SourceColumn corrected = checked(i); corrected != columns[i] && !has_other_sources()) {
      add(mapping_.resolve(corrected), change.after.values[i]);
    }
  }
  if (!dropped.empty()) add_new_columns(change.after);
  for (const SchemaDrift::Retyped& retyped : drift.retyped) follow_retyping(retyped);
  for (const std::string& name : dropped)
    Removal(mapping_).drop_column({.stamp = stamp_for(name),
                                   .dropped = name,
                                   .from_rows = true,
                                   .partition = std::string(mapping_.traits.repeats ? mapping_.partition : ""),
                                   .place = place});
}

void Evolution::follow_header(const Change& change) {
  look_for_new_columns(*change.after.shape);
  const SchemaDrift drift{.is_first = true};
  const std::vector<std::string> dropped = MissingColumns(mapping_, drift, change).settle();
  target_.last_partition = mapping_.partition;
  if (!dropped.empty()) add_new_columns(change.after);
  for (const std::string& name : dropped)
    Removal(mapping_).drop_column(
        {.stamp = stable_hash(name, hash_of_change(change)), .dropped = name, .from_rows = true});
}

std::optional<SourceType> Evolution::type_at_creation(const Column& current, const SourceType& now) const {
  if (!now.declared() || !is_as_declared(target_.record.origin, current) || has_other_sources()) return std::nullopt;
  if (std::ranges::count(target_.record.origin.retypings, to_lower(current.name), &Retyping::column) > 0)
    return std::nullopt;
  const ColumnType needed = values::target_type(now, current.key && target_.schema().keyed());
  return needed == current.type ? std::nullopt : type_behind(current.type, needed);
}

void Evolution::follow_addition(const SourceColumn& column, ColumnStep step, Value first) {
  if (!target_.includes(column.name)) return;
  const bool repeated = pass_if_repeated(step.stamp);
  if (!repeated && !step.from_rows) lineage_.date_addition();
  if (!repeated) Renaming(mapping_).catch_up();
  subtask_.refresh(target_);
  // `renamed-columns` would take a name that is used again for the old column's.
  SourceColumn resolved = mapping_.resolve(column);
  if (!step.from_rows && resolved.name != kGoneColumn) resolved.name = lineage_.present_name(column.name);

  if (!repeated && mirrors_source() && allows(ChangeType::kAddColumn) && target_.includes(resolved.name)) {
    if (find(resolved.name) == nullptr) demand_addable(resolved.name);
    Removal(mapping_).drop_stale_column(resolved.name);
    if (!step.from_rows) StaleValues(mapping_).check_addition(resolved);
    // A rerun must know the addition from a later one of the same name. Where the target has the column, this may be
    // an old statement itself, which must not be put after a rename.
    const ColumnStep* last = lineage_.last_step_of(column.name);
    const auto renames = [](const ColumnStep& earlier) { return !earlier.renames.empty(); };
    if (find(resolved.name) == nullptr ||
        (last == nullptr ? std::ranges::none_of(lineage_.steps(), renames) : last->kept))
      record(std::move(step));
  }
  add(resolved, first);
}

void Evolution::follow_retyping(const SchemaDrift::Retyped& retyped) {
  const SourceColumn column = mapping_.resolve(retyped.column);
  const Column* current = find(column.name);
  if (current == nullptr || target_.source_types.contains(to_lower(column.name))) return;
  const ColumnType was = values::target_type(retyped.was, current->key);
  const bool followed_source = same_family(current->type, was) || behavior_ == Behavior::kException;
  const bool needs_other_type = values::target_type(column.type, current->key) != was;
  if (!retyped.is_old_type) StaleValues(mapping_).check_conversion(column, retyped.was, false);
  if (followed_source && needs_other_type) retype(column);
}

void Evolution::check_still_binary(const SourceColumn& column) {
  const Column* current = find(column.name);
  if (current == nullptr || !values::holds_hex(*current) || column.type.kind == SourceKind::kBinary ||
      !target_.includes(column.name) || target_.source_types.contains(to_lower(column.name))) {
    return;
  }
  refuse(about_column("has converted the values of binary", column.name) + ", which the target holds as hex",
         "Drop the target, and load it again from a new snapshot. To go on with the stored values as they are, give "
         "the column the type text in the table's source-types");
}

void Evolution::look_for_new_columns(const Shape& shape) {
  const auto is_new = [&](const SourceColumn& column) {
    const std::string name = mapping_.resolve(column).name;
    return target_.includes(name) && find(name) == nullptr;
  };
  if (std::ranges::any_of(shape.columns, is_new)) {
    if (mapping_.traits.from_database) Renaming(mapping_).catch_up();
    subtask_.refresh(target_);
  }
}

std::vector<size_t> Evolution::add_new_columns(const Image& image) {
  look_for_new_columns(*image.shape);
  std::vector<size_t> pending;
  for (size_t i = 0; i < image.values.size(); ++i) {
    SourceColumn column = mapping_.resolve(image.shape->columns[i]);
    if (!target_.includes(column.name)) continue;
    if (const Column* current = find(column.name)) {
      if (column.type.declared()) widen_to_declared_type(*current, column);
    } else if (column.type.declared() || target_.chosen_type(column.name)) {
      if (has_other_sources()) column.backfill = {};  // The stored rows may be those of a source without the column.
      add(column, image.values[i]);
    } else if (!add_inferred(column, image.values[i])) {
      pending.push_back(i);
      continue;
    }
    if (find(column.name) == nullptr) subtask_.writer.withhold(*target_.table, column.name);
  }
  return pending;
}

bool Evolution::widen_for(const Image& image) {
  if (!allows(ChangeType::kAlterColumnType)) return false;
  bool widened = false;
  for (size_t i = 0; i < image.values.size(); ++i) {
    const SourceColumn column = mapping_.resolve(image.shape->columns[i]);
    const Column* current = find(column.name);
    if (current == nullptr || !target_.includes(column.name) || is_blank(image.values[i])) continue;
    if (target_.keeps_type(current->name)) continue;
    if (current->key && !column.type.declared() && !values::is_inferred(*current)) continue;
    // A JSON column becomes text only where no user chose it.
    const bool is_json = current->type.kind == TypeKind::kJson;
    std::optional<ColumnType> type;
    if (!is_json || target_.record.origin.created)
      type = values::grown_type(current->type, column.type, image.values[i], subtask_.encoding);
    const bool may_round = type ? is_json : !column.type.declared();
    if (!type) {
      type = column.type.declared() ? wider_declared_type(*current, column, image.values[i])
                                    : wider_inferred_type(mapping_, *current, column, image.values[i]);
    }
    if (!type || *type == current->type) continue;
    if (column.type.declared() && is_fixed(*current, *type))
      throw Error(ErrorKind::kBadData, "a value needs the source's wider type, and " + rebuild_for(*current, *type));
    widened |= apply(WidenColumn{.name = current->name, .type = *type, .may_round = may_round});
  }
  return widened;
}

std::optional<ColumnType> Evolution::wider_declared_type(const Column& current, const SourceColumn& column,
                                                         Value value) const {
  values::EncoderState state = subtask_.encoding;  // A copy, so that nothing is counted twice.
  // The source's type may have grown while starsink was stopped. A type without a declared size is no evidence of that.
  const ColumnType needed = values::target_type(column.type, current.key && target_.schema().keyed());
  const bool sized = column.type.length > 0;
  const bool outgrown = same_family(current.type, needed)
                            ? sized || has_other_sources()
                            : mapping_.traits.from_database && gains_fractions(current.type, needed);
  if (!outgrown || current.type.holds(needed) || values::grows_with_values(current.type, column.type))
    return std::nullopt;
  try {
    std::string buffer;
    const std::string_view encoded = values::Encoder(column.type, current, state).encode(value, buffer);
    if (values::holds_cell(current.type, encoded)) return std::nullopt;
  } catch (const Error&) {
    // The value does not fit, so the column must grow.
  }
  return current.type.widened_for(needed);
}

void Evolution::add(const SourceColumn& column, Value first) {
  if (!target_.includes(column.name) || find(column.name) != nullptr) return;
  if (!check_allowed(ChangeType::kAddColumn, about_column("has a new", column.name))) return;
  Column added = mapping_.declared_column(column, false, first);
  const auto problem = set_backfill(column, subtask_.encoding, added);
  if (problem && mirrors_source() && may_hold_values()) {
    refuse(
        fmt::format("{}, which the stored rows cannot be given: {}", about_column("has a new", column.name), *problem),
        "Add the column to the target yourself, with the DEFAULT that they should have, and as a VARCHAR if its own "
        "type takes no DEFAULT. If their values differ, have the source send them again");
  }
  if (!is_unchanged(first) && column.backfill == Backfill{}) {
    StaleValues(mapping_).check_not_in_doubt(column.name);
    StaleValues(mapping_).note_unfilled(column.name);
  }
  // A statement has no row, and leaves no doubt.
  if (add_column(std::move(added)) && !is_unchanged(first)) BackfillCheck(mapping_).watch(column.name);
}

bool Evolution::add_inferred(const SourceColumn& column, Value value) {
  if (!check_allowed(ChangeType::kAddColumn, about_column("has a new", column.name))) return true;
  if (!mapping_.infers()) throw_unknown_column(target_.schema(), column.name);
  // A row that is stored with NULL now would later take the DEFAULT that the older rows need.
  StaleValues(mapping_).check_not_in_doubt(column.name);
  if (is_blank(value)) return false;
  const Column inferred = infer_column(mapping_, column, value, ColumnRole::kValue);
  StaleValues(mapping_).note_unfilled(column.name);
  if (add_column(inferred)) {
    BackfillCheck(mapping_).watch(column.name);
    job_.log(LogLevel::kInfo, fmt::format("{}: inferred {} for the new column '{}'", printable(target_.name.text()),
                                          inferred.type.sql(), printable(column.name)));
  }
  return true;
}

void Evolution::widen_to_declared_type(const Column& current, const SourceColumn& column) {
  const ColumnType needed = values::target_type(column.type, current.key);
  if (current.key || current.type.holds(needed) || !allows(ChangeType::kAlterColumnType)) return;
  if (target_.keeps_type(current.name) || values::grows_with_values(current.type, column.type)) return;
  // In a user's table, a column grows only when a value does not fit. A FLOAT or DECIMAL would round that value
  // instead.
  const bool rounds = same_family(current.type, needed) &&
                      (needed.kind == TypeKind::kDouble ||
                       (needed.kind == TypeKind::kDecimal && column.type.scale > current.type.scale));
  if (!rounds && !job_.created(target_.name)) return;
  const auto type = current.type.widened_for(needed);
  if (type && *type != current.type) apply(WidenColumn{current.name, *type});
}

void Evolution::retype(const SourceColumn& column) {
  const Column* current = find(column.name);
  if (current == nullptr || !target_.includes(column.name) || !column.type.declared()) return;
  const ColumnType needed = values::target_type(column.type, current->key);
  if (!check_allowed(ChangeType::kAlterColumnType, about_column("changed the type of", column.name))) return;
  if (target_.keeps_type(current->name) || values::grows_with_values(current->type, column.type)) return;
  const auto type = current->type.widened_for(needed);
  if (type && *type != current->type && is_fixed(*current, *type)) {
    // A column that differs only in size stores each value exactly or refuses it, so it serves until one is too large.
    if (same_family(current->type, needed) && !would_round(current->type, needed)) return;
    if (behavior_ == Behavior::kTryEvolve) return warn("try_evolve skips a change: " + rebuild_for(*current, *type));
    if (skips(mapping_, about_column("the source has changed the type of", column.name))) return;
    throw Error(ErrorKind::kConfig, fmt::format("{}: {}{}", printable(target_.name.text()),
                                                rebuild_for(*current, *type), how_to_skip(mapping_)));
  }
  if (!type && is_floating(needed.kind) && current->type.converts_to({TypeKind::kDouble})) {
    apply(WidenColumn{.name = current->name, .type = {TypeKind::kDouble}, .may_round = true});  // As the source has.
  } else if (!type) {
    warn(fmt::format("StarRocks cannot change column '{}' from {} to {}; values that do not fit will be bad rows",
                     printable(current->name), current->type.sql(), needed.sql()));
  } else if (*type != current->type) {
    apply(WidenColumn{current->name, *type});
  }
}

bool Evolution::is_fixed(const Column& column, const ColumnType& wider) const {
  if (column.hashed || (column.key && target_.schema().keyed())) return true;
  // The server would leave the rows in the order of the old type, where its index misses them.
  return column.key && !same_family(column.type, wider) && !is_temporal(wider.kind);
}

std::string Evolution::rebuild_for(const Column& column, const ColumnType& wider) const {
  return fmt::format(
      "StarRocks cannot change {0} column '{1}' from {2} to {3}. To keep the rows, create {4}_new as SHOW CREATE TABLE "
      "shows {4}, but with that type, fill it with INSERT INTO ... SELECT, run ALTER TABLE {4} SWAP WITH {5}_new, and "
      "start again. Or give the column that type in the table's column-types, drop the table, and load all rows again",
      column.key ? "key" : "hash", printable(column.name), column.type.sql(), wider.sql(),
      printable(target_.name.text()), printable(target_.name.table));
}

bool Evolution::keeps_rows_apart(const std::vector<std::string>& key) const {
  const std::vector<std::string>& stated = target_.settings.source_key;
  return std::ranges::all_of(key, [&](const std::string& name) {
    const auto is_it = [&](const std::string& other) { return equals_ignoring_case(name, other); };
    const Column* current = find(mapping_.resolve({.name = name}).name);
    return std::ranges::any_of(stated, is_it) || (current != nullptr && current->key && target_.schema().keyed());
  });
}

}  // namespace starsink::pipeline
