#include "sink/shipper.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace starsink::sink {
namespace {

/// Failed commits that the search for bad transactions may take in one shipment.
constexpr int kMaxRefusals = 4096;

}  // namespace

Shipper::Shipper(Server& server, CommitProtocol& protocol, TableAdmin& admin, Ledger* ledger, Sifter& sifter,
                 const Legend& legend)
    : server_(server),
      protocol_(protocol),
      admin_(admin),
      ledger_(ledger),
      sifter_(sifter),
      load_maker_(server, legend),
      labels_(server),
      diagnosis_(server, protocol, load_maker_, labels_, legend),
      pace_(server.context.config.flush_interval) {}

Task<> Shipper::ship(Shipment& shipment) {
  TxnNumber next = shipment.range.from;
  for (const SchemaStep& step : shipment.steps) {
    const TxnRange earlier{std::exchange(next, step.txn), step.txn};
    co_await deliver(shipment, earlier);
    if (step.change == nullptr) {
      // A TRUNCATE cannot be fenced, but it need not run for a transaction that is known to be stored or lost.
      if (ledger_ != nullptr) co_await ledger_->watch();
      Batch& batch = batch_of(shipment, step.txn);
      sifter_.screen(batch, {step.txn, step.txn + 1});
      if (batch.left_out.contains(step.txn)) continue;
    }
    co_await admin_.apply(*step.table, step.change);
  }
  const TxnRange rest{next, shipment.range.to};
  co_await deliver(shipment, rest);
}

/// A failed commit names no row, so the range is halved, and committed in order, until the bad transaction stands
/// alone.
Task<> Shipper::deliver(Shipment& shipment, TxnRange whole) {
  std::vector<TxnRange> pending(1, whole);
  std::optional<Backoff> backoff(std::in_place, server_);
  for (int refusals = 0; !pending.empty();) {
    const TxnRange range = pending.back();
    const auto refusal = co_await commit(shipment, range, *backoff);
    if (!refusal) {
      if (server_.context.config.multi_table) shipment.batches.front()->complete_before(range.to, nullptr);
      pending.pop_back();
      backoff.emplace(server_);
      continue;
    }
    if (++refusals > kMaxRefusals) {
      throw Error(ErrorKind::kBadData,
                  fmt::format("too many transactions of one batch are bad to sort them out; the last: {}",
                              refusal->failure.message));
    }

    const auto txns = transactions_with_rows(shipment, range);
    if (txns.empty())
      throw Error(ErrorKind::kConfig, "the progress tables refuse their rows: " + refusal->failure.message);
    if (txns.size() > 1) {
      const TxnNumber cut = refusal->culprit ? std::max(refusal->culprit->txn, txns[1]) : txns[txns.size() / 2];
      pending.back().from = cut;
      pending.push_back({range.from, cut});
      continue;
    }
    const auto reason = co_await diagnosis_.explain(shipment, txns.front(), *refusal);
    if (!reason) {
      co_await backoff->after(refusal->failure);
      continue;
    }
    if (auto stop =
            sifter_.judge(batch_of(shipment, txns.front()), txns.front(), first_row(shipment, txns.front()), *reason))
      throw Error(*stop);
    erase_transactions(shipment.tables, txns);
  }
}

/// Redoes the range under new labels until it is visible, or the rows themselves are the trouble.
Task<std::optional<Refusal>> Shipper::commit(Shipment& shipment, TxnRange range, Backoff& backoff) {
  const Config& config = server_.context.config;
  const transport::Instant started = server_.io.now();
  RetryPolicy policy(config, has_committed_);
  const std::function<size_t()> count_transactions = [&] { return transactions_with_rows(shipment, range).size(); };
  while (true) {
    // Claims and schemas can change between attempts, so each starts from the batch.
    const Ledger::Changes positions = sifter_.screen(*shipment.batches.front(), range);
    std::unique_ptr<PreparedLoads> loads = co_await load_maker_.prepare(shipment, range);
    std::vector<Load*> parts;
    for (auto& load : loads->tables) parts.push_back(&load);
    if (parts.empty() && positions.empty()) co_return std::nullopt;

    Outcome failure;
    std::string label;
    if (ledger_ != nullptr && !config.dry_run) {
      failure = co_await ledger_->attempt(parts, positions, policy.timeout(), backoff);
      label = ledger_->label();
    } else if (!config.dry_run) {
      const TableName& first = loads->tables.front().name();
      const Transaction transaction{first.database, label = labels_.next(), config.multi_table ? "" : first.table};
      failure = co_await protocol_.attempt(transaction, parts, policy.timeout(), nullptr, backoff);
    }
    loads->permit.release();
    if (!failure) {
      if (!policy.pressed()) pace_.speed_up();
      report(*loads, label, started);
      co_return std::nullopt;
    }

    Refusal refusal{.failure = *failure};
    for (const auto& load : loads->tables) refusal.culprit = refusal.culprit ? refusal.culprit : load.culprit();
    for (const auto& load : loads->tables) {
      if (load.altered) co_await admin_.refresh(load.target());
    }
    loads.reset();
    if (policy.blames_rows(*failure, count_transactions)) co_return refusal;
    if (failure->cause == Cause::kBusy) pace_.slow_down();
    co_await backoff.after(*failure);
    if (failure->cause == Cause::kTimeout && policy.is_too_large(count_transactions)) co_return refusal;
  }
}

void Shipper::report(const PreparedLoads& loads, const std::string& label, transport::Instant started) {
  has_committed_ = true;
  CommitReport commit{.label = label,
                      .tables = loads.tables.size(),
                      .latency = std::chrono::duration_cast<std::chrono::microseconds>(server_.io.now() - started)};
  server_.context.count([&](Stats& stats) {
    if (!label.empty()) ++stats.commits;
    for (const auto& load : loads.tables) {
      Stats::Table& table = stats.tables[load.name().text()];
      table.rows += load.selection().rows;
      table.rows_sent += load.selection().selected;
      table.bytes += load.bytes();
      commit.rows += load.selection().selected;
      commit.bytes += load.bytes();
    }
  });
  if (server_.context.hooks.on_commit && !label.empty()) server_.context.hooks.on_commit(commit);
}

}  // namespace starsink::sink
