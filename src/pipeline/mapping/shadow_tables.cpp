#include "pipeline/mapping/shadow_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

#include "base/stable_hash.h"
#include "base/text.h"
#include "change/shadow_names.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/removal.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMostShadowAlters = 256;
constexpr size_t kLongestShadowAlter = size_t{64} << 10;
constexpr size_t kMostHeldTables = 64;
constexpr size_t kMostHeldSteps = 4096;

SourceTable sibling_of(const SourceTable& table, std::string_view name) {
  SourceTable sibling = SourceTable::of(table.database, name);
  sibling.catalog = table.catalog;
  return sibling;
}

bool is_shadow_of(const SourceTable& shadow, const SourceTable& table) {
  return shadow.database == table.database && std::ranges::count(shadowed_tables(shadow.name), table.name) > 0;
}

bool is_under_way(const Migration& migration) { return !migration.shadow.empty() && migration.ended == 0; }

bool is_run_by_tool(const Migration& migration) {
  return is_under_way(migration) && !migration.foreign && (migration.created || migration.mirrored);
}

constexpr uint64_t kArchiveBits = 0xffffffff;

/// A value for `Migration::set_aside`. Its upper half stands for the step, and its lower half for the archive's name.
uint64_t archive_mark(uint64_t stamp, std::string_view archive) {
  return (stamp & ~kArchiveBits) | (stable_hash(archive) & kArchiveBits);
}

bool is_set_aside_as(const Migration& migration, std::string_view archive) {
  return migration.ended == 0 && migration.set_aside == archive_mark(migration.set_aside, archive);
}

Ddl refusal_for(const SourceTable& table, std::string statement) {
  return {.kind = Ddl::Kind::kUnsupported, .table = table, .statement = std::move(statement)};
}

void add_alter(Migration& migration, const Ddl& ddl) {
  if (migration.alters.size() == kMostShadowAlters || ddl.sql.size() > kLongestShadowAlter) {
    migration.overflowed = true;
  } else {
    migration.alters.push_back({ddl.stamp, ddl.sql});
  }
}

}  // namespace

std::vector<Ddl> ShadowTables::translate(const Ddl& ddl, bool is_past) {
  is_past_ = is_past;
  if (ddl.kind == Ddl::Kind::kRenameTable) return rename(ddl);
  if (routes_.traits().parse_alter == nullptr) return {ddl};
  std::vector<Ddl> steps;
  if (ddl.kind == Ddl::Kind::kMirrorRows) {
    note_mirror(ddl, steps);
  } else if (!makes_way(ddl)) {
    if (starts_anew(ddl)) drop_stray(ddl.table, steps);
    note_step(ddl);
    if (!hold(ddl)) steps.push_back(ddl);
  }
  return steps;
}

bool ShadowTables::starts_anew(const Ddl& ddl) {
  if (ddl.kind != Ddl::Kind::kCreateTable || !ddl.in_tool_style || is_past_) return false;
  return std::ranges::any_of(shadowed_tables(ddl.table.name), [&](const std::string& name) {
    const Migration other = store_.load(sibling_of(ddl.table, name));
    return other.shadow == ddl.table.name && is_under_way(other) && !other.foreign && other.began != 0 &&
           other.began != ddl.stamp;
  });
}

void ShadowTables::note_step(const Ddl& ddl) {
  const std::string& shadow = ddl.table.name;
  for (const std::string& name : shadowed_tables(shadow)) {
    const SourceTable table = sibling_of(ddl.table, name);
    const Migration before = store_.load(table);
    Migration migration = before;
    const bool is_current = before.shadow == shadow;
    if (ddl.kind == Ddl::Kind::kCreateTable || ddl.kind == Ddl::Kind::kRenameTable) {
      const bool by_tool = ddl.kind == Ddl::Kind::kCreateTable && (is_tool_table(shadow) || ddl.in_tool_style);
      if (by_tool || is_current || !is_under_way(before))
        migration = {.shadow = shadow, .created = true, .foreign = !by_tool, .began = ddl.stamp};
    } else if (ddl.kind == Ddl::Kind::kDropTable) {
      // Its rows may still come by another partition, or be read again.
      if (is_current && is_under_way(before))
        migration = {.shadow = shadow, .mirrored = before.mirrored, .ended = ddl.stamp};
    } else if (!ddl.sql.empty() && std::ranges::count(before.alters, ddl.stamp, &Migration::Alter::stamp) == 0) {
      if (!is_under_way(before)) migration = {.shadow = shadow};
      if (migration.shadow == shadow) add_alter(migration, ddl);
    }
    if (migration != before) store_.save(table, migration, is_past_);
  }
}

