#include "pipeline/mapping/snapshot_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/keyless.h"
#include "base/stable_hash.h"
#include "base/text.h"
#include "change/server_name.h"
#include "pipeline/mapping/snapshot_messages.h"
#include "pipeline/schema/origin.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMostRecordedSources = 32;

/// Starts the keys of a source table's rows from all servers. Each job has its own.
std::string source_prefix(const TableMapping& mapping) {
  const uint64_t job = stable_hash(mapping.subtask.job.settings().sink.job_name);
  return fmt::format("{:08x}", stable_hash(mapping.source.full_id(), job) & 0xffffffff);
}

/// A hash that all tables of one server share, which a name that was made from a topic is not.
uint64_t server_of(const Shape& shape) {
  return shape.server.starts_with(kTopicServerPrefix) ? 0 : stable_hash(shape.server);
}

LogPoint point_of(const Stage& stage) {
  const auto number = [](std::string_view text) { return parse_number<uint64_t>(text).value_or(0); };
  // The name of a binlog file ends with its number.
  const std::string_view file = stage.file.substr(0, stage.file.find_last_of("0123456789") + 1);
  const uint64_t files = number(file.substr(file.find_last_not_of("0123456789") + 1));
  // A transaction counts from its commit, which follows that of the one before it.
  const uint64_t position = std::max(number(stage.position), number(stage.earlier_commit));
  return {(files << 36) + position, number(stage.time)};
}

/// Whether a snapshot at `later` has what the log had at `point`. Neither number suffices alone, since a transaction
/// that was open at the snapshot has a lower position, and the snapshot's rows are dated some time after it began.
bool precedes(LogPoint point, LogPoint later) {
  constexpr uint64_t kDayInMilliseconds = 86'400'000;
  const bool is_dated = point.time != 0 && later.time != 0;
  if (point.position == 0 || later.position == 0) return is_dated && point.time < later.time;
  // A higher position at a much earlier time is that of another log.
  if (point.position >= later.position) return is_dated && point.time + kDayInMilliseconds < later.time;
  return !is_dated || point.time <= later.time;
}

/// Voids what the record says of rows that somebody has removed. Call it with the mutex of `shared`.
void examine_table(const TableMapping& mapping, TargetRows& shared) {
  shared.is_examined = mapping.subtask.stored_record(*mapping.target).origin.snapshots.empty();
  if (shared.is_examined) return;
  const bool is_emptied = mapping.subtask.writer.has_row(*mapping.target->table) == false;
  bool starts_anew = false;
  bool has_one_source = false;
  update_record(mapping, [&](TableRecord& record) {
    has_one_source = record.origin.snapshots.size() == 1;
    for (auto& [key, text] : record.origin.snapshots) {
      SourceRows rows = SourceRows::parse(text);
      if (is_emptied) rows = {.cut = rows.cut};
      if (rows.cut && !rows.cut->starts_table) {
        rows.cut->starts_table = is_emptied && !rows.cut->may_be_gone;
        rows.cut->may_be_gone = !is_emptied;
        starts_anew = starts_anew || rows.cut->starts_table;
        if (is_emptied && !rows.cut->starts_table) rows.cut.reset();
      }
      text = rows.text();
    }
    std::erase_if(record.origin.snapshots, [](const auto& entry) { return entry.second.empty(); });
  });
  for (const auto& [key, text] : origin_of(mapping).snapshots) shared.sources[key] = SourceRows::parse(text);
  shared.is_examined = true;

  // The snapshot has the rows of the table's dead letters, unless they may be another source table's or server's.
  JobState& job = mapping.subtask.job;
  if (!starts_anew || !has_one_source || job.has_other_sources(mapping.source, mapping.target->name)) return;
  job.letters().use_own_index([&](LetterIndex& index) {
    index.transact([&] {
      index.mark(mapping.target->schema().name.text(), TableMark::kEmptied, {index.latest_moment(), INT64_MAX});
    });
  });
}

/// Throws FatalDataError if a table has taken a second snapshot because the first one's end was read only after it.
void demand_single_snapshots(Subtask& subtask) {
  bool is_recorded = true;
  std::vector<std::string> tables;
  for (const auto& [name, shared] : subtask.job.target_rows()) {
    for (const auto& entry : shared.latest_rows) {
      SourceRows rows = shared.sources.at(entry.first);
      const LatestSnapshotRow& latest = entry.second;
      const std::optional<uint64_t> end = subtask.job.snapshot_ends.end_before(latest.server, latest.point, rows);
      if (!end) continue;
      const auto target = subtask.target(shared.name);
      if (target == nullptr || !target->table) continue;
      rows.cut = {.point = latest.point, .since = *end + 1, .follows_end = true, .has_begun = true};
      is_recorded &= subtask.update_record(
          *target, {}, [&](TableRecord& record) { record.origin.snapshots[entry.first] = rows.text(); });
      tables.push_back(printable(name));
    }
  }
  if (!tables.empty()) throw FatalDataError(doubled_snapshot(subtask.job.settings(), tables, is_recorded));
}

}  // namespace

