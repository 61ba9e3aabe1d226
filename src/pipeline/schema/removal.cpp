#include "pipeline/schema/removal.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/stale_values.h"
#include "pipeline/schema/statement_stop.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {

bool may_empty(const TableMapping& mapping, config::SchemaChangeType type) {
  using enum config::SchemaChangeBehavior;
  if (is_skipped(mapping)) return false;
  const auto behavior = mapping.policy().schema_change_behavior;
  if (behavior == kIgnore || behavior == kException || !mapping.policy().allows(type)) return false;
  return behavior == kFollow ? !mapping.target->ignores_deletes()
                             : !mapping.subtask.job.has_other_sources(mapping.source, mapping.target->name);
}

void Removal::truncate(const Tags& tags) {
  if (skips(mapping_, fmt::format("source table {} was truncated", printable(mapping_.source.id)))) return;
  if (!mapping_.traits.from_dead_letters) {
    if (!check_emptying_allowed(ChangeType::kTruncateTable, "was truncated")) return;
    if (const auto reason = why_rows_stay()) {
      // An empty table loses nothing, unless the open transaction has another source table's rows for it.
      if (job_.has_had_other_sources(mapping_.source, target_.name) || holds_values())
        return refuse_emptying("was truncated", *reason);
      if (!target_.written) return;
    }
  }
  subtask_.writer.truncate(*target_.table, tags);
  target_.written = false;
  ++target_.generation;
}

void Removal::move_rows(const Ddl& ddl) {
  const bool only_removes = ddl.kind == Ddl::Kind::kRemoveRows;
  const std::string what = fmt::format("has {} rows that the stream does not name{}",
                                       only_removes ? "lost" : "gained or lost", quoted_statement(mapping_, ddl));
  const bool keeps_rows = behavior_ == Behavior::kLenient || (only_removes && target_.ignores_deletes());
  if (keeps_rows || behavior_ == Behavior::kIgnore || !mapping_.policy().allows(ChangeType::kTruncateTable))
    return warn(fmt::format("source table {} {}. The target keeps its rows", printable(mapping_.source.id), what));
  if (only_removes && behavior_ != Behavior::kException && !may_hold_values()) return;
  refuse(what,
         fmt::format("{} first, unless the target is to stay as it is. To pass all such statements, and each "
                     "TRUNCATE, set sink.exclude.schema.changes: [truncate.table]",
                     only_removes ? "Delete them from the target" : "Delete and load them in the target"),
         Repair::kMayEmpty);
}

void Removal::drop_table() {
  if (skips(mapping_, fmt::format("source table {} was dropped", printable(mapping_.source.id)))) return;
  if (!check_emptying_allowed(ChangeType::kDropTable, "was dropped")) return;
  if (!why_rows_stay()) {
    if (const auto first = lineage_.first_row()) subtask_.dropped_tables.emplace(target_.name.text(), *first);
    apply(DropTable{});
  } else if (holds_values()) {
    // The rows do no harm until a new table of that name mixes with them.
    target_.dropped_sources.insert(origin_name(mapping_.source));
    ++target_.generation;
    note_dropped();
    warn(fmt::format("source table {} was dropped, and its rows stay", printable(mapping_.source.id)));
  }
}

void Removal::note_dropped() {
  if (!allows(ChangeType::kDropTable)) return;
  const std::string source = origin_name(mapping_.source);
  demand_record(mapping_, fmt::format("source table {} was dropped and its rows stay", printable(source)),
                [&](TableRecord& stored) { stored.origin.dropped_sources[source] = target_.create_stamp; });
}

void Removal::create_table(uint64_t stamp) {
  target_.create_stamp = stamp;
  const std::string source = origin_name(mapping_.source);
  const auto& dropped = origin_of(mapping_).dropped_sources;
  // A rerun reads the dropped table's own CREATE TABLE again.
  if (const auto found = dropped.find(source); found != dropped.end() && found->second != stamp)
    target_.dropped_sources.insert(source);
  check_not_dropped();
}

void Removal::check_not_dropped() {
  const std::string source = origin_name(mapping_.source);
  if (!target_.dropped_sources.contains(source)) return;
  if (!skips(mapping_, fmt::format("source table {} was dropped and made anew", printable(mapping_.source.id))) &&
      check_emptying_allowed(ChangeType::kDropTable, "was dropped") && holds_values()) {
    if (const auto reason = why_rows_stay()) return refuse_emptying("was dropped and made anew", *reason);
    target_.dropped_sources.erase(source);
    apply(DropTable{});
    return;
  }
  target_.dropped_sources.erase(source);
  update_record(mapping_, [&](TableRecord& stored) { stored.origin.dropped_sources.erase(source); });
}

void Removal::drop_successor(const Image& image, uint64_t landmark) {
  if (origin_of(mapping_).predecessor != landmark || fits(image)) return;
  if (allows(ChangeType::kDropTable) && !why_not_own(mapping_)) apply(DropTable{});
}

