#include "sink/commit/transaction_filter.h"

#include <fmt/format.h>

#include <unordered_map>

#include "base/assertion.h"
#include "base/text.h"

namespace starsink::sink {

std::optional<Error> TransactionFilter::filter(Batch& batch) {
  skip_stored(batch, {.txns = batch.range});
  std::vector<TransactionRows> rejected;
  std::optional<Error> stop;
  for (const EntryRun& event : batch.events) {
    if (event.first->kind != EntryKind::kReject || batch.left_out.contains(event.txn)) continue;
    stop = reject(batch, event.txn, *event.first, std::string(event.first->text()));
    if (stop) {
      batch.range.to = event.txn;
      break;
    }
    rejected.push_back({event.txn});
  }
  erase_rows(batch.tables, rejected);
  std::erase_if(batch.steps, [&](const SchemaStep& step) { return stop && step.txn >= batch.range.to; });
  return stop;
}

Ledger::Changes TransactionFilter::skip_stored(Batch& batch, const BatchSlice& slice) {
  Ledger::Changes positions;
  if (ledger_ == nullptr) return positions;
  struct Reached {
    const Ledger::ClaimedPartition* owned = nullptr;
    const Entry* end = nullptr;
  };
  std::unordered_map<uint32_t, Reached> reached;
  std::vector<TransactionRows> dropped;
  uint64_t skipped = 0;
  for (const EntryRun& run : within(batch.ends, slice.txns)) {
    const Entry& end = *run.first;
    if (!end.has_position || batch.refused(run.txn)) continue;
    const std::string& partition = dictionary_.partitions[end.partition];
    Reached& state = reached[end.partition];
    if (state.owned == nullptr) state.owned = ledger_->claimed(partition);
    STARSINK_ASSERT(state.owned != nullptr);
    const auto& stored = state.owned->stored.position;
    const bool is_stored = stored && end.key.low <= stored->offset;
    if (!state.owned->given_up && !is_stored && (state.end == nullptr || end.key.low > state.end->key.low)) {
      state.end = &end;
      const auto last_rank = state.owned->stored.last_committed_rank(end.key.low);
      if (last_rank && *last_rank >= slice.tables.first) dropped.push_back({run.txn, *last_rank});
      continue;
    }
    const bool is_lost = state.owned->given_up && !is_stored;
    if (!batch.left_out.contains(run.txn)) {
      dropped.push_back({run.txn});
      if (!is_lost) ++skipped;
    }
    auto& verdict = batch.left_out[run.txn];
    if (is_lost) {
      verdict =
          Error(ErrorKind::kTakenOver, fmt::format("partition {} has gone to another writer", printable(partition)));
    }
  }
  if (skipped > 0) context_.count([&](Stats& stats) { stats.skipped_transactions += skipped; });
  erase_rows(batch.tables, dropped);
  for (const auto& [partition, state] : reached) {
    if (state.end == nullptr) continue;
    Progress progress = state.owned->stored;
    progress.advance(slice.tables.last, {state.end->key.low, std::string(state.end->text())});
    positions[dictionary_.partitions[partition]] = std::move(progress);
  }
  return positions;
}

std::optional<Error> TransactionFilter::reject(Batch& batch, TxnNumber txn, const Entry& row, const std::string& reason,
                                               ErrorKind kind) {
  // In per-table mode, two tables may each reject the same transaction.
  if (batch.left_out.contains(txn)) return std::nullopt;
  const Rejection rejection{
      dictionary_.partitions[row.partition], reason,
      [&](const std::function<void(const RejectedRow&)>& visit) { batch.for_each_row(txn, dictionary_, visit); }, kind};
  const Hooks& hooks = context_.hooks;
  const Verdict verdict = hooks.on_rejected ? hooks.on_rejected(rejection) : Verdict::kStop;
  if (verdict == Verdict::kStop) return Error(kind, reason);
  const Error error(ErrorKind::kBadData, reason);

  context_.count([](Stats& stats) { ++stats.rejected_transactions; });
  batch.left_out[txn] = verdict == Verdict::kRefuse ? std::optional(error) : std::nullopt;
  // Later transactions that repeat the refused position were skipped as if it were stored, so they are refused too.
  const auto own_end = within(batch.ends, {txn, txn + 1});
  if (verdict == Verdict::kRefuse && !own_end.empty()) {
    for (const EntryRun& later : within(batch.ends, {txn + 1, batch.range.to})) {
      const bool repeats =
          later.first->partition == row.partition && later.first->key.low <= own_end.front().first->key.low;
      if (repeats && ledger_ != nullptr && later.first->has_position) batch.left_out[later.txn] = error;
    }
  }
  return std::nullopt;
}

}  // namespace starsink::sink
