#include "sink/protocol/position_keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "base/text.h"
#include "starsink/mark.h"

namespace starsink::sink {
namespace {

using FinalState = CommitProtocol::FinalState;
using RecordKind = PositionRecord::Kind;

/// No table has this id, so a lane that has it is opened anew.
constexpr uint64_t kDroppedTable = UINT64_MAX;

Error forgotten_batch(const TableName& table, const SentBatch& sent) {
  return Error::in_doubt(
      ErrorKind::kBadData,
      fmt::format("table {}: the rows of {} were sent under label {}, and StarRocks no longer knows whether it "
                  "committed. No key would undo a repeat, so they are not sent again. {}",
                  printable(table.text()), printable(sent.places, 1000), printable(sent.transaction.label, 128),
                  ways_out_of_doubt(table, sent.transaction.label)),
      sent.transaction.label);
}

Error replaced_table(const Lane& lane) {
  return {ErrorKind::kConfig,
          fmt::format(
              "table {0} is not the one into which {1} was loaded, but it has rows, so the stored position "
              "may not fit it. If the old table's rows were copied into it, run 'starsink reset PIPELINE --table {0} "
              "--holds all'; to load them again, run it with '--holds nothing'",
              printable(lane.table.text()), printable(lane.partition))};
}

}  // namespace

PositionKeeper::PositionKeeper(Session& session, CommitProtocol& protocol, PositionStore& store, TableIds& ids)
    : session_(session), protocol_(protocol), store_(store), ids_(ids), writer_(session.random_id()) {}

/// Runs one task at a time, so that no lane is read between a table's examination and its first rows.
Task<> PositionKeeper::take_turn(Task<> task) {
  while (turn_taken_) co_await turn_free_;
  turn_taken_ = true;
  std::exception_ptr error;
  try {
    co_await task;
  } catch (...) {
    error = std::current_exception();
  }
  turn_taken_ = false;
  turn_free_.notify();
  if (error) std::rethrow_exception(error);
}

// Reading.

Task<std::vector<StoredPositions>> PositionKeeper::resume(std::vector<std::string> partitions, ResumeOptions options,
                                                          PositionStore::Records records) {
  for (const auto& name : partitions)
    partitions_[name] = {
        options.keep, options.edited, is_whole_file(options), options.either_semantic, {.partition = name}};
  for (const PositionRecord& record : records) {
    // Only its own position can show that a file which was held has been read to its end since.
    if (record.kind == RecordKind::kMark && record.table.table == kHeldMark && options.keep != KeepPosition::kNever)
      partitions_.at(record.partition).keep = KeepPosition::kAlways;
    if (record.kind != RecordKind::kPartition) continue;
    Lane& own = partitions_.at(record.partition).own;
    if (own.table.database.empty()) own.table.database = record.table.database;
    if (own.table.database == record.table.database) own.records.insert(record.id);
    if (!options.edited && own.stored.is_before(record.progress)) own.stored = record.progress;
  }
  co_await take_turn(resume_lanes(std::move(records)));

  std::vector<StoredPositions> all;
  for (const auto& name : partitions) {
    const KeptPartition& kept = partitions_.at(name);
    StoredPositions& stored = all.emplace_back(StoredPositions{kept.own.stored.position});
    for (const auto& [unused, lane] : kept.lanes) {
      if (lane.stored.position && !lane.unknowable) stored.tables.push_back({lane.table, *lane.stored.position});
    }
  }
  co_return all;
}

Task<> PositionKeeper::resume_lanes(PositionStore::Records records) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> by_table;
  for (const PositionRecord& record : records) {
    if (record.kind == RecordKind::kTable)
      by_table[{record.table.database, record.table.table}].insert(record.partition);
  }
  for (const auto& group : by_table) {
    const TableName table{group.first.first, group.first.second};
    std::optional<uint64_t> id = empty_tables_.examined_id(table);
    if (!id) id = co_await ids_.read(table);
    // A job with no name also finds the records of other pipelines, whose tables it may not be allowed to read.
    bool readable = false;
    if (id) readable = co_await empty_tables_.examine(table, *id);
    const std::vector<std::string> partitions(group.second.begin(), group.second.end());
    if (readable) co_await read_lanes(table, *id, partitions);
  }
}

std::vector<Lane*> PositionKeeper::lanes_into(const TableName& table) {
  std::vector<Lane*> found;
  if (!tracks(table)) return found;
  const std::string name = table.text();
  for (auto& partition : partitions_) {
    const auto lane = partition.second.lanes.find(name);
    if (lane != partition.second.lanes.end() && lane->second.table_id != kDroppedTable) found.push_back(&lane->second);
  }
  return found;
}