bool Removal::fits(const Image& image) const {
  const auto& key = image.shape->key;
  for (size_t i = 0; i < image.values.size(); ++i) {
    const SourceColumn column = mapping_.resolve(image.shape->columns[i]);
    if (!target_.includes(column.name)) continue;
    const Column* current = find(column.name);
    if (current == nullptr) return false;
    const bool in_key = current->key && target_.schema().keyed();
    if (key && target_.settings.primary_key.empty() && in_key != (std::ranges::count(*key, column.name) > 0))
      return false;
    const Value value = image.values[i];
    if (column.type.declared() ? values::target_type(column.type, in_key).kind != current->type.kind
                               : value.kind() == Value::Kind::kJson && !is_blank(value) &&
                                     !values::holds_cell(current->type, value.view())) {
      return false;
    }
  }
  return true;
}

bool Removal::check_emptying_allowed(ChangeType type, const std::string& what) {
  if (!check_allowed(type, what)) return false;
  if (may_empty(mapping_, type)) return true;
  const bool by_default = behavior_ == Behavior::kFollow;
  warn(fmt::format("source table {} {}, which is not applied because {}", printable(mapping_.source.id), what,
                   by_default ? "the table has `deletes: ignore`. To apply it, set `deletes: apply`"
                              : "the routes can send other tables here too. To apply it, give the table a `route` and "
                                "a target of its own"));
  return false;
}

std::optional<std::string> Removal::why_rows_stay() {
  // An empty exclude list is Flink's way to ask for TRUNCATE and DROP TABLE, and has no other use.
  const auto& excluded = mapping_.policy().exclude_schema_changes;
  const bool asked = behavior_ != Behavior::kFollow || (excluded && excluded->empty() && !has_other_sources());
  if (asked) return std::nullopt;
  if (auto reason = why_not_own(mapping_)) return reason;
  // Without `sink.ddl.enabled` it is an administrator who runs the statement.
  if (mapping_.traits.trial || !job_.settings().sink.send_ddl || !has_other_sources() || may_update_record(mapping_))
    return std::nullopt;
  return "the account may not alter the target, so its record does not show whether other source tables have rows "
         "there";
}

void Removal::refuse_emptying(const std::string& what, const std::string& reason) {
  refuse(fmt::format("{}, but {}", what, reason),
         fmt::format("To keep the old rows, set sink.exclude.schema.changes: [truncate.table, drop.table]. To remove "
                     "them, {}{}",
                     has_other_sources() ? "set that too and delete them yourself, or route each source table to a "
                                           "target of its own"
                                         : "and all others in the target, set pipeline.schema.change.behavior: evolve",
                     how_to_order(mapping_)),
         Repair::kMayEmpty);
}

bool Removal::is_listed_as_dropped(std::string_view column) const {
  return std::ranges::any_of(target_.settings.dropped_columns,
                             [&](const std::string& listed) { return equals_ignoring_case(listed, column); });
}

bool Removal::may_drop(const Column& column) const {
  if (behavior_ != Behavior::kFollow || is_listed_as_dropped(column.name)) return true;
  // StarRocks cannot drop the column that a table without a key is sorted by.
  if ((column.key || column.hashed) && !target_.schema().keyed()) return false;
  return !target_.ignores_deletes() && !has_other_sources() && !why_not_own(mapping_);
}

void Removal::drop_column(ColumnStep step) {
  const bool repeated = pass_if_repeated(step.stamp);
  if (!repeated) lineage_.date_statement(step.dropped);
  const std::string name = lineage_.present_name(step.dropped);
  const Column* current = find(name);
  // The rows that this run has read since a landmark did not write the column, so it holds only newer values.
  if (current == nullptr || !target_.includes(name) || (repeated && !step.from_rows && lineage_.retraces())) return;
  if (behavior_ == Behavior::kLenient) return make_nullable(name);
  if (!keeps_columns() && !check_allowed(ChangeType::kDropColumn, about_column("dropped", name))) return;

  // A row that lacks a column may be an old one that was sent again.
  const bool in_doubt =
      behavior_ == Behavior::kFollow && step.from_rows && mapping_.traits.repeats && !is_listed_as_dropped(name);
  step.kept = keeps_columns() || in_doubt || !may_drop(*current) || !apply(DropColumn{current->name});
  if (step.kept) make_nullable(name);
  if (repeated || !mirrors_source()) return;
  const ColumnStep* last = lineage_.last_step_of(step.dropped);
  if (last != nullptr && !last->dropped.empty() && last->kept == step.kept) return;  // Another partition has shown it.
  finish_changes();
  record(std::move(step));
}

void Removal::drop_stale_column(const std::string& name) {
  const ColumnStep* last = lineage_.last_step_of(name);
  if (last == nullptr || !last->kept || find(name) == nullptr || !mirrors_source()) return;
  if (!allows(ChangeType::kDropColumn) || (behavior_ != Behavior::kFollow && has_other_sources())) return;
  const Column stale = *find(name);
  if ((last->from_rows && behavior_ == Behavior::kFollow && !is_listed_as_dropped(name)) || !may_drop(stale)) {
    if (!may_hold_values(name)) return;
    if (last->from_rows) StaleValues(mapping_).note_readded(name);
    refuse(fmt::format("dropped column '{}' and has added it again, but the target still holds the old values",
                       printable(name)),
           "To remove them, list the column in the table's dropped-columns. To keep them, set "
           "pipeline.schema.change.behavior: lenient" +
               how_to_order(mapping_));
  } else if (apply(DropColumn{stale.name})) {
    finish_changes();
    StaleValues(mapping_).forget(name);
  }
}

}  // namespace starsink::pipeline