void SnapshotCheck::forget_order() {
  for (auto& [name, watch] : watches_) watch.order = {};
}

void SnapshotCheck::note_emptied(const TableMapping& mapping, bool is_held) {
  const std::string prefix = source_prefix(mapping);
  const auto is_own = [&](const auto& entry) { return entry.first.starts_with(prefix); };
  by_shape_.clear();
  std::erase_if(watches_, is_own);
  if (is_held || mapping.subtask.dry_run) return;

  TargetRows& shared = mapping.subtask.job.rows_of(mapping.target->name);
  if (mapping.target->table && may_be_keyless(mapping.target->schema()) && mapping.traits.from_database) {
    // A restart must not meet an earlier snapshot's rows once the record names a later one.
    if (std::ranges::any_of(origin_of(mapping).snapshots, is_own)) mapping.subtask.writer.flush();
    const std::lock_guard lock(shared.mutex);
    if (!shared.is_examined) examine_table(mapping, shared);
    update_record(mapping, [&](TableRecord& record) {
      // A cut may lie further on in the input.
      for (auto& entry : record.origin.snapshots) {
        if (is_own(entry)) entry.second = SourceRows{.cut = SourceRows::parse(entry.second).cut}.text();
      }
      std::erase_if(record.origin.snapshots, [](const auto& entry) { return entry.second.empty(); });
    });
    for (auto& entry : shared.sources) {
      if (is_own(entry)) entry.second = {.cut = entry.second.cut};
    }
    std::erase_if(shared.latest_rows, is_own);
  }
  ++shared.emptyings;
}

SnapshotCheck::Watch* SnapshotCheck::watch_of(const Change& change, size_t target) {
  constexpr size_t kMostShapes = 4096;
  const Shape& shape = change.shape();
  if (by_shape_.size() == kMostShapes && !by_shape_.contains(shape.id)) by_shape_.clear();
  std::vector<std::optional<Watch*>>& watches = by_shape_[shape.id];
  if (watches.size() <= target) watches.resize(target + 1);
  std::optional<Watch*>& known = watches[target];
  if (known) return *known;

  // The other targets are not looked at, since their trouble must not park this one.
  const TableName& name = routes_.of(shape).targets[target];
  const TableMapping mapping = routes_.map(shape.table, name);
  lacked_table_ = !mapping.target->table;
  if (lacked_table_) return nullptr;
  if (!is_keyless_for(mapping, shape) || mapping.subtask.dry_run) return known.emplace(nullptr);
  const uint64_t server = stable_hash(change.stage->topic, stable_hash(shape.server));
  const std::string key = fmt::format("{}{:08x}", source_prefix(mapping), server & 0xffffffff);
  Watch& watch = watches_[key + name.text()];
  if (watch.shared == nullptr) {
    TargetRows& shared = mapping.subtask.job.rows_of(name);
    const std::lock_guard lock(shared.mutex);
    if (!shared.is_examined) examine_table(mapping, shared);
    watch = {.key = key,
             .server = server_of(shape),
             .shared = &shared,
             .emptyings = shared.emptyings,
             .rows = shared.sources[key]};
  }
  return known.emplace(&watch);
}

void SnapshotCheck::note_end(const Change& change) {
  routes_.subtask().job.snapshot_ends.note(server_of(change.shape()), point_of(*change.stage));
}

