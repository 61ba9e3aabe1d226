#include "sink/commit/repeat_filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/keyless.h"
#include "base/text.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {
namespace {

/// Whether loading these rows a second time leaves the table as it is after the first.
bool undoes_repeats(const TableSchema& schema, std::span<const EntryRun> runs, const LogDictionary& dictionary) {
  if (accumulates(schema)) return false;
  // Key columns keep their indexes in every layout.
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    if (!is_server_filled_key(schema.columns[i])) continue;
    for (const EntryRun& run : runs) {
      const auto omits_key = [&](const Entry& row) {
        const std::vector<bool>& listed = dictionary.layouts[row.layout]->listed;
        return i < listed.size() && !listed[i];
      };
      if (std::ranges::any_of(run.entries(), omits_key)) return false;
    }
  }
  return true;
}

bool notes_differ(std::string_view note, std::string_view other) {
  return !note.empty() && !other.empty() && Position::stable_part(note) != Position::stable_part(other);
}

Error other_input(const std::string& partition, const TableName& table, std::string_view sign,
                  std::string_view exception = {}) {
  return {
      ErrorKind::kBadData,
      fmt::format("{0} is not what was loaded into table {1}: {2}. No key would undo a repeat, so none of it goes "
                  "to that table. Put the original back{3}; or empty the table to load it anew; or, to add all of it "
                  "to the table's rows, run 'starsink reset PIPELINE --partition {0}'. If it has a key that its "
                  "rows state, 'starsink reset PIPELINE --table {1}' has only this table take them again",
                  printable(partition), printable(table.text()), sign, exception)};
}

Error changed_rows(const Lane& lane) {
  // The lane has not counted a row that the server refused, but the comparison of the original would.
  return other_input(lane.partition, lane.table,
                     fmt::format("its first {} row(s){} for the table have changed", lane.stored.rows,
                                 lane.stored.truncated_at ? " and TRUNCATEs" : ""),
                     ", unless StarRocks has refused one of its rows for the table");
}

/// Call when more of an edited input has been passed over. With the last thing that the table holds, the lane takes the
/// positions that this input has.
void end_passing_if_level(Lane& lane) {
  const TableProgress& passed = lane.passed.value();
  // After a schema change the same input gives other rows. The same rows come from other input once the file has been
  // saved in another form, or another table's row of the same transaction has been mended. So either will do.
  const bool has_same_rows = passed.rows == lane.stored.rows && passed.hash == lane.stored.hash;
  const bool compares_input = passed.input_hash != 0 && lane.stored.input_hash != 0;
  if (!has_same_rows && !(compares_input && passed.input_hash == lane.stored.input_hash)) {
    constexpr uint64_t kMostRowsOfAChange = 4;
    if (passed.rows >= lane.stored.rows * (compares_input ? kMostRowsOfAChange : 1)) throw changed_rows(lane);
    return;
  }
  if (passed.rows == lane.stored.rows) lane.stored.hash = passed.hash;
  lane.stored.input_hash = passed.input_hash;
  lane.stored.position = passed.position;
  lane.stored.truncated_at = passed.truncated_at;
  lane.passed.reset();
  lane.unsaved = true;
}

/// Passes over one transaction's rows in an edited input.
void pass_over(const Shipment& shipment, std::span<const EntryRun> runs, const Entry& end, Lane& lane) {
  count_rows(shipment, runs, lane.passed.value());
  count_input(end, *lane.passed);
  lane.passed->position = position_at(end);
  end_passing_if_level(lane);
}

}  // namespace

void RepeatFilter::expect(const std::string& partition, const std::vector<TablePosition>& tables) {
  expected_.erase(partition);
  for (const TablePosition& stored : tables) expected_[partition].emplace(stored.position.offset, stored);
}

void RepeatFilter::verify(const Batch& batch) {
  std::optional<uint32_t> partition;
  auto expected = expected_.end();
  for (size_t i = 0; i < batch.ends.size() && !expected_.empty(); ++i) {
    const Entry& end = *batch.ends[i].first;
    if (std::exchange(partition, uint32_t{end.partition}) != end.partition)
      expected = expected_.find(dictionary_.partitions[end.partition]);
    if (!end.has_position || expected == expected_.end()) continue;
    auto& waiting = expected->second;
    for (; !waiting.empty() && waiting.begin()->first <= end.key.low; waiting.erase(waiting.begin())) {
      const TablePosition& stored = waiting.begin()->second;
      caught_up_[stored.table.text()].try_emplace(expected->first, TxnNumber{batch.ends[i].txn});
      if (stored.position.offset == end.key.low && notes_differ(stored.position.note, end.text()))
        throw other_input(expected->first, stored.table, fmt::format("it differs at position {}", end.key.low));
    }
    if (!waiting.empty()) continue;
    expected_.erase(expected);
    expected = expected_.end();
  }
}

