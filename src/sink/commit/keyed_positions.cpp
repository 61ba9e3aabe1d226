#include "sink/commit/keyed_positions.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/text.h"

namespace starsink::sink {
namespace {

/// Hashing would slow down the large loads of plain rows, which hardly ever need a position. The hash only serves to
/// find a table's place in an edited input, and without it that input stops the run.
constexpr uint64_t kMostPlainRowsHashed = 1'000'000;

constexpr std::string_view kRepeatMayStop =
    "some changes take values from stored rows, but no position can be kept, so a run that reads them again may stop";
constexpr std::string_view kRepeatShowsOlderValues =
    "no position can be kept, so keyed tables will show older values while the parked table catches up";
constexpr std::string_view kRepeatIsApplied =
    "no position can be kept, so keyed tables take the changes that are read again";

}  // namespace

void count_rows(const Shipment& shipment, std::span<const EntryRun> runs, TableProgress& progress) {
  for (const EntryRun& run : runs) {
    for (const Entry& row : run.entries())
      progress.hash = XXH3_64bits_withSeed(row.text().data(), row.text_size, progress.hash);
    progress.rows += run.count;
    if (run.count > 1) batch_of(shipment, run.txn).trim_spills();
  }
}

void count_input(const Entry& end, TableProgress& progress) {
  // The result is stored, so the formula must not change.
  const uint64_t mixed = (progress.input_hash + input_hash_at(end)) * 0x9E3779B97F4A7C15;
  progress.input_hash = input_hash_at(end) == 0 ? 0 : mixed ^ (mixed >> 32U);
}

void count_truncate(const Entry& end, TableProgress& progress) {
  if (std::exchange(progress.truncated_at, end.key.low) == end.key.low) return;
  progress.hash = XXH3_64bits_withSeed("", 0, progress.hash);
  ++progress.rows;
  count_input(end, progress);
}

Task<bool> KeyedPositions::start_lanes(SharedTable& table) {
  const Config& config = session_.context.config;
  if (config.semantic == Semantic::kExactlyOnce || config.dry_run || !keeper_.resumed_any()) co_return false;
  if (!keeper_.tracks(table.name)) {
    if (!table.needs_position && !table.runs_ahead) co_return false;
    const std::string_view result = table.needs_position ? kRepeatMayStop : kRepeatShowsOlderValues;
    const std::optional<Error> refusal = co_await find_refusal(table.name.database, result);
    if (refusal && table.needs_position) table.lacks_position = true;
    if (refusal && table.reuses_keys && !keeper_.has_only_whole_files()) {
      throw Error(
          refusal->kind(),
          fmt::format("table {}: a row takes a key that another row had, and leaves values out. If that were "
                      "read again it could get another row's values, so the table needs a position. {}. Its {}",
                      printable(table.name.text()), how_to_allow_positions(table.name.database), refusal->what()));
    }
    if (refusal) co_return false;
  }
  table.has_position = true;

  const std::string name = table.name.text();
  const std::vector<std::string> partitions = counted_partitions(table);
  if (partitions.empty()) co_return true;
  co_await keeper_.open_lanes(table, partitions);
  std::vector<Lane*> started;
  for (const auto& [partition, progress] : counts_of(table)) {
    Lane& lane = keeper_.lanes(partition).at(name);
    if (!lane.stored.is_before(progress)) continue;
    lane.stored = progress;
    lane.unsaved = true;
    started.push_back(&lane);
  }
  counted_.erase(name);
  co_await keeper_.save(started);
  co_return true;
}

Task<bool> KeyedPositions::ask_for_lanes(SharedTable& table) {
  if (!keeper_.tracks(table.name)) {
    // A later run honours a position only if it can see that the table has not been emptied.
    const std::optional<bool> empty = co_await is_empty(session_, table.name);
    if (!empty) co_return false;
    const std::optional<Error> refusal = co_await find_refusal(table.name.database, kRepeatIsApplied);
    if (refusal) co_return false;
  }
  table.needs_position = true;
  co_return true;
}

std::vector<std::string> KeyedPositions::counted_partitions(const SharedTable& table) const {
  std::vector<std::string> partitions;
  if (const auto found = counted_.find(table.name.text()); found != counted_.end()) {
    for (const auto& entry : found->second) partitions.push_back(entry.first);
  }
  return partitions;
}

std::vector<SharedTable*> KeyedPositions::counted_tables() const {
  std::vector<SharedTable*> tables;
  for (const auto& entry : counted_) tables.push_back(tables_.at(entry.first));
  return tables;
}

std::map<std::string, TableProgress>& KeyedPositions::counts_of(SharedTable& table) {
  const std::string name = table.name.text();
  tables_[name] = &table;
  return counted_[name];
}

/// Tries each thing that the keeper will do with the positions table.
Task<std::optional<Error>> KeyedPositions::find_refusal(std::string database, std::string_view result) {
  if (const auto known = refusals_.find(database); known != refusals_.end()) co_return known->second;
  const std::vector<std::string> no_partition(1, session_.random_id());
  PositionStore::Change nothing;
  nothing.deleted.push_back({.id = no_partition.front(), .partition = no_partition.front()});
  std::optional<Error> refusal;
  try {
    co_await store_.create(database, "position is kept");
    co_await store_.read(database, no_partition);
    co_await store_.write(database, nothing);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig && error.kind() != ErrorKind::kDenied) throw;
    session_.context.log(LogLevel::kWarning, fmt::format("{}. A table's {}", result, error.what()));
    refusal = error;
  }
  co_return refusals_[database] = refusal;
}