void ShadowTables::note_truncated(const SourceTable& table, bool is_past) {
  if (routes_.traits().parse_alter == nullptr) return;
  for (const std::string& name : shadowed_tables(table.name)) {
    const SourceTable shadowed = sibling_of(table, name);
    Migration migration = store_.load(shadowed);
    if (!is_under_way(migration)) migration = {.shadow = table.name};
    if (migration.shadow != table.name) continue;
    migration.foreign = true;
    migration.mirrored = false;
    // A trial cannot put off a TRUNCATE.
    if (!routes_.traits().trial) store_.save(shadowed, migration, is_past);
  }
}

void ShadowTables::note_mirror(const Ddl& ddl, std::vector<Ddl>& steps) {
  if (!is_shadow_of(ddl.other, ddl.table)) return;
  Migration migration = store_.load(ddl.table);
  if (migration.shadow != ddl.other.name) migration = {.shadow = ddl.other.name};
  migration.mirrored = true;
  migration.foreign = false;
  store_.save(ddl.table, migration, is_past_);
  if (routes_.is_listed(ddl.other) || routes_.targets_of(ddl.other).empty()) return;
  routes_.note_left_out(ddl.other);
  drop_stray(ddl.other, steps);
}

bool ShadowTables::hold(const Ddl& ddl) {
  if (shadowed_tables(ddl.table.name).empty() || is_tool_table(ddl.table.name) || routes_.is_listed(ddl.table))
    return false;
  const bool creates = ddl.kind == Ddl::Kind::kCreateTable;
  // On a target that it shares with the real table, its later steps must wait too, even after a restart.
  const bool starts =
      (creates ? ddl.in_tool_style : !store_.targets_of(ddl.table).empty() && is_made_by_tool(ddl.table, ddl.stamp)) &&
      !is_loaded(ddl.table);
  const std::lock_guard lock(job_.migrations.mutex);
  auto& held = job_.migrations.held;
  const std::string id = ddl.table.full_id();
  const auto found = held.find(id);
  if (!starts && found == held.end()) return false;
  if (routes_.traits().trial) throw DdlNeeded{};
  // Without the held steps, the table's first row creates its target.
  const bool drops = ddl.kind == Ddl::Kind::kDropTable;
  if (creates || drops || found == held.end() || found->second.size() == kMostHeldSteps) {
    held.erase(id);
    if (!starts || drops) return starts;
    if (held.size() == kMostHeldTables) held.erase(held.begin());
  }
  held[id].push_back(ddl);
  return true;
}

bool ShadowTables::is_made_by_tool(const SourceTable& shadow, uint64_t stamp) {
  return std::ranges::any_of(shadowed_tables(shadow.name), [&](const std::string& name) {
    const Migration migration = store_.load(sibling_of(shadow, name));
    return migration.shadow == shadow.name && (is_run_by_tool(migration) || migration.ended == stamp);
  });
}

bool ShadowTables::is_loaded(const SourceTable& shadow) const {
  return std::ranges::any_of(store_.targets_of(shadow), [&](const TableMapping& mapping) {
    const auto shares_it = [&](const std::string& name) {
      return std::ranges::count(routes_.targets_of(sibling_of(shadow, name)), mapping.target->name) > 0;
    };
    return std::ranges::none_of(shadowed_tables(shadow.name), shares_it) ||
           std::ranges::count(origin_of(mapping).sources, origin_name(shadow)) > 0;
  });
}