Task<> PositionKeeper::open_lanes(const SharedTable& table, std::vector<std::string> partitions) {
  const std::vector<const SharedTable*> tables(1, &table);
  co_await ids_.look_up(tables);
  const std::string name = table.name.text();
  std::erase_if(partitions, [&](const std::string& partition) {
    const auto found = lanes(partition).find(name);
    return found != lanes(partition).end() && found->second.table_id == ids_.of(table) && !found->second.outdated;
  });
  if (!partitions.empty()) co_await take_turn(open_lanes_now(table, std::move(partitions)));
}

Task<> PositionKeeper::open_lanes_now(const SharedTable& table, std::vector<std::string> partitions) {
  const std::string name = printable(table.name.text());
  co_await store_.create(table.name.database,
                         fmt::format("no key of table {} would undo a repeat, so its position is kept", name));
  const uint64_t id = ids_.of(table);
  const bool readable = co_await empty_tables_.examine(table.name, id);
  if (!readable) {
    throw Error(ErrorKind::kDenied,
                fmt::format("table {} has a stored position, which holds only if the table has not been emptied; grant "
                            "the account SELECT on it",
                            name));
  }
  co_await read_lanes(table.name, id, std::move(partitions));
}

Task<> PositionKeeper::read_lanes(TableName table, uint64_t table_id, std::vector<std::string> partitions) {
  tracked_.insert(table.text());
  PositionStore::Records records;
  if (store_.known_in(table.database)) records = co_await store_.read(table.database, partitions);
  std::map<std::string, PositionStore::Records> by_partition;
  for (PositionRecord& record : records) by_partition[record.partition].push_back(std::move(record));

  std::vector<Lane*> opened;
  for (const std::string& partition : partitions) {
    KeptPartition& kept = partitions_.at(partition);
    Lane& lane = kept.lanes[table.text()];
    const bool is_new = lane.table != table || lane.table_id != table_id;
    if (is_new) lane = {partition, table, table_id};
    co_await cover(lane, by_partition[partition]);
    if (lane.in_doubt) {
      // The label's owner may have stored its outcome since the read.
      const std::vector<std::string> alone(1, partition);
      const PositionStore::Records again = co_await store_.read(table.database, alone);
      co_await cover(lane, again);
    }
    if (is_new && kept.edited && (lane.stored.rows > 0 || lane.stored.truncated_at)) lane.passed.emplace();
    opened.push_back(&lane);
  }
  co_await save(opened);
}

bool PositionKeeper::belongs(const PositionRecord& record, const Lane& lane) const {
  return record.kind == RecordKind::kTable && record.partition == lane.partition && !empty_tables_.is_void(record.id) &&
         (record.table == lane.table || (lane.table_id != 0 && record.table_id == lane.table_id));
}

/// Whether the source may write rows again that a table's record covers.
bool PositionKeeper::may_come_again(const PositionRecord& record) const {
  const auto kept = partitions_.find(record.partition);
  if (kept == partitions_.end() || !kept->second.reads_once || record.sent) return true;
  const std::optional<Position>& own = kept->second.own.stored.position;
  return record.progress.position && (!own || own->offset < record.progress.position->offset);
}

/// Settles the labels in the lane's records, and moves the lane to the furthest point that any of them proves.
Task<> PositionKeeper::cover(Lane& lane, const PositionStore::Records& records) {
  lane.outdated = false;
  lane.unknowable.reset();
  lane.in_doubt.reset();
  const SentBatch* forgotten = nullptr;
  bool has_other_table = false;
  for (const PositionRecord& record : records) {
    if (!belongs(record, lane)) continue;
    lane.records.insert(record.id);
    if (!is_same_table(record.table_id, lane.table_id)) {
      has_other_table = has_other_table || may_come_again(record);
      continue;
    }
    if (lane.stored.is_before(record.progress)) lane.stored = record.progress;
    if (!record.sent || record.id.starts_with(writer_)) continue;
    const FinalState fate = co_await fates_.settle(*record.sent);
    lane.unsaved = true;
    if (fate == FinalState::kVisible && lane.stored.is_before(record.sent->reaches)) lane.stored = record.sent->reaches;
    if (fate == FinalState::kForgotten && (forgotten == nullptr || forgotten->reaches.is_before(record.sent->reaches)))
      forgotten = &*record.sent;
  }
  if (std::ranges::any_of(lane.records, [&](const std::string& id) { return empty_tables_.was_emptied(id); }))
    lane.stored.emptied = lane.unsaved = true;
  if (forgotten != nullptr && lane.stored.is_before(forgotten->reaches)) {
    lane.in_doubt = forgotten->reaches;
    lane.unknowable = forgotten_batch(lane.table, *forgotten);
  } else if (has_other_table && !lane.stored.position) {
    lane.unknowable = replaced_table(lane);
  }
}

