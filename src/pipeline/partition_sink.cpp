#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <unordered_set>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "change/shadow_names.h"
#include "pipeline/mapping/change_writer.h"
#include "pipeline/mapping/late_rows.h"
#include "pipeline/mapping/letter_replay.h"
#include "pipeline/mapping/mended_rows.h"
#include "pipeline/mapping/parked_targets.h"
#include "pipeline/mapping/partition_routes.h"
#include "pipeline/mapping/resent_changes.h"
#include "pipeline/mapping/route_register.h"
#include "pipeline/mapping/row_rejector.h"
#include "pipeline/mapping/shadow_tables.h"
#include "pipeline/mapping/snapshot_check.h"
#include "pipeline/mapping/stray_rows.h"
#include "pipeline/pipeline.h"
#include "pipeline/schema/creation.h"
#include "pipeline/schema/dating.h"
#include "pipeline/schema/dropped_database.h"
#include "pipeline/schema/evolution.h"
#include "pipeline/schema/removal.h"
#include "pipeline/schema/statement_stop.h"
#include "pipeline/state/bad_names.h"
#include "pipeline/state/dead_letter.h"

namespace starsink::pipeline {
namespace {

/// The change sink at the end of the pipeline. It routes one partition's changes to their target tables, creates and
/// alters those tables as the changes require, and writes the rows to the subtask's Writer.
class PartitionSink final : public ChangeSink {
 public:
  PartitionSink(Subtask& subtask, ChangeSinkOptions options)
      : subtask_(subtask),
        options_(std::move(options)),
        dead_letters_(options_.bad_rows == BadRows::kAsConfigured && !job_.settings().pipeline.dead_letter.empty()) {
    set_bad_row_policy();
    if (options_.bad_rows == BadRows::kRefuse) subtask_.forget_outdated_targets();
    if (options_.traits.from_dead_letters) replay_.emplace(subtask_, options_.partition);
    if (dead_letters_ && !replay_) mended_.move_to(options_.partition, options_.reads_files);
  }

  ~PartitionSink() override {
    try {
      abort();
      finish_keys();
    } catch (const Error&) {
      // The subtask has failed, so the rows are gone anyway. Closing the sink reports the failure.
    }
  }

  void begin() override { STARSINK_ASSERT(!has_changes_); }

  void begin_letter(const LetterHeader& header) override {
    if (replay_) replay_->begin(header);
  }

  void write(const Change& given, ChangeTags tags) override {
    const Change& change = replay_ ? replay_->with_present_names(routes_, given) : given;
    STARSINK_DEBUG_ASSERT(!change.after || change.after.values.size() == change.after.shape->columns.size());
    STARSINK_DEBUG_ASSERT(!change.before || change.before.values.size() == change.before.shape->columns.size());
    snapshots_.note_read(change);
    ShapeRoute& route = routes_.of(change.shape());
    if (route.may_be_shadow && !admit_shadow_row(change.shape().table, tags)) [[unlikely]]
      return;
    if (parked_.skips_all(route.targets)) [[unlikely]]
      return;
    if (change.tentative && !routes_.can_delete(change.shape())) return;
    const std::vector<bool> late = late_rows_.find(change, route);
    if (!late.empty() && std::ranges::all_of(late, std::identity())) [[unlikely]]
      return subtask_.skipped_changes.add(late.size());
    if (!register_.knows(change.shape(), route)) [[unlikely]]
      register_.check(change.shape(), route, tags);
    const bool shows_schema = route.history != nullptr && change.after;
    if (!accept(route.targets, tags)) {
      if (shows_schema) record_skipped(change, route);
      if (tags.already_stored) demand_stored(change.shape(), route, /*deletes=*/!change.after);
      for (size_t target = 0; target < route.targets.size(); ++target) {
        parked_.try_row(change.shape().table, route.targets[target], tags.place,
                        [&] { pass_over(change, route, target, tags); });
      }
      return;
    }
    if (job_.excluded_columns().any()) screen(change, route, tags.place);
    if (shows_schema && route.written_version[change.all_columns] != route.history->version()) {
      follow_drift(change, route, tags);
    }
    for (size_t target = 0; target < route.targets.size(); ++target) {
      parked_.try_row(change.shape().table, route.targets[target], tags.place,
                      [&] { write_to_target(change, route, target, tags, !late.empty() && late[target]); });
    }
  }