std::optional<std::vector<Ddl>> ShadowTables::admit(const SourceTable& table) {
  for (const std::string& name : shadowed_tables(table.name)) {
    if (store_.is_mirrored_to(sibling_of(table, name), table.name)) return std::nullopt;
  }
  const std::lock_guard lock(job_.migrations.mutex);
  const auto found = job_.migrations.held.find(table.full_id());
  if (found == job_.migrations.held.end()) return std::vector<Ddl>();
  if (routes_.traits().trial) throw DdlNeeded{};
  return std::move(job_.migrations.held.extract(found).mapped());
}

void ShadowTables::drop_stray(const SourceTable& shadow, std::vector<Ddl>& steps) {
  if (routes_.is_listed(shadow)) return;
  {
    const std::lock_guard lock(job_.migrations.mutex);
    job_.migrations.held.erase(shadow.full_id());
  }
  const std::vector<TableMapping> targets = store_.targets_of(shadow);
  const auto may_go = [](const TableMapping& mapping) {
    return may_empty(mapping, config::SchemaChangeType::kDropTable) && !why_not_own(mapping);
  };
  if (!targets.empty() && std::ranges::all_of(targets, may_go))
    steps.push_back({.kind = Ddl::Kind::kDropTable, .table = shadow});
}

bool ShadowTables::makes_way(const Ddl& ddl) {
  if (ddl.kind != Ddl::Kind::kDropTable) return false;
  Migration migration = store_.load(ddl.table);
  const bool is_repeated = migration.set_aside != 0 && migration.set_aside == ddl.stamp;
  if (!is_repeated && !(is_run_by_tool(migration) && migration.mirrored)) {
    // The target may go with the table, so a later swap would lack its rows.
    if (is_under_way(migration) && !std::exchange(migration.foreign, true)) store_.save(ddl.table, migration, is_past_);
    return false;
  }
  job_.warn_once(fmt::format("source table {} was dropped during an online schema change, so its target stays for {}",
                             printable(ddl.table.id), printable(migration.shadow)));
  set_aside(ddl.table, std::move(migration), ddl.stamp);
  return true;
}

void ShadowTables::set_aside(const SourceTable& table, Migration migration, uint64_t mark) {
  if (migration.ended != 0 && migration.set_aside != mark) migration = {};
  migration.set_aside = mark;
  store_.save(table, migration, is_past_);
  if (is_past_) return;
  for (const TableMapping& mapping : store_.targets_of(table)) {
    // A tool gives the name back at once, so that is no reason to demand the ALTER privilege.
    if (!is_run_by_tool(migration) || may_update_record(mapping)) Removal(mapping).note_dropped();
  }
}

void ShadowTables::note_returned(const SourceTable& table) {
  if (is_past_) return;
  for (const TableMapping& mapping : store_.targets_of(table))
    update_record(mapping, [&](TableRecord& record) { record.origin.dropped_sources.erase(origin_name(table)); });
}

std::vector<Ddl> ShadowTables::rename(const Ddl& ddl) {
  const SourceTable& from = ddl.other;
  const SourceTable& to = ddl.table;
  if (is_shadow_of(from, to)) return swap(ddl);
  const bool stays_in_database = from.database == to.database;
  if (stays_in_database && is_archive_of(to.name, from.name)) {
    set_aside(from, store_.load(from), archive_mark(ddl.stamp, to.name));
    return {};
  }
  if (stays_in_database && is_archive_of(from.name, to.name)) {
    // A cut-over in two steps has failed at the second.
    if (Migration migration = store_.load(to); is_set_aside_as(migration, from.name)) {
      migration.set_aside = 0;
      store_.save(to, migration, is_past_);
      note_returned(to);
      return {};
    }
  }
  note_step(ddl);
  // Once the user has passed the stop, the target stands for the table that now has the name.
  note_returned(to);
  return {refusal_for(from, ddl.statement), refusal_for(to, ddl.statement)};
}