bool SnapshotCheck::examine(const Change& change, size_t target, uint64_t offset, bool is_held) {
  Watch* const watch = watch_of(change, target);
  if (watch == nullptr) return true;
  if (watch->emptyings != watch->shared->emptyings) {
    const std::lock_guard lock(watch->shared->mutex);
    watch->emptyings = watch->shared->emptyings;
    watch->rows = watch->shared->sources[watch->key];
    watch->order = {};
  }
  const bool is_change = change.stage->kind == Stage::Kind::kChange;
  const bool awaits_cut = watch->rows.cut && !watch->is_past_cut;
  if (is_change && watch->order.first_change && !awaits_cut) return true;

  const Row row{change.stage->kind, point_of(*change.stage), offset, watch->server, change.stage->may_be_partial};
  const auto mapping = [&] { return routes_.map(change.shape().table, routes_.of(change.shape()).targets[target]); };
  if (const std::optional<SnapshotCut>& cut = watch->rows.cut; cut && cut->starts_table) {
    watch->is_past_cut = watch->is_past_cut || reaches(*cut, row);
    // A later file may have more of the older snapshot, if each holds one partition of a topic.
    const bool is_before_end =
        !is_change && cut->follows_end && row.point.position == cut->point.position && row.point.time < cut->since;
    if (is_before_end || (!watch->is_past_cut && is_replaced(*cut, row))) {
      if (is_held || std::exchange(watch->has_warned, true)) return false;
      const std::lock_guard lock(watch->shared->mutex);
      watch->shared->has_snapshot.try_emplace(watch->key, watch->rows.snapshot.has_value());
      routes_.subtask().job.warn_once(fmt::format(
          "{}: the table was emptied for a new snapshot of {}, so the rows before that snapshot are left out. To load "
          "them after all, drop the table",
          printable(mapping().target->name.text()), printable(change.shape().table.id)));
      return false;
    }
  }
  if (!is_change && !watch->has_met_snapshot && watch->rows.cut && !precedes(row.point, watch->rows.cut->point)) {
    const std::lock_guard lock(watch->shared->mutex);
    watch->shared->has_snapshot[watch->key] = watch->has_met_snapshot = true;
  }
  SourceRows rows = watch->rows;
  const bool is_taken = take(row, watch->order, rows);
  if (is_held) {
    // The record may tell of a later time, so held rows count only in this partition.
    if (is_taken) watch->rows = rows;
    if (!is_taken) watch->order = {};
  } else if ((!is_taken || rows != watch->rows) && !take_for_all(row, *watch, mapping())) {
    return examine(change, target, offset, is_held);
  }
  Order& order = watch->order;
  if (is_change && !order.first_change) order.first_change = row.point;
  if (!is_change && std::exchange(order.latest_row, row.point) != row.point) {
    const std::lock_guard lock(watch->shared->mutex);
    LatestSnapshotRow& latest = watch->shared->latest_rows[watch->key];
    if (latest.point.time < row.point.time) latest = {row.server, row.point};
  }
  if (row.kind == Stage::Kind::kLastRow) order.last_row = row.point;
  order.has_first_row = order.has_first_row || row.kind == Stage::Kind::kFirstRow;
  return true;
}

bool SnapshotCheck::take_for_all(const Row& row, Watch& watch, const TableMapping& mapping) const {
  const std::lock_guard lock(watch.shared->mutex);
  SourceRows rows;
  bool is_taken = false;
  bool has_others = false;
  const uint64_t latest_time = watch.shared->latest_rows[watch.key].point.time;
  const bool is_recorded = update_record(mapping, [&](TableRecord& record) {
    auto& stored = record.origin.snapshots;
    const auto found = stored.find(watch.key);
    has_others = stored.size() > stored.count(watch.key);
    rows = found == stored.end() ? watch.shared->sources[watch.key] : SourceRows::parse(found->second);
    if (!rows.first_change) rows.first_change = watch.rows.first_change;
    if (!rows.snapshot && watch.rows.snapshot) {
      rows = {rows.first_change, watch.rows.snapshot, watch.rows.has_one_position, watch.rows.is_incremental, rows.cut};
    }
    is_taken = take(row, watch.order, rows);
    if (!is_taken && rows.cut && rows.cut->follows_end && latest_time >= rows.cut->since) rows.cut->has_begun = true;
    if (found != stored.end() || rows.cut || stored.size() < kMostRecordedSources) stored[watch.key] = rows.text();
  });
  watch.shared->sources[watch.key] = watch.rows = rows;
  if (is_taken) return true;
  if (!is_recorded || !has_only_letters(mapping))
    throw FatalDataError(repeated_snapshot(mapping, {is_recorded, has_others, rows.cut && rows.cut->has_begun}));
  if (row.may_be_partial) {
    has_others = has_others || mapping.subtask.job.has_other_sources(mapping.source, mapping.target->name);
    throw FatalDataError(snapshot_after_letters(mapping, /*voids_letters=*/!has_others));
  }
  examine_table(mapping, *watch.shared);
  ++watch.shared->emptyings;
  return false;
}

bool SnapshotCheck::has_only_letters(const TableMapping& mapping) const {
  const config::Settings& settings = mapping.subtask.job.settings();
  // Rows may be on their way in another subtask, or in the open transaction.
  if (settings.pipeline.dead_letter.empty() || settings.sink.parallelism > 1 || has_open_rows_) return false;
  mapping.subtask.writer.flush();
  return mapping.subtask.writer.has_row(*mapping.target->table) == false;
}