Task<bool> RepeatFilter::needs_lanes(SharedTable& table, SchemaRef schema, std::span<const EntryRun> runs) {
  if (!undoes_repeats(*schema, runs, dictionary_)) co_return true;
  if (!table.needs_position && !table.runs_ahead && !keeper_.tracks(table.name)) co_return false;
  for (const std::string& partition : keyed_.counted_partitions(table))
    caught_up_[table.name.text()].try_emplace(partition, 0);
  co_return co_await keyed_.start_lanes(table);
}

Task<std::map<uint32_t, Lane*>> RepeatFilter::lanes_of(const SharedTable& table, std::vector<uint32_t> partitions,
                                                       bool keyless) {
  const std::string name = table.name.text();
  std::erase_if(partitions, [&](uint32_t number) {
    const std::string& partition = dictionary_.partitions[number];
    return !keeper_.resumed(partition) || !((keyless && adds_lanes()) || keeper_.lanes(partition).contains(name));
  });
  std::vector<std::string> names;
  names.reserve(partitions.size());
  for (const uint32_t number : partitions) names.push_back(dictionary_.partitions[number]);
  try {
    if (!names.empty()) co_await keeper_.open_lanes(table, names);
    for (const std::string& partition : names) {
      if (const auto& unknowable = keeper_.lanes(partition).at(name).unknowable) throw Error(*unknowable);
    }
  } catch (const Error& error) {
    rethrow_blaming(table.name.table, error);
  }

  std::map<uint32_t, Lane*> lanes;
  for (const uint32_t number : partitions) {
    Lane& lane = keeper_.lanes(dictionary_.partitions[number]).at(name);
    sources_.verify(lane);
    lanes[number] = &lane;
  }
  co_return lanes;
}

Task<KeylessRows> RepeatFilter::filter(Shipment& shipment, BatchSlice slice) {
  KeylessRows keyless;
  for (TableRows& rows : shipment.tables) {
    const std::span<const EntryRun> runs = rows.in(slice);
    const SchemaRef schema = runs.empty() ? nullptr : rows.table->schema();
    if (!schema) continue;
    const bool is_keyless = co_await needs_lanes(*rows.table, schema, runs);
    if (!(is_keyless && adds_lanes()) && !keeper_.tracks(rows.table->name)) continue;

    const std::map<uint32_t, Lane*> lanes = co_await lanes_of(*rows.table, partitions_of(runs), is_keyless);
    const size_t advances = keyless.advances.size();
    if (!lanes.empty()) filter_table(shipment, slice, rows, lanes, keyless);
    if (rows.in(slice).empty()) continue;
    const bool has_key = undoes_repeats(*schema, rows.in(slice), dictionary_);
    if (keyless.advances.size() > advances || !has_key) keyless.tables.push_back(rows.table->name);
    for (KeylessRows::Advance& advance : std::span(keyless.advances).subspan(advances)) {
      advance.reaches.sources =
          has_key ? std::vector<uint64_t>() : sources_.at(*advance.lane, advance.reaches.position.value().offset);
    }
  }
  co_return keyless;
}