  void recall(const Change& change) override {
    // Amid a transaction it would part the rows that share a place in the log.
    if (change.logged == nullptr || has_changes_) return;
    const size_t targets = routes_.of(change.shape()).targets.size();
    for (size_t target = 0; target < targets; ++target) resent_.pass_over(change, target);
  }

  bool try_upsert(const Shape& shape, std::string_view json, uint64_t place) override {
    auto* route = static_cast<ShapeRoute*>(shape.memo.get());
    if (route == nullptr || route->targets.size() != 1 || options_.traits.from_database || replay_) return false;
    if (mended_.watches(place) || parked_.skips_all(route->targets)) return false;
    // A row that the target has dealt with must go through `reject_again`.
    if (dead_letters_ && writer_.holds(partition_, route->targets.front(), last_offset_.value_or(0) + 1)) return false;
    if (!register_.knows(shape, *route)) return false;
    EncodingPlan& plan = route->plans[subtask_.index];
    const Table* table = plan.verbatim_table(writer_, shape);
    if (table == nullptr || !keys_.lets_pass(*plan.target) || !writer_.try_upsert(*table, json, row_tags(place)))
      return false;
    return has_changes_ = true;
  }

  void truncate(const SourceTable& table, ChangeTags tags) override {
    shadows_.note_truncated(table, tags.already_stored);
    hold_for_migration(table, tags);
    const std::vector<TableName> targets = routes_.targets_of(table);
    for (const TableName& name : targets)
      parked_.try_statement(table, name, tags.place, [&] { note_emptied(routes_.map(table, name), tags); });
    if (!accept(targets, tags)) return;
    for (const TableName& name : targets) {
      if (holds(name, tags)) continue;
      parked_.try_statement(table, name, tags.place, [&] {
        TableMapping mapping = routes_.map(table, name);
        const std::string id = statement_id(options_, tags, name);
        mapping.statement = id;
        if (replay_ && mapping.target->table && !replay_->truncates(mapping, tags.place)) return;
        keys_.forget(*mapping.target, true);
        if (mapping.target->table) Removal(mapping).truncate(row_tags(tags.place));
        late_rows_.note_statement(mapping, config::SchemaChangeType::kTruncateTable);
      });
    }
  }

  void alter(const Ddl& ddl, ChangeTags tags) override {
    if (ddl.kind == Ddl::Kind::kDropDatabase) return drop_database(ddl.table.database, tags);
    const std::vector<Ddl> steps = shadows_.translate(ddl, tags.already_stored);
    hold_for_migration(ddl.table, tags);
    hold_for_migration(ddl.other, tags);
    for (const Ddl& step : steps) follow(step, tags, /*was_held=*/false);
  }

  /// `was_held` says that the step was held back until a row, so that `tags` are not those of its statement.
  void follow(const Ddl& ddl, ChangeTags tags, bool was_held) {
    const std::vector<TableName> targets = routes_.targets_of(ddl.table);
    if (targets.empty()) return;
    if (const auto remade = remade_tables_.find(ddl.table.database); ddl.kind == Ddl::Kind::kCreateTable &&
                                                                     remade != remade_tables_.end() &&
                                                                     remade->second.insert(ddl.table.name).second) {
      follow({.kind = Ddl::Kind::kDropTable, .table = ddl.table}, tags, was_held);
    }
    // Later rows depend on the new columns and names, even if an earlier run has applied the statement.
    std::optional<SourceType> was;
    if (options_.traits.ordered) {
      SchemaHistory& history = routes_.history(ddl.table);
      if (ddl.kind == Ddl::Kind::kModifyColumn) was = history.type_of(ddl.columns.at(0).name);
      history.record(ddl);
      const bool removes = ddl.kind == Ddl::Kind::kDropTable || ddl.kind == Ddl::Kind::kDropColumn;
      if (removes && options_.traits.in_step != nullptr && !options_.traits.in_step->empty())
        known_removals_[ddl.table.full_id()] = job_.count_removals(ddl.table, 1);
    }
    const bool accepted = accept(targets, tags);
    for (const TableName& name : targets) {
      parked_.try_statement(ddl.table, name, tags.place, [&] {
        TableMapping mapping = routes_.map(ddl.table, name);
        const std::string id = was_held ? "" : statement_id(options_, tags, name);
        mapping.statement = id;
        job_.excluded_columns().follow(mapping, ddl);
        if (ddl.kind == Ddl::Kind::kDropTable) note_emptied(mapping, tags);
        if (!accepted || holds(name, tags)) {
          if (mapping.target->table) Dating(mapping).skip(ddl);
          return;
        }
        keys_.forget(*mapping.target, ddl.kind == Ddl::Kind::kDropTable);
        try {
          if (mapping.target->table) Evolution(mapping).follow(ddl, was);
          if (ddl.kind == Ddl::Kind::kDropTable)
            late_rows_.note_statement(mapping, config::SchemaChangeType::kDropTable);
          if (!mapping.target->table && ddl.kind == Ddl::Kind::kCreateTable) create_target(mapping, ddl);
        } catch (const BadName& error) {
          // As a dead letter, it would take the statement's other clauses along.
          throw FatalDataError(error.what());
        }
        if (!mapping.target->table && ddl.kind == Ddl::Kind::kRenameTable) refuse_step(mapping, ddl);
      });
    }
  }