bool SnapshotCheck::take(const Row& row, const Order& order, SourceRows& rows) const {
  const bool meets_stop = rows.cut && !rows.cut->starts_table && reaches(*rows.cut, row);
  if (row.kind == Stage::Kind::kChange) {
    if (meets_stop) rows.cut.reset();  // The snapshot has been taken out of the input.
    if (!rows.first_change) rows.first_change = row.point;
    return true;
  }
  if (meets_stop) {
    rows.cut->may_be_gone = false;
    return false;
  }
  if (shows_new_snapshot(row, order, rows)) {
    rows.cut = cut_at(row, rows);
    return false;
  }
  if (!rows.snapshot) rows.snapshot = row.point;
  rows.is_incremental = row.kind == Stage::Kind::kIncrementalRow;
  const uint64_t earlier = row.kind == Stage::Kind::kLastRow ? rows.snapshot->position : order.latest_row.position;
  if (earlier != 0 && earlier == row.point.position) rows.has_one_position = true;
  return true;
}

bool SnapshotCheck::shows_new_snapshot(const Row& row, const Order& order, const SourceRows& rows) const {
  using enum Stage::Kind;
  const LogPoint point = row.point;
  if (row.kind == kIncrementalRow && rows.snapshot) return !rows.is_incremental;
  const bool is_first = row.kind == kFirstRow;
  if (is_first && (order.has_first_row || (rows.snapshot && rows.snapshot->time < point.time))) return true;
  // Rows without an offset may be those of several partitions, in any order.
  const bool is_ordered = row.offset != 0;
  if (is_ordered && order.last_row && order.last_row->time <= point.time) return true;

  const bool follows_change = rows.first_change && precedes(*rows.first_change, point);
  if (point.position != 0) {
    if (rows.snapshot && rows.snapshot->position == point.position) return end_before(row, rows).has_value();
    return follows_change || rows.has_one_position;
  }
  const bool may_begin = is_first || !rows.snapshot;
  if (may_begin && follows_change) return true;
  return (is_first || (is_ordered && (may_begin || row.kind != kRowAmongChanges))) && order.first_change &&
         order.first_change->time <= point.time;
}

std::optional<uint64_t> SnapshotCheck::end_before(const Row& row, const SourceRows& rows) const {
  return routes_.subtask().job.snapshot_ends.end_before(row.server, row.point, rows);
}

SnapshotCut SnapshotCheck::cut_at(const Row& row, const SourceRows& rows) const {
  const LogPoint old = rows.snapshot.value_or(LogPoint());
  // Another partition has brought the newer snapshot first.
  if (row.point.position != 0 && precedes(row.point, old)) return {.point = old};
  const bool has_own_position = row.point.position != 0 && row.point.position != old.position;
  const bool is_first = row.kind == Stage::Kind::kFirstRow;
  const std::optional<uint64_t> old_end = end_before(row, rows);
  const uint64_t own_start = is_first && !has_own_position ? row.point.time : 0;
  return {.point = row.point,
          .partition = row.offset == 0 ? 0 : stable_hash(options_.partition),
          .offset = row.offset,
          .since = own_start == 0 && old_end ? *old_end + 1 : own_start,
          .is_unique = has_own_position || row.point.time != old.time,
          .follows_end = own_start == 0 && old_end,
          .old_log = has_own_position && row.point.position < old.position ? old.position : 0};
}

bool SnapshotCheck::reaches(const SnapshotCut& cut, const Row& row) const {
  const bool may_be_its_row = row.kind != Stage::Kind::kChange && row.point.position == cut.point.position;
  const bool is_by_time = may_be_its_row && row.point.time >= cut.since;
  if (row.offset == 0 || cut.partition != stable_hash(options_.partition)) return is_by_time;
  if (cut.follows_end && is_by_time) return true;
  // An edit of a file can have moved the row.
  return row.offset >= cut.offset || (may_be_its_row && cut.is_unique && row.point == cut.point);
}

bool SnapshotCheck::is_replaced(const SnapshotCut& cut, const Row& row) const {
  if (precedes(row.point, cut.point)) return true;
  if (cut.old_log != 0 && row.point.position >= cut.old_log && row.point.time < cut.point.time) return true;
  if (row.offset != 0 && cut.partition == stable_hash(options_.partition))
    return row.point.time <= cut.point.time || row.point.position < cut.point.position;
  return row.kind != Stage::Kind::kChange && row.point.time < cut.point.time;
}

void demand_snapshots(Subtask& subtask) {
  demand_single_snapshots(subtask);
  std::vector<std::string> tables;
  for (const auto& [name, shared] : subtask.job.target_rows()) {
    for (const auto& entry : shared.has_snapshot) {
      const auto target = entry.second ? nullptr : subtask.target(shared.name);
      if (target == nullptr || !target->table) continue;
      subtask.update_record(*target, {}, [&](TableRecord& record) { record.origin.snapshots.erase(entry.first); });
      tables.push_back(printable(name));
    }
  }
  if (!tables.empty()) throw FatalDataError(missing_snapshot(subtask.job.settings(), tables));
}

}  // namespace starsink::pipeline
