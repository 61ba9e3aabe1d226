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
  for (auto next = batch.events.begin(); next != batch.events.end();) {
    const TxnNumber txn = next->txn;
    const auto events = within(batch.events, {txn, txn + 1});
    next += std::ssize(events);
    if (batch.left_out.contains(txn)) continue;
    stop = reject_marked(batch, events);
    if (stop) {
      batch.range.to = txn;
      break;
    }
    if (batch.left_out.contains(txn)) rejected.push_back({txn});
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

bool TransactionFilter::rejects_alone(const Entry& row) const {
  const auto& hook = context_.hooks.rejects_rows_alone;
  return hook && hook(dictionary_.partitions[row.partition]);
}

std::optional<Error> TransactionFilter::reject_marked(Batch& batch, std::span<const EntryRun> events) {
  const TxnNumber txn = events.front().txn;
  const auto is = [&](size_t index, EntryKind kind) {
    return index < events.size() && events[index].first->kind == kind;
  };
  for (size_t i = 0; i < events.size(); ++i) {
    const Entry& mark = *events[i].first;
    if (!is(i, EntryKind::kReject) || (is(i + 1, EntryKind::kUnread) && rejects_alone(mark))) continue;
    const std::vector<EntryRun> runs = runs_in_order(txn, batch.tables, events);
    return reject(batch, {.txn = txn, .culprit = mark, .runs = runs, .reason = std::string(mark.text())});
  }
  for (size_t i = 0; i < events.size(); ++i) {
    if (!is(i, EntryKind::kReject)) continue;
    const Entry& mark = *events[i].first;
    auto stop = reject(batch, {.txn = txn,
                               .culprit = mark,
                               .runs = events.subspan(i + 1, 1),
                               .whole = false,
                               .reason = std::string(mark.text()),
                               .number = i});
    if (stop) return stop;
  }
  return std::nullopt;
}

std::optional<Error> TransactionFilter::reject(Batch& batch, const BadPart& part) {
  const TxnNumber txn = part.txn;
  const Entry& row = part.culprit;
  Rejection rejection{
      .partition = dictionary_.partitions[row.partition],
      .reason = part.reason,
      .for_each_row = [&](const RowVisitor& visit) { batch.for_each_row(part.runs, dictionary_, visit); },
      .kind = part.kind,
      .moment = batch.moment_of(txn),
      .place = row.place,
      .number = part.number,
      .faulty_table = part.faulty_table};
  const auto own_end = within(batch.ends, {txn, txn + 1});
  if (!own_end.empty() && own_end.front().first->has_position) {
    rejection.offset = own_end.front().first->key.low;
    rejection.note = own_end.front().first->text();
  }
  const Hooks& hooks = context_.hooks;
  const Verdict verdict = hooks.on_rejected ? hooks.on_rejected(rejection) : Verdict::kStop;
  if (verdict == Verdict::kStop) return Error(part.kind, part.reason);
  Error error(ErrorKind::kBadData, part.reason);
  if (part.table != nullptr) error.set_table(part.table->name.text());

  if (!batch.left_out.contains(txn)) context_.count([](Stats& stats) { ++stats.rejected_transactions; });
  const auto refuse = [&](TxnNumber refused) {
    batch.left_out[refused] = error;
    if (part.blameless) batch.blameless.insert(refused);
  };
  if (verdict == Verdict::kRefuse) refuse(txn);
  if (part.whole) batch.left_out.try_emplace(txn);
  // Later transactions that repeat the refused position were skipped as if it were stored, so they are refused too.
  if (verdict == Verdict::kRefuse && !own_end.empty()) {
    for (const EntryRun& later : within(batch.ends, {txn + 1, batch.range.to})) {
      const bool repeats =
          later.first->partition == row.partition && later.first->key.low <= own_end.front().first->key.low;
      if (repeats && ledger_ != nullptr && later.first->has_position) refuse(later.txn);
    }
  }
  return std::nullopt;
}

}  // namespace starsink::sink