  void reject(const std::string& reason, std::optional<std::string_view> input, uint64_t place) override {
    has_changes_ = true;
    keys_.reject();
    if (!input || job_.settings().pipeline.dead_letter_scope == config::DeadLetterScope::kTransaction)
      rejects_all_ = true;
    if (replay_) replay_->open(place);
    writer_.reject(reason, input ? line_for_input(*input) : "", row_tags(place));
  }

  void commit(std::optional<Position> position, Completion done, bool autocommit) override {
    if (position) register_.check_unplaced(position->offset);
    keys_.commit(autocommit);
    snapshots_.end_transaction();
    const bool has_bad_row = rejector_.commit(partition_, position);
    parked_.end_transaction(/*is_set_aside=*/std::exchange(rejects_all_, false) || has_bad_row);
    if (replay_) done = replay_->commit(position ? position->offset : 0, std::move(done));
    if (!has_changes_ && !position && !done) return;
    // The writer would take a transaction at a lower position for a repeat, and skip its rows.
    STARSINK_ASSERT(!position || !last_offset_ || position->offset > *last_offset_);
    const auto offset = position ? position->offset : last_offset_;
    if (autocommit) {
      writer_.end_record(partition_, std::move(position), std::move(done));
    } else {
      writer_.end_transaction(partition_, std::move(position), std::move(done));
    }
    last_offset_ = offset;
    has_changes_ = false;
  }

  void abort() override {
    rejector_.abort();
    rejects_all_ = false;
    parked_.end_transaction(/*is_set_aside=*/false);
    if (replay_) replay_->abort();
    keys_.abort();
    snapshots_.end_transaction();
    if (!std::exchange(has_changes_, false)) return;
    resent_.forget_all();
    snapshots_.forget_order();
    writer_.abort_transaction(partition_);
  }

  [[nodiscard]] bool has_changes() const override { return has_changes_; }

  void move_to(const std::string& partition) override {
    STARSINK_ASSERT(!has_changes_);
    options_.partition = partition;
    partition_ = writer_.partition(partition);
    last_offset_.reset();
    register_.restart();
    snapshots_.forget_order();
    skipped_shapes_.clear();
    rejector_.restart();
    parked_.restart();
    if (dead_letters_ && !replay_) mended_.move_to(partition, options_.reads_files);
    set_bad_row_policy();
  }

  void set_aside(const std::string& reason, std::string_view input, uint64_t place) override {
    STARSINK_ASSERT(dead_letters_);
    // It goes through the writer, so that it takes its turn among the rows. Its partition is never claimed.
    const std::string name = options_.partition + std::string(LetterKeeper::kUnparsedSuffix);
    job_.set_bad_row_policy(name, job_.bad_row_policy(options_.partition));
    writer_.reject(reason, line_for_input(input),
                   {.partition = writer_.partition(name), .txn_end = true, .place = place});
  }

  bool has_target(const Shape& shape) override { return !routes_.of(shape).targets.empty(); }
  bool routes_to(const Shape& shape, const TableName& table) override { return routes_.leads_to(shape, table); }
  std::vector<std::string> look_up_target(const SourceTable& table) override { return routes_.target_columns(table); }

  bool undoes_repeats(const Shape& shape) override {
    return std::ranges::all_of(routes_.of(shape).targets, [&](const TableName& name) {
      const TableMapping mapping = routes_.map(shape.table, name);
      return mapping.target->table && mapping.target->schema().keyed() && !is_keyless_for(mapping, shape);
    });
  }

