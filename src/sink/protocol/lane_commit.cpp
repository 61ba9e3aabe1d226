// The steps by which PositionKeeper commits rows to keyless tables.

#include <fmt/format.h>

#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "sink/protocol/position_keeper.h"

namespace starsink::sink {

class PositionKeeper::LabelFence final : public Fence {
 public:
  LabelFence(PositionKeeper& keeper, const LoadTransaction& transaction, const KeylessRows& keyless)
      : keeper_(keeper),
        transaction_(transaction),
        keyless_(keyless),
        witness_(keeper.last_committed_[transaction.database]) {}

  // Each writer stores its label and then looks for those of others. So of two that send the same rows, at least one
  // finds the other, and does not commit.
  Task<MaybeFailure> before_commit() override {
    if (keyless_.advances.empty()) co_return MaybeFailure();
    PositionStore::Change change;
    std::vector<std::string> ids;
    std::vector<std::string> partitions;
    for (const auto& [lane, reaches, places, may_empty] : keyless_.advances) {
      ids.push_back(keeper_.replace_records(*lane, SentBatch{transaction_, {}, places, reaches, may_empty}, change));
      partitions.push_back(lane->partition);
      lane->unsaved = true;
    }
    // The write is not repeated within the attempt: a copy that arrived late would name a witness that is too young.
    const MaybeFailure failure = co_await keeper_.store_.try_write(transaction_.database, change, &witness_);
    if (failure) co_return failure;
    for (size_t i = 0; i < ids.size(); ++i) keyless_.advances[i].lane->records = {ids[i]};

    const PositionStore::Records records = co_await keeper_.store_.read(transaction_.database, partitions);
    co_return contention(records, ids);
  }

  Task<bool> finds_committed(bool unlikely) override {
    if (unlikely) co_return false;
    const bool would_know = co_await keeper_.fates_.is_remembered(transaction_.database, witness_);
    if (would_know) co_return false;
    for (const TableName& table : keyless_.tables) {
      const std::optional<bool> empty = co_await is_empty(keeper_.session_, table);
      if (empty.value_or(false)) co_return false;
    }
    const bool has_places = !keyless_.advances.empty();
    const TableName& table = has_places ? keyless_.advances.front().lane->table : keyless_.tables.front();
    throw Error(ErrorKind::kUnavailable,
                fmt::format("table {}: StarRocks has forgotten label {} before starsink could learn whether it "
                            "committed. No key would undo a repeat, so {} are not sent again. {}",
                            printable(table.text()), transaction_.label,
                            has_places ? "the rows of " + keyless_.advances.front().places : "its rows",
                            has_places ? ways_out_of_doubt(table, transaction_.label)
                                       : "Look for the last rows in the table, and send only those that it lacks"));
  }

 private:
  /// Marks the lanes that have a record from another writer, or have lost the one with this id.
  [[nodiscard]] MaybeFailure contention(const PositionStore::Records& records,
                                        const std::vector<std::string>& ids) const {
    std::multimap<std::string_view, const PositionRecord*> by_partition;
    for (const PositionRecord& record : records) by_partition.emplace(record.partition, &record);
    MaybeFailure failure;
    for (size_t i = 0; i < ids.size(); ++i) {
      Lane& lane = *keyless_.advances[i].lane;
      bool found = false;
      for (auto [it, end] = by_partition.equal_range(lane.partition); it != end; ++it) {
        const PositionRecord& record = *it->second;
        if (!keeper_.belongs(record, lane)) continue;
        found = found || record.id == ids[i];
        if (record.id.starts_with(keeper_.writer_)) {
          lane.records.insert(record.id);
        } else {
          lane.outdated = true;
        }
      }
      lane.outdated = lane.outdated || !found;
      if (!lane.outdated) continue;
      failure = {Cause::kServer, fmt::format("another process is loading {} into {} too", printable(lane.partition),
                                             printable(lane.table.text()))};
    }
    return failure;
  }

  PositionKeeper& keeper_;
  const LoadTransaction& transaction_;
  const KeylessRows& keyless_;
  std::string witness_;
};

Task<MaybeFailure> PositionKeeper::attempt(LoadTransaction transaction, std::vector<Load*> loads, KeylessRows keyless,
                                           Duration timeout, Backoff& backoff) {
  for (const auto& advance : keyless.advances) {
    STARSINK_ASSERT(!advance.lane->unknowable && !advance.lane->passed && !advance.lane->outdated);
    STARSINK_ASSERT(advance.lane->stored.is_before(advance.reaches));
  }
  LabelFence labels(*this, transaction, keyless);
  Fence* fence = keyless.tables.empty() ? nullptr : &labels;
  const MaybeFailure failure = co_await protocol_.attempt(transaction, loads, timeout, fence, backoff);
  if (!failure) {
    last_committed_[transaction.database] = transaction.label;
    for (auto& advance : keyless.advances) advance.lane->stored = std::move(advance.reaches);
    co_return failure;
  }
  // The run may end here, and the next may start only after the server has forgotten that the label failed. If this
  // write fails too, the next attempt makes up for it.
  PositionStore::Change change;
  for (const auto& advance : keyless.advances) {
    if (advance.lane->unsaved) replace_records(*advance.lane, std::nullopt, change);
  }
  co_await store_.try_write(transaction.database, change);
  co_return failure;
}

}  // namespace starsink::sink