Task<> KeyedPositions::note_commit(const Shipment& shipment, BatchSlice slice) {
  if (session_.context.config.semantic == Semantic::kExactlyOnce || !keeper_.resumed_any()) co_return;
  for (const TableRows& rows : shipment.tables) {
    const std::span<const EntryRun> runs = rows.in(slice);
    if (runs.empty()) continue;
    count(shipment, *rows.table, runs);
    if (!keeper_.tracks(rows.table->name) || runs.back().entries().back().kind != EntryKind::kRemove) continue;
    const std::optional<bool> empty = co_await is_empty(session_, rows.table->name);
    if (!empty.value_or(false)) continue;
    co_await note_emptied(*rows.table);
    co_await note_emptied_while_parked(rows.table->name);
  }
}

void KeyedPositions::count(const Shipment& shipment, SharedTable& table, std::span<const EntryRun> runs) {
  struct Counted {
    TableProgress* progress = nullptr;  ///< Null if the partition has no positions, or has a lane.
    std::optional<TxnNumber> last;
  };
  const bool hashes = table.moves_to_free_keys || rows_counted_ < kMostPlainRowsHashed;
  rows_counted_ += runs.size();
  const std::string name = table.name.text();
  std::unordered_map<uint32_t, Counted> partitions;
  auto current = partitions.end();
  EndFinder ends(shipment);
  for (const EntryRun& run : runs) {
    const uint32_t number = run.first->partition;
    if (current == partitions.end() || current->first != number) {
      const auto [found, is_new] = partitions.try_emplace(number);
      const std::string& partition = dictionary_.partitions[number];
      if (is_new && keeper_.resumed(partition) && !keeper_.lanes(partition).contains(name))
        found->second.progress = &counts_of(table)[partition];
      current = found;
    }
    Counted& counted = current->second;
    if (counted.progress == nullptr) continue;
    const bool starts_transaction = std::exchange(counted.last, TxnNumber{run.txn}) != run.txn;
    if (hashes) {
      count_rows(shipment, {&run, 1}, *counted.progress);
      if (const Entry* end = starts_transaction ? ends.positioned(run.txn) : nullptr)
        count_input(*end, *counted.progress);
    } else {
      counted.progress->rows += run.count;
      counted.progress->input_hash = 0;
    }
  }
  for (const auto& [number, counted] : partitions) {
    if (counted.progress == nullptr) continue;
    if (const Entry* end = EndFinder(shipment).positioned(counted.last.value()))
      counted.progress->position = position_at(*end);
  }
}

void KeyedPositions::note_truncate(SharedTable& table, const std::string& partition, const Entry& end) {
  count_truncate(end, counts_of(table)[partition]);
}

Task<> KeyedPositions::note_emptied(const SharedTable& table) {
  const SchemaRef schema = table.schema();
  if (!schema || !schema->keyed() || session_.context.config.semantic == Semantic::kExactlyOnce) co_return;
  const std::vector<Lane*> lanes = keeper_.lanes_into(table.name);
  for (Lane* lane : lanes) lane->unsaved = !std::exchange(lane->stored.emptied, true) || lane->unsaved;
  co_await keeper_.save(lanes);
}

Task<> KeyedPositions::note_emptied_while_parked(TableName table) {
  if (session_.context.parked.count() == 0 || !store_.known_in(table.database)) co_return;
  const std::set<std::string> streams = session_.context.parked.streams();
  std::vector<Lane*> lanes = keeper_.lanes_into(table);
  std::erase_if(lanes, [&](const Lane* lane) { return !streams.contains(lane->partition); });
  for (Lane* lane : lanes) lane->unsaved = !std::exchange(lane->stored.emptied, true) || lane->unsaved;
  co_await keeper_.save(lanes);
  if (session_.context.config.parallelism == 1) co_return;

  // Each record keeps its id, so that the next write of its subtask replaces it as usual. One with a sent batch is
  // left alone, since those rows may yet arrive.
  PositionStore::Change change;
  change.stored = co_await store_.read_table(table, 0);
  std::erase_if(change.stored, [&](const PositionRecord& record) {
    return record.kind != PositionRecord::Kind::kTable || !store_.is_own(record) || record.sent ||
           record.progress.emptied || !streams.contains(record.partition);
  });
  for (PositionRecord& record : change.stored) record.progress.emptied = true;
  co_await store_.write(table.database, change);
}

void KeyedPositions::release(const std::string& partition) {
  for (auto& table : counted_) table.second.erase(partition);
}

}  // namespace starsink::sink