  bool has_keyed_target(const Shape& shape) override {
    return std::ranges::any_of(routes_.of(shape).targets, [&](const TableName& name) {
      const auto target = subtask_.target(name);
      return target->table && target->schema().model != TableModel::kDuplicateKey;
    });
  }

  std::optional<bool> stores_only_text(const Shape& shape) override {
    const std::vector<TableName> targets = routes_.targets_of(shape.table);
    return targets.empty() ? std::nullopt : holds_only_text(routes_.map(shape.table, targets.front()), shape);
  }

 private:
  /// For a change that all its targets have dealt with.
  void pass_over(const Change& change, const ShapeRoute& route, size_t target, ChangeTags tags) {
    if (!snapshots_.admits(change, target, tags.offset, /*is_held=*/true)) return;
    const bool was_new = resent_.pass_over(change, target);
    if (tags.already_stored) return;
    if (was_new) {
      reject_again(change, route, target, tags.place);
    } else {
      rejector_.try_resent(change, route, target, tags.place);
    }
  }

  void write_to_target(const Change& change, const ShapeRoute& route, size_t target, ChangeTags tags, bool is_late) {
    if (change.may_be_filler && skips_filler(routes_.map(change.shape().table, route.targets[target]), change.shape()))
      return;
    const bool is_held = holds(route.targets[target], tags);
    if (is_late || !snapshots_.admits(change, target, tags.offset, is_held)) return subtask_.skipped_changes.add(1);
    const Change* const fresh = resent_.remainder(change, target);
    if (resent_.has_memory() && !asked_for_recall_) [[unlikely]]
      ask_for_recall(tags.offset);
    if (fresh == nullptr) {
      subtask_.skipped_changes.add(1);
      return rejector_.try_resent(change, route, target, tags.place);
    }
    if (is_held) return reject_again(change, route, target, tags.place);
    rejector_.note_new_row();
    try {
      if (mended_.watches(tags.place) &&
          mended_.was_fed_back(routes_.map(change.shape().table, route.targets[target]), change, tags)) [[unlikely]] {
        subtask_.skipped_changes.add(1);
      } else if (!replay_) [[likely]] {
        write_or_widen(routes_, keys_, *fresh, route, target, row_tags(tags.place));
      } else if (const auto left =
                     replay_->remainder(routes_.map(change.shape().table, route.targets[target]), change, tags.place)) {
        write_or_widen(routes_, keys_, *left, route, target, row_tags(tags.place));
      }
    } catch (const Error& error) {
      // If the table has just been parked, the row may only seem bad because earlier ones are missing.
      if (!is_row_at_fault(writer_, error) || writer_.parked_error(route.targets[target])) throw;
      return rejector_.reject(change, route.targets[target], error, row_tags(tags.place));
    }
    snapshots_.note_written(change, target, tags.offset);
  }

  /// Fails the subtask if the partition ends while two source rows have one key. Whoever reads on from here cannot know
  /// that, so one of the rows would be lost even if the rest of a swap followed.
  void finish_keys() {
    try {
      keys_.finish();
    } catch (const FatalDataError& error) {
      const std::string name = options_.partition + " (end)";
      job_.set_bad_row_policy(name, {.verdict = Verdict::kStop});
      writer_.reject(printable(options_.partition) + ", at the last record that was read: " + error.what(), "",
                     {.partition = writer_.partition(name), .txn_end = true});
    }
  }

  /// Returns false if the row is a copy that an online schema change has made.
  bool admit_shadow_row(const SourceTable& table, ChangeTags tags) {
    const auto held = shadows_.admit(table);
    if (!held) return false;
    for (const Ddl& step : *held) follow(step, tags, /*was_held=*/true);
    if (held->empty()) return true;
    // An earlier migration of the table had a shadow of the same name, whose rows a restart may read again.
    for (const TableName& name : routes_.targets_of(table))
      parked_.try_row(table, name, tags.place,
                      [&] { guard_from_rereading(routes_.map(table, name), Repair::kKeepsRows); });
    return true;
  }

  /// The record of a parked table cannot keep what a statement says about an online schema change. So the statement
  /// must come again, even if it names only the table's shadow.
  void hold_for_migration(const SourceTable& named, ChangeTags tags) {
    if (writer_.parked_count() == 0 || named.name.empty()) return;
    std::vector<std::string> names = shadowed_tables(named.name);
    names.push_back(named.name);
    for (const std::string& name : names) {
      SourceTable table = SourceTable::of(named.database, name);
      table.catalog = named.catalog;
      for (const TableName& target : routes_.targets_of(table)) parked_.try_statement(table, target, tags.place, [] {});
    }
  }