std::vector<Ddl> ShadowTables::swap(const Ddl& ddl) {
  const SourceTable& shadow = ddl.other;
  Migration migration = store_.load(ddl.table);
  if (migration.ended != 0 && migration.ended != ddl.stamp) migration = {};
  const bool was_announced = migration.shadow == shadow.name;
  if (!was_announced) migration = {.shadow = shadow.name, .set_aside = migration.set_aside};
  if (const std::optional<PastSwap> past = store_.find_swap(ddl.table, ddl.stamp)) {
    // The input starts after this shadow's CREATE TABLE, so the record may have the statements of a later one.
    if (migration.began != 0 && migration.began != past->began)
      migration = {.shadow = shadow.name, .set_aside = migration.set_aside};
    migration.created = true;  // An earlier run has dealt with any statements that are missing now.
  }
  const bool has_proof = is_tool_table(shadow.name) || migration.mirrored;
  const bool is_parked = std::ranges::any_of(routes_.targets_of(shadow), [&](const TableName& name) {
    return routes_.subtask().writer.parked_error(name).has_value();
  });
  // A table that has been loaded, and that no statement has made lately, is the user's.
  if (!has_proof && !migration.created && (is_parked || !store_.targets_of(shadow).empty())) migration.foreign = true;
  // Where the stream has triggers, the tool's come before its first row.
  if (!has_proof && !routes_.traits().omits_triggers && (is_parked || is_loaded(shadow))) migration.foreign = true;
  // Otherwise the table may have been dropped, and its target with it.
  if (migration.set_aside == 0 && !migration.created) migration.foreign = true;
  if (!has_proof && (!ddl.in_tool_style || migration.set_aside == 0)) migration.foreign = true;
  migration.ended = ddl.stamp;
  store_.save(ddl.table, migration, is_past_);
  note_returned(ddl.table);

  std::vector<Ddl> steps = steps_of(migration, ddl);
  if (migration.foreign) {
    steps.insert(steps.begin(), ddl);
    return steps;
  }
  drop_stray(shadow, steps);
  if (is_past_ || routes_.targets_of(ddl.table).empty()) return steps;
  store_.note_swap(ddl.table, {migration.began, migration.ended});
  const std::string event =
      fmt::format("an online schema change has swapped {} for {}", printable(ddl.table.id), printable(shadow.name));
  if (migration.created || !migration.alters.empty() || migration.overflowed) {
    job_.log(LogLevel::kInfo, event);
  } else {
    job_.warn_once(event +
                   ", whose statements are not known, so the next rows must show what has changed. If they do not give "
                   "the default of a new column, the stored rows get NULL there. Have the producer send the DDL of "
                   "shadow tables, and let starsink ALTER the target");
  }
  return steps;
}

std::vector<Ddl> ShadowTables::steps_of(const Migration& migration, const Ddl& swap) const {
  if (migration.overflowed)
    return {
        refusal_for(swap.table, fmt::format("the statements that altered {} were too long to keep", swap.other.name))};
  std::vector<Ddl> steps;
  for (const auto& [stamp, sql] : migration.alters) {
    size_t index = 0;
    for (Ddl& step : routes_.traits().parse_alter(sql, swap.table.database)) {
      if (step.table.name != swap.other.name) continue;
      step.table = swap.table;
      step.stamp = stable_hash(std::to_string(index++), stamp);
      const auto drops_it = [&](const Ddl& earlier) {
        return earlier.kind == Ddl::Kind::kDropColumn && equals_ignoring_case(earlier.name, step.columns.at(0).name);
      };
      // The tools differ in whether they copy the old values to a new column of the same name.
      if (step.kind == Ddl::Kind::kAddColumn && std::ranges::any_of(steps, drops_it))
        steps.insert(steps.begin(), refusal_for(swap.table, printable(sql)));
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

}  // namespace starsink::pipeline