// Writing.

std::string PositionKeeper::replace_records(Lane& lane, std::optional<SentBatch> sent, PositionStore::Change& change) {
  std::string id = fmt::format("{}-{}", writer_, ++last_record_);
  for (const std::string& covered : lane.records)
    change.deleted.push_back({.id = covered, .partition = lane.partition});
  change.stored.push_back({.kind = lane.table.table.empty() ? RecordKind::kPartition : RecordKind::kTable,
                           .id = id,
                           .partition = lane.partition,
                           .table = lane.table,
                           .table_id = lane.table_id,
                           .progress = lane.stored,
                           .sent = std::move(sent)});
  lane.records.insert(id);
  return id;
}

Task<> PositionKeeper::save(std::vector<Lane*> lanes) {
  std::erase_if(lanes, [](const Lane* lane) { return !lane->unsaved || lane->unknowable; });
  std::map<std::string, PositionStore::Change> changes;
  std::vector<std::string> ids;
  ids.reserve(lanes.size());
  for (Lane* lane : lanes) ids.push_back(replace_records(*lane, std::nullopt, changes[lane->table.database]));
  for (const auto& change : changes) co_await store_.write(change.first, change.second);
  for (size_t i = 0; i < lanes.size(); ++i) {
    lanes[i]->records = {ids[i]};
    lanes[i]->unsaved = false;
  }
}

Task<> PositionKeeper::before_drop(TableName table, std::set<std::string> partitions) {
  return take_turn(pass_on(std::move(table), std::move(partitions)));
}

Task<> PositionKeeper::pass_on(TableName table, std::set<std::string> partitions) {
  for (auto& partition : partitions_) {
    const auto lane = partition.second.lanes.find(table.text());
    if (lane != partition.second.lanes.end()) lane->second.table_id = kDroppedTable;
  }
  co_await empty_tables_.pass_on(std::move(table), std::move(partitions));
}

bool PositionKeeper::has_only_whole_files() const {
  return std::ranges::all_of(partitions_, [](const auto& partition) { return partition.second.whole_file; });
}

bool PositionKeeper::keeps_position(const std::string& partition) const {
  const auto found = partitions_.find(partition);
  if (found == partitions_.end()) return false;
  const KeptPartition& kept = found->second;
  return kept.keep == KeepPosition::kAlways || (kept.keep == KeepPosition::kWithKeyless && !kept.lanes.empty());
}

Task<> PositionKeeper::reach(std::map<std::string, Position> positions) {
  std::vector<Lane*> moved;
  for (auto& reached : positions) {
    Lane& own = partitions_.at(reached.first).own;
    if (own.stored.position && own.stored.position->offset >= reached.second.offset) continue;
    if (own.table.database.empty()) {
      // Before any table has been named, nothing has been stored that a restart could miss.
      if (!session_.context.knows_database()) continue;
      own.table.database = session_.context.database();
    }
    co_await store_.create(own.table.database, fmt::format("the position of {} is kept", printable(reached.first)));
    own.stored.position = std::move(reached.second);
    own.unsaved = true;
    moved.push_back(&own);
  }
  co_await save(moved);
}

Task<size_t> PositionKeeper::vouch_for(TableName table, bool with_doubtful, std::string label) {
  const std::optional<uint64_t> id = co_await ids_.read(table);
  PositionStore::Records records = co_await store_.read_table(table, id.value_or(0));
  std::map<std::string, PositionStore::Records> by_partition;
  for (PositionRecord& record : records) {
    record.table_id = id.value_or(0);
    if (record.kind == RecordKind::kTable && store_.is_own(record)) by_partition[record.partition].push_back(record);
  }
  size_t count = 0;
  for (const auto& group : by_partition) {
    Lane lane{group.first, table, id.value_or(0)};
    co_await cover(lane, group.second);
    if (!label.empty() && (!lane.unknowable || lane.unknowable->label() != label)) continue;
    ++count;
    if (with_doubtful && lane.in_doubt) lane.stored = *lane.in_doubt;
    if (with_doubtful && label.empty()) lane.stored.sources.clear();
    lane.unknowable.reset();
    lane.unsaved = true;
    const std::vector<Lane*> alone(1, &lane);
    co_await save(alone);
  }
  co_return count;
}

}  // namespace starsink::sink