  /// The statement does not name the database's tables, so each is dropped when it is made anew.
  void drop_database(const std::string& database, ChangeTags tags) {
    remade_tables_[database].clear();
    if (tags.already_stored) return;
    for (const auto& [source, name] : likely_targets_of(subtask_, database)) {
      if (std::ranges::count(routes_.targets_of(source), name) == 0 || holds(name, tags)) continue;
      parked_.try_statement(source, name, tags.place, [&] {
        const TableMapping mapping = routes_.map(source, name);
        if (mapping.target->table) Removal(mapping).note_dropped();
      });
    }
  }

  void set_bad_row_policy() {
    if (options_.bad_rows == BadRows::kRefuse) return;
    // A letter that is fed back stays whole, because the index knows it only as a whole.
    const bool rows_alone = dead_letters_ && !options_.traits.from_dead_letters &&
                            job_.settings().pipeline.dead_letter_scope == config::DeadLetterScope::kRow;
    job_.set_bad_row_policy(options_.partition,
                            {options_.describe, dead_letters_ ? Verdict::kSkip : Verdict::kStop, rows_alone});
  }

  [[nodiscard]] std::string line_for_input(std::string_view input) const {
    // A line of a dead-letter file has been through this already.
    return job_.excluded_columns().any() && !replay_ ? std::string(kWithheldLine) : unparsed_line(input);
  }

  /// Throws kConfig if a column of the change may be an excluded one under another name.
  void screen(const Change& change, ShapeRoute& route, uint64_t place) {
    const Coverage coverage = coverage_of(change, options_.traits);
    const uint64_t version = route.history != nullptr ? route.history->version() : 1;
    uint64_t& screened = route.screened_version.at(static_cast<size_t>(coverage));
    for (size_t target = 0; screened != version && target < route.targets.size(); ++target) {
      parked_.try_row(change.shape().table, route.targets[target], place, [&] {
        job_.excluded_columns().check(routes_.map(change.shape().table, route.targets[target]), change.shape().columns,
                                      coverage);
      });
    }
    screened = version;
  }

  [[nodiscard]] Tags row_tags(uint64_t place) const { return {.partition = partition_, .place = place}; }

  /// Returns whether a change for these targets is to be written. If so, it becomes part of the open transaction.
  bool accept(const std::vector<TableName>& targets, ChangeTags tags) {
    if (targets.empty()) return false;
    const auto lacks = [&](const TableName& target) { return !holds(target, tags); };
    if (std::ranges::any_of(targets, lacks)) return has_changes_ = true;
    subtask_.skipped_changes.add(1);
    return false;
  }

  /// Whether the source or the target's own position shows that an earlier run has dealt with the change.
  [[nodiscard]] bool holds(const TableName& target, ChangeTags tags) const {
    return tags.already_stored || (tags.offset != 0 && writer_.holds(partition_, target, tags.offset));
  }

  /// Stops the job if a target lacks the rows of this shape that the source is passing over.
  void demand_stored(const Shape& shape, const ShapeRoute& route, bool deletes) {
    constexpr size_t kMostRemembered = 4096;
    if (skipped_shapes_.size() == kMostRemembered) skipped_shapes_.clear();
    if (!skipped_shapes_.insert(shape.id * 2 + (deletes ? 1 : 0)).second) return;
    for (const TableName& name : route.targets) {
      if (deletes) {
        pass_over_removal(routes_.map(shape.table, name));
      } else {
        writer_.demand_stored(partition_, name, dead_letters_);
      }
    }
  }

  /// Tells the writer that what an earlier run has applied may have taken the target's last row.
  void pass_over_removal(const TableMapping& mapping) {
    if (mapping.target->table) writer_.demand_stored(partition_, mapping.target->name, /*may_be_empty=*/true);
  }

  /// For a change that the target has dealt with, and that an earlier run may have set aside.
  void reject_again(const Change& change, const ShapeRoute& route, size_t target, uint64_t place) {
    if (!dead_letters_) return;
    has_changes_ = true;
    rejector_.try_held(change, route, target, row_tags(place));
  }