void RepeatFilter::filter_table(const Shipment& shipment, const BatchSlice& slice, TableRows& rows,
                                const std::map<uint32_t, Lane*>& lanes, KeylessRows& keyless) {
  struct NewRows {
    TableProgress reaches;
    const Entry* first = nullptr;
    const Entry* last = nullptr;
    const Entry* end = nullptr;
  };
  std::map<uint32_t, NewRows> added;
  std::vector<TxnNumber> repeats;
  EndFinder ends(shipment);
  for (std::span<const EntryRun> left = rows.in(slice); !left.empty();) {
    const TxnNumber txn = left.front().txn;
    const std::span<const EntryRun> runs(
        left.begin(), std::ranges::find_if(left, [&](const EntryRun& run) { return run.txn != txn; }));
    left = left.subspan(runs.size());
    const Entry* end = ends.positioned(txn);
    const auto found = end == nullptr ? lanes.end() : lanes.find(end->partition);
    if (found == lanes.end()) continue;
    Lane& lane = *found->second;
    if (lane.passed) {
      pass_over(shipment, runs, *end, lane);
      if (!lane.passed) caught_up_[lane.table.text()].try_emplace(lane.partition, txn);
      repeats.push_back(txn);
      continue;
    }
    NewRows& fresh = added[end->partition];
    const auto& stored = lane.stored.position;
    if (fresh.end != nullptr ? end->key.low <= fresh.end->key.low : stored && end->key.low <= stored->offset) {
      repeats.push_back(txn);
      continue;
    }
    if (fresh.end == nullptr) {
      fresh = {lane.stored, runs.front().first};
      caught_up_[lane.table.text()].try_emplace(lane.partition, txn);
    }
    count_rows(shipment, runs, fresh.reaches);
    count_input(*end, fresh.reaches);
    fresh.last = &runs.back().entries().back();
    fresh.end = end;
  }

  for (auto& [partition, fresh] : added) {
    if (fresh.end == nullptr) continue;
    Lane* lane = lanes.at(partition);
    fresh.reaches.position = position_at(*fresh.end);
    fresh.reaches.emptied = false;
    std::string places = context_.describe(lane->partition, fresh.first->place);
    if (fresh.last->place != fresh.first->place)
      places += " to " + context_.describe(lane->partition, fresh.last->place);
    keyless.advances.push_back(
        {lane, std::move(fresh.reaches), printable(places, 1000), fresh.last->kind == EntryKind::kRemove});
  }
  if (repeats.empty()) return;
  context_.count([&](Stats& stats) { stats.skipped_transactions += repeats.size(); });
  std::erase_if(rows.runs,
                [&](const EntryRun& run) { return std::ranges::binary_search(repeats, TxnNumber{run.txn}); });
}

Task<bool> RepeatFilter::repeats_truncate(const Shipment& shipment, SchemaStep step) {
  const Entry* end = EndFinder(shipment).positioned(step.txn);
  const SchemaRef schema = step.table->schema();
  if (end == nullptr || !schema) co_return false;
  const std::vector<uint32_t> partition(1, end->partition);
  const bool is_keyless = co_await needs_lanes(*step.table, schema, std::span<const EntryRun>());
  const std::map<uint32_t, Lane*> lanes = co_await lanes_of(*step.table, partition, is_keyless);
  if (lanes.empty()) co_return false;
  Lane& lane = *lanes.begin()->second;
  if (lane.passed) {
    count_truncate(*end, *lane.passed);
    end_passing_if_level(lane);
    co_return true;
  }
  co_return lane.stored.truncated_at >= end->key.low ||
      (lane.stored.position && lane.stored.position->offset >= end->key.low);
}

Task<> RepeatFilter::note_truncate(const Shipment& shipment, SchemaStep step) {
  const Entry* end = EndFinder(shipment).positioned(step.txn);
  if (end == nullptr || !adds_lanes() || !keeper_.resumed(dictionary_.partitions[end->partition])) co_return;
  auto& lanes = keeper_.lanes(dictionary_.partitions[end->partition]);
  const auto found = lanes.find(step.table->name.text());
  if (found == lanes.end()) co_return keyed_.note_truncate(*step.table, dictionary_.partitions[end->partition], *end);
  count_truncate(*end, found->second.stored);
  found->second.unsaved = true;
  const std::vector<Lane*> alone(1, &found->second);
  co_await keeper_.save(alone);
}

Task<> RepeatFilter::before_change(SchemaStep step) {
  const SchemaRef schema = step.table->schema();
  if (schema) co_await needs_lanes(*step.table, schema, std::span<const EntryRun>());
}

Task<> RepeatFilter::before_drop(SchemaStep step) {
  co_await keyed_.note_emptied(*step.table);
  std::set<std::string> earlier;
  for (const auto& [partition, txn] : caught_up_[step.table->name.text()]) {
    if (txn < step.txn) earlier.insert(partition);
  }
  co_await keeper_.before_drop(step.table->name, std::move(earlier));
}

Task<> RepeatFilter::confirm_edited(std::string partition) {
  if (!keeper_.resumed(partition)) co_return;
  std::vector<Lane*> lanes;
  for (auto& entry : keeper_.lanes(partition)) {
    Lane& lane = entry.second;
    if (lane.passed && lane.passed->rows > 0) throw changed_rows(lane);
    lanes.push_back(&lane);
  }
  co_await keeper_.save(lanes);
}

}  // namespace starsink::sink
