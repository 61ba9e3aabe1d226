#include "sink/commit/positions.h"

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <variant>

#include "base/keyless.h"
#include "sink/protocol/stored_rows.h"

namespace starsink::sink {
namespace {

/// How far exactly-once has got in the table of this rank, which may be ahead of the partition.
std::optional<Position> position_of_table(const Progress& progress, uint64_t rank) {
  std::optional<Position> furthest = progress.position;
  for (const PartialCommit& partial : progress.partial_commits) {
    if (rank <= partial.last_rank && (!furthest || partial.position.offset > furthest->offset))
      furthest = partial.position;
  }
  return furthest;
}

}  // namespace

Positions::Positions(Session& session, CommitProtocol& protocol, TableAdmin& admin, Ledger* ledger,
                     const LogDictionary& dictionary)
    : ids(session),
      store(session, protocol, admin),
      keeper(session, protocol, store, ids),
      keyed(session, keeper, store, dictionary),
      sources(keeper),
      repeats(session.context, keeper, keyed, sources, dictionary),
      filled(session, store),
      targets(session, store, ids, filled),
      marks(session, store, [this](const std::string& partition) { return stores_positions(partition); }),
      parking(session, keyed, marks, dictionary),
      session_(session),
      admin_(admin),
      context_(session.context),
      ledger_(ledger),
      dictionary_(dictionary) {}

Task<std::vector<StoredPositions>> Positions::resume(std::vector<std::string> partitions, ResumeOptions options) {
  if (ledger_ != nullptr) co_await ledger_->claim(partitions, options.still_assigned);
  std::vector<StoredPositions> stored;
  if (partitions.empty()) co_return stored;

  // A lane finds records that appear later by itself, so only a partition's own position needs a fresh look.
  const bool needs_own = ledger_ != nullptr || options.keep != KeepPosition::kNever;
  if (!std::exchange(discovered_, true) || needs_own) co_await store.discover();
  PositionStore::Records records = co_await store.read_everywhere(partitions);
  const std::set<std::string> wanted(partitions.begin(), partitions.end());
  std::erase_if(records, [&](const PositionRecord& record) { return !wanted.contains(record.partition); });

  if (ledger_ == nullptr && !context_.config.job_name.empty()) {
    co_await inherit_from_exactly_once(records);
    if (options.either_semantic) co_await copy_committed_positions(partitions, records);
  }
  const ResumeOptions asked = options;
  const bool whole_files = is_whole_file(options);
  // Under exactly-once, the keeper only honours the tables' positions from a time when the job was at-least-once.
  if (ledger_ != nullptr) options.keep = KeepPosition::kNever;
  keeps_any_ = keeps_any_ || options.keep != KeepPosition::kNever;
  stored = co_await keeper.resume(partitions, options, records);

  std::map<std::string, PositionStore::Records> marked;
  for (const PositionRecord& record : records) {
    if (record.kind == PositionRecord::Kind::kMark) marked[record.partition].push_back(record);
  }
  std::map<std::string, bool> has_position;
  for (size_t i = 0; i < partitions.size(); ++i) {
    if (ledger_ != nullptr) {
      const std::optional<Position>& committed = ledger_->claimed(partitions[i])->stored.position;
      std::optional<Position>& position = stored[i].position;
      stored[i].from_at_least_once =
          options.either_semantic && position && (!committed || committed->offset <= position->offset);
      if (!stored[i].from_at_least_once) position = committed;
    }
    if (stored[i].position || !stored[i].tables.empty()) context_.resumed = true;
    has_position[partitions[i]] = stored[i].position.has_value();
    // Under exactly-once the marks of a partition whose position has expired tell of another input.
    if (ledger_ != nullptr && !stored[i].position) marked.erase(partitions[i]);
    marks.adopt(partitions[i], marked[partitions[i]]);
    keyed.release(partitions[i]);
    parking.adopt(partitions[i], asked, marked[partitions[i]]);
    if (!options.edited) repeats.expect(partitions[i], stored[i].tables);
  }
  if (options.check_targets) co_await targets.watch(has_position, records, whole_files);
  co_return stored;
}

Task<> Positions::inherit_from_exactly_once(PositionStore::Records& records) {
  std::map<std::string, PositionStore::Records> by_database;
  for (const PositionRecord& record : records) {
    if (record.kind == PositionRecord::Kind::kTarget) by_database[record.table.database].push_back(record);
  }
  for (const auto& group : by_database) {
    ProgressStore committed(session_, group.first);
    const auto found =
        co_await databases_with_table(session_, committed.table_name(ProgressStore::kProgress), group.first);
    if (found.empty()) continue;
    std::vector<std::string> partitions;
    for (const PositionRecord& target : group.second) partitions.push_back(target.partition);
    auto progress = co_await committed.progress(partitions);

    PositionStore::Change change;
    for (const PositionRecord& target : group.second) {
      // At-least-once does not tell when the source empties the table.
      change.deleted.push_back(FilledTables::filled_record(target.table));
      const auto position = position_of_table(progress[target.partition], context_.table(target.table)->rank);
      if (!position) continue;
      const auto info = co_await admin_.describe(target.table);
      if (!info || (info->schema.keyed() && !may_be_keyless(info->schema))) continue;
      PositionRecord lane = target;
      lane.kind = PositionRecord::Kind::kTable;
      lane.id = session_.random_id();
      // The rows were not counted. This count only puts the record ahead of the table's older ones.
      lane.progress = {.position = position, .rows = 1};
      for (const PositionRecord& older : records) {
        if (older.partition == lane.partition && older.table == lane.table)
          lane.progress.rows = std::max(lane.progress.rows, older.progress.rows + 1);
      }
      const auto is_further = [&](const PositionRecord& other) {
        return other.partition == lane.partition && other.table == lane.table && other.progress.position &&
               other.progress.position->offset >= position->offset;
      };
      if (std::ranges::none_of(records, is_further)) change.stored.push_back(lane);
      // The target's record goes, so that the position does not come back after the table has been emptied.
      change.deleted.push_back(target);
    }
    co_await store.write(group.first, change);
    records.insert(records.end(), change.stored.begin(), change.stored.end());
  }
}

Task<> Positions::copy_committed_positions(std::vector<std::string> partitions, PositionStore::Records& records) {
  if (!ledger_databases_) {
    const Config& config = context_.config;
    std::string only;
    if (config.multi_table && context_.knows_database()) only = context_.stored_name(context_.database());
    const std::string table = config.progress_table_prefix + ProgressStore::kProgress;
    ledger_databases_ = co_await databases_with_table(session_, table, only);
  }
  std::map<std::string, uint64_t> kept;
  for (const PositionRecord& record : records) {
    if (record.kind == PositionRecord::Kind::kPartition && record.progress.position)
      kept[record.partition] = std::max(kept[record.partition], record.progress.position->offset);
  }
  for (const std::string& database : *ledger_databases_) {
    PositionStore::Change change;
    try {
      ProgressStore committed(session_, database);
      auto progress = co_await committed.progress(partitions);
      for (const std::string& partition : partitions) {
        const std::optional<Position>& position = progress[partition].position;
        if (!position || position->offset <= kept[partition]) continue;
        change.stored.push_back({.kind = PositionRecord::Kind::kPartition,
                                 .id = session_.random_id(),
                                 .partition = partition,
                                 .table = {database, ""},
                                 .progress = {.position = position}});
      }
      if (change.stored.empty()) continue;
      records.insert(records.end(), change.stored.begin(), change.stored.end());
      co_await store.create(database, "the positions of exactly-once are kept");
      co_await store.write(database, change);
    } catch (const Error& error) {
      // The tables may be another job's, and a job that needs no positions needs neither a grant nor DDL.
      const bool lacks_table = error.kind() == ErrorKind::kConfig && !change.stored.empty();
      if (error.kind() != ErrorKind::kDenied && !lacks_table) throw;
    }
  }
}

void Positions::release(const std::string& partition) {
  if (ledger_ != nullptr) ledger_->release(partition);
  // A restart reads a held file again. If a keyed table gets lanes later, it needs one from that file too, or it would
  // take the file's rows again and skip the newer ones.
  if (!parking.release(partition)) {
    keeper.release(partition);
    keyed.release(partition);
  }
  sources.release(partition);
  repeats.expect(partition, {});
  targets.release(partition);
  marks.release(partition);
}

Task<bool> Positions::store_now(SharedTable& table, std::string partition, bool may_be_emptied) {
  if (!keeper.resumed(partition)) co_return false;
  const bool is_allowed = co_await keyed.ask_for_lanes(table);
  if (!is_allowed) co_return false;
  const SchemaStep no_change{.table = &table};
  co_await repeats.before_change(no_change);
  if (may_be_emptied) co_await keyed.note_emptied(table);
  co_return true;
}

bool Positions::stores_positions(const std::string& partition) {
  return keeper.resumed(partition) &&
         (ledger_ != nullptr || keeper.keeps_position(partition) || !keeper.lanes(partition).empty());
}

Task<bool> Positions::before_step(const Shipment& shipment, SchemaStep step) {
  if (step.change == nullptr) {
    const bool repeated = co_await repeats.repeats_truncate(shipment, step);
    co_return !repeated;
  }
  co_await repeats.before_change(step);
  if (!std::holds_alternative<DropTable>(*step.change)) co_return true;
  co_await repeats.before_drop(step);
  const std::set<std::string> no_others;
  co_await targets.accept_any(step.table->name, no_others);
  co_return true;
}

Task<> Positions::before_truncate(const Shipment& shipment, SchemaStep step) {
  co_await keyed.note_emptied(*step.table);
  co_await keyed.note_emptied_while_parked(step.table->name);
  co_await filled.forget(step.table->name);
  step.table->may_be_empty = true;
  // The transaction's earlier rows for the table are never sent, and they may be the partition's only ones.
  const Entry* end = EndFinder(shipment).positioned(step.txn);
  if (end == nullptr || !targets.watches(dictionary_.partitions[end->partition])) co_return;
  TargetRegister::Uses uses;
  uses[step.table].insert(dictionary_.partitions[end->partition]);
  const std::vector<const SharedTable*> alone(1, step.table);
  co_await ids.look_up(alone);
  co_await targets.announce(uses);
}

Task<> Positions::after_step(const Shipment& shipment, SchemaStep step) {
  if (step.change == nullptr) co_await repeats.note_truncate(shipment, step);
  if (step.change == nullptr || std::holds_alternative<DropTable>(*step.change))
    co_await filled.forget(step.table->name);
}

Task<TargetRegister::Uses> Positions::before_commit(const Shipment& shipment, BatchSlice slice) {
  const TargetRegister::Uses uses = target_uses(shipment, slice);
  co_await targets.check(uses);
  co_await targets.announce(uses);
  std::vector<TableName> ending_with_delete;
  for (const TableRows& rows : shipment.tables) {
    const auto runs = rows.in(slice);
    if (runs.empty() || runs.back().entries().back().kind != EntryKind::kRemove) continue;
    ending_with_delete.push_back(rows.table->name);
    rows.table->may_be_empty = true;
  }
  co_await filled.before_deletes(std::move(ending_with_delete));
  co_return uses;
}

TargetRegister::Uses Positions::target_uses(const Shipment& shipment, const BatchSlice& slice) const {
  TargetRegister::Uses uses;
  if (!targets.watches_any()) return uses;
  for (const TableRows& rows : shipment.tables) {
    for (const uint32_t number : partitions_of(rows.in(slice))) {
      if (targets.watches(dictionary_.partitions[number])) uses[rows.table].insert(dictionary_.partitions[number]);
    }
  }
  return uses;
}

std::map<std::string, Position> Positions::reached(const Batch& batch, TxnRange txns) const {
  std::map<std::string, Position> positions;
  if (!keeps_any_) return positions;
  std::unordered_map<uint32_t, const Entry*> furthest;
  for (const EntryRun& run : within(batch.ends, txns)) {
    if (!run.first->has_position || batch.refusal_of(run) != nullptr) continue;
    const Entry*& end = furthest[run.first->partition];
    if (end == nullptr || run.first->key.low > end->key.low) end = run.first;
  }
  for (const auto& [number, end] : furthest) {
    const std::string& partition = dictionary_.partitions[number];
    if (keeper.keeps_position(partition)) positions[partition] = position_at(*end);
  }
  return positions;
}

}  // namespace starsink::sink