  /// For a TRUNCATE or DROP of the source table.
  void note_emptied(const TableMapping& mapping, ChangeTags tags) {
    if (tags.already_stored) pass_over_removal(mapping);
    resent_.forget(mapping.target->name);
    snapshots_.note_emptied(mapping, holds(mapping.target->name, tags));
  }

  /// Tells later runs to show the changes before their start to `recall`. A file is read from its start anyway.
  void ask_for_recall(uint64_t offset) {
    asked_for_recall_ = true;
    if (!options_.traits.repeats || options_.bad_rows == BadRows::kRefuse) return;
    const Marks marks = writer_.read_marks(options_.partition);
    if (const auto found = marks.find(kRecallMark); found != marks.end() && found->second.offset <= offset) return;
    writer_.set_mark(options_.partition, kRecallMark, Position{offset}, MarkStorage::kWithPositions);
  }

  /// Learns the source table's columns from a row that an earlier run has stored. Changes no target.
  void record_skipped(const Change& change, ShapeRoute& route) {
    if (route.skipped_version[change.all_columns] == route.history->version()) return;
    for (const TableName& name : route.targets) job_.note_mapping(change.shape().table, name);
    route.history->record(*change.after.shape, change.all_columns, /*skipped=*/true);
    route.skipped_version[change.all_columns] = route.history->version();
  }

  /// Alters the targets if the row shows that the source has changed its columns.
  void follow_drift(const Change& change, ShapeRoute& route, ChangeTags tags) {
    const Shape& shape = *change.after.shape;
    // After another partition's statement has removed a column, one of that name is not what earlier rows showed.
    const uint64_t removals = job_.count_removals(shape.table);
    if (std::exchange(known_removals_[shape.table.full_id()], removals) != removals)
      route.history->record(Ddl{.kind = Ddl::Kind::kDropTable});
    const SchemaDrift drift = route.history->compare(shape, change.all_columns, options_.traits);
    if (drift.is_first || !drift.added.empty() || !drift.retyped.empty() || !drift.missing.empty()) {
      for (const TableName& name : route.targets) {
        if (holds(name, tags)) continue;
        parked_.try_row(shape.table, name, tags.place, [&] {
          const TableMapping mapping = routes_.map(shape.table, name);
          prepare_target(mapping, change, tags.place);
          if (mapping.target->table) Evolution(mapping).follow(drift, change, tags.place);
        });
      }
    }
    // An update cannot complete the history, since the table may have large values that no row has shown.
    const bool shows_drop = drift.all_columns && !change.all_columns;
    route.history->record(shape, drift.all_columns, /*skipped=*/shows_drop && !route.history->complete());
    route.written_version[change.all_columns] = route.history->version();
  }

  Subtask& subtask_;
  JobState& job_ = subtask_.job;
  Writer& writer_ = subtask_.writer;
  ChangeSinkOptions options_;
  Partition partition_ = writer_.partition(options_.partition);
  const bool dead_letters_;
  RouteRegister register_{subtask_, options_, std::bind_front(&PartitionSink::holds, this)};
  KeyTracker keys_{subtask_, options_.traits};
  PartitionRoutes routes_{subtask_, options_};
  ShadowTables shadows_{routes_};
  ResentChanges resent_{routes_, options_.continues_stream};
  LateRows late_rows_{subtask_, options_};
  bool asked_for_recall_ = false;
  SnapshotCheck snapshots_{routes_, options_};
  /// For each database that was dropped, the tables that have been created in it since.
  std::map<std::string, std::set<std::string>> remade_tables_;
  std::map<std::string, uint64_t> known_removals_;  ///< By source table; see `JobState::count_removals`.
  std::unordered_set<uint64_t> skipped_shapes_;
  std::optional<LetterReplay> replay_;  ///< Set if the changes come from dead letters.
  MendedRows mended_{job_.letters()};
  RowRejector rejector_{routes_, keys_, options_, replay_, dead_letters_};
  ParkedTargets parked_{subtask_, options_, keys_, partition_};
  bool has_changes_ = false;
  bool rejects_all_ = false;  ///< `reject` has condemned the whole open transaction.
  std::optional<uint64_t> last_offset_;
};

}  // namespace

std::unique_ptr<ChangeSink> Pipeline::open(ChangeSinkOptions options) {
  Subtask& subtask = subtasks_.at(options.subtask);
  return std::make_unique<PartitionSink>(subtask, std::move(options));
}

}  // namespace starsink::pipeline
