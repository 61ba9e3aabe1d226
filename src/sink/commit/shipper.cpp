#include "sink/commit/shipper.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <variant>

#include "base/assertion.h"
#include "base/text.h"
#include "sink/commit/truncate_trial.h"
#include "sink/protocol/ddl_sender.h"

namespace starsink::sink {
namespace {

/// After this many such failures in a row, a bad row is suspected, or a host name that does not resolve is given up.
constexpr int kMaxSuspectFailures = 4;
constexpr Duration kLongestMinInterval{30'000};

/// Decides what to do after each failed attempt to commit one slice. `txns` is the number of its source transactions.
struct RetryPolicy {
  Duration timeout;  ///< The transaction timeout for the next attempt.
  /// Until the subtask has committed once, a host name that does not resolve is taken for a mistake and not an outage.
  bool has_committed = false;
  int suspect_failures = 0;

  /// Whether to search for a bad row instead of retrying. Throws kUnavailable if a host name keeps failing to resolve.
  bool blames_rows(const Failure& failure, size_t txns) {
    const bool unresolved = failure.cause == Cause::kUnresolved && !has_committed;
    suspect_failures = unresolved || failure.cause == Cause::kSuspect ? suspect_failures + 1 : 0;
    if (failure.suggests_bad_row && txns > 0) return true;
    if (suspect_failures < kMaxSuspectFailures) return failure.cause == Cause::kData;
    if (unresolved) throw Error(ErrorKind::kUnavailable, failure.message);
    return txns > 0;
  }

  /// Whether to halve the slice because the attempt went unanswered or timed out. A single source transaction cannot be
  /// halved, so after a timeout it gets more time.
  bool wants_fewer_rows(const Failure& failure, size_t txns) {
    if ((failure.unanswered || failure.stalled) && txns > 1) return true;
    if (failure.cause == Cause::kTimeout)
      timeout = std::max(timeout, std::min<Duration>(timeout * 2, std::chrono::hours(24)));
    return false;
  }
};

/// Splits the next of the pending slices before this source transaction.
void cut_next(std::vector<BatchSlice>& pending, TxnNumber txn) {
  const BatchSlice slice = pending.back();
  pending.back().txns.from = txn;
  pending.push_back({{slice.txns.from, txn}, slice.tables});
}

/// Whether the subtask can go on after a statement has failed with this error.
bool leaves_subtask_sound(const Error& error) {
  return may_blame_table(error) && dynamic_cast<const DdlInDoubt*>(&error) == nullptr;
}

}  // namespace

Shipper::Shipper(Session& session, CommitProtocol& protocol, TableAdmin& admin, Ledger* ledger,
                 TransactionFilter& filter, Positions& positions, const LogDictionary& dictionary)
    : session_(session),
      protocol_(protocol),
      admin_(admin),
      ledger_(ledger),
      filter_(filter),
      positions_(positions),
      dictionary_(dictionary),
      load_factory_(session, dictionary),
      diagnosis_(session, protocol, load_factory_, dictionary),
      rejector_(session, admin, filter, dictionary),
      splitter_(session, admin.open_loads(), dictionary) {}

CommitFrontier Shipper::frontier() const {
  const auto& in_doubt = protocol_.labels_in_doubt();
  return in_doubt.empty() ? committed_ : CommitFrontier{attempted_end_, *in_doubt.begin(), false};
}

std::optional<FailedChange> Shipper::end_tentative_change() {
  change_is_tentative_ = false;
  return std::exchange(failed_change_, std::nullopt);
}

Task<> Shipper::ship(Shipment& shipment) {
  TxnNumber next = shipment.range.from;
  std::optional<TxnNumber> tried;
  bool passed = false;
  for (size_t index = 0; index < shipment.steps.size(); ++index) {
    const SchemaStep& step = shipment.steps[index];
    const TxnRange earlier{std::exchange(next, step.txn), step.txn};
    co_await deliver(shipment, earlier);
    if (step.change != nullptr) {
      co_await run_change(shipment, step);
      continue;
    }
    // A TRUNCATE cannot be fenced like a commit. It is skipped if its source transaction is already stored, or its
    // partition has been given up.
    if (ledger_ != nullptr) co_await ledger_->watch();
    Batch& batch = batch_of(shipment, step.txn);
    filter_.skip_stored(batch, {.txns = {step.txn, step.txn + 1}});
    if (batch.left_out.contains(step.txn) || (tried == step.txn && !passed)) continue;

    const std::vector<EntryRun> truncates = truncates_of(shipment, std::span(shipment.steps).subspan(index));
    std::optional<TableFault> fault;
    try {
      const bool is_due = co_await positions_.before_step(shipment, step);
      if (!is_due) continue;
      if (std::exchange(tried, step.txn) != step.txn) passed = co_await passes_trial(shipment, step.txn, truncates);
      if (passed) co_await run_truncate(shipment, step);
    } catch (const TableFault& thrown) {
      if (!session_.context.hooks.rejects_for_tables) throw;
      fault = thrown;
    }
    if (!fault) continue;
    tried = step.txn;
    passed = false;
    const BatchSlice whole{.txns = {step.txn, step.txn + 1}};
    co_await rejector_.set_aside_for(*fault, shipment, whole, truncates);
  }
  const TxnRange rest{next, shipment.range.to};
  co_await deliver(shipment, rest);
}

Task<> Shipper::run_change(Shipment& shipment, const SchemaStep& step) {
  try {
    co_await positions_.before_step(shipment, step);
    announce(shipment, step);
    co_await admin_.apply(*step.table, step.change);
  } catch (const Error& error) {
    if (!change_is_tentative_ || !leaves_subtask_sound(error)) throw;
    const auto* refusal = dynamic_cast<const DdlRefused*>(&error);
    const ErrorKind kind = refusal != nullptr && refusal->blames_names ? ErrorKind::kBadData : error.kind();
    failed_change_ = FailedChange{Error(kind, error.what()), refusal != nullptr};
    co_return;
  }
  co_await positions_.after_step(shipment, step);
  splitter_.note_schema_step();
}

Task<> Shipper::run_truncate(Shipment& shipment, const SchemaStep& step) {
  co_await positions_.before_truncate(shipment, step);
  announce(shipment, step);
  try {
    co_await admin_.apply(*step.table, nullptr);
  } catch (const Error& error) {
    if (!leaves_subtask_sound(error)) throw;
    throw TableFault(error, step.table->name.table);
  }
  co_await positions_.after_step(shipment, step);
  splitter_.note_schema_step();
}

/// The entries of the truncates among `steps` that belong to the same source transaction as the first.
std::vector<EntryRun> Shipper::truncates_of(const Shipment& shipment, std::span<const SchemaStep> steps) const {
  const TxnNumber txn = steps.front().txn;
  std::set<const SharedTable*> tables;
  for (size_t i = 0; i < steps.size() && steps[i].txn == txn; ++i) tables.insert(steps[i].table);
  std::vector<EntryRun> truncates;
  for (const EntryRun& event : within(batch_of(shipment, txn).events, {txn, txn + 1})) {
    if (event.first->kind == EntryKind::kTruncate && tables.contains(dictionary_.layouts[event.first->layout]->table))
      truncates.push_back(event);
  }
  return truncates;
}

/// Looks for a bad row in a source transaction before its truncates run. Returns false if that has set the transaction
/// aside, together with the truncates.
Task<bool> Shipper::passes_trial(Shipment& shipment, TxnNumber txn, std::span<const EntryRun> truncates) {
  const BatchSlice whole{.txns = {txn, txn + 1}};
  // No table is emptied if a later one is known to be gone.
  for (size_t i = 1; i < truncates.size() && !session_.context.config.dry_run; ++i) {
    SharedTable& table = *dictionary_.layouts[truncates[i].first->layout]->table;
    table.throw_if_outdated();
    if (table.schema()) co_await admin_.refresh(table);
  }
  co_await positions_.repeats.filter(shipment, whole);
  try {
    co_await splitter_.cut(shipment, whole);
  } catch (const TooManyTables& error) {
    rejector_.set_aside(shipment, {{.txn = txn, .message = error.what(), .kind = error.kind()}}, truncates);
    co_return false;
  }
  for (Backoff backoff(session_);;) {
    const auto refusal = co_await try_before_truncate(session_, protocol_, load_factory_, shipment, txn);
    if (!refusal) co_return true;
    std::vector<Finding> findings;
    if (refusal->bad_row)
      findings = co_await diagnosis_.find_rowless_updates(shipment, whole, /*before_truncates=*/true);
    if (findings.empty()) findings = co_await diagnosis_.explain(shipment, txn, whole.tables, *refusal);
    if (findings.empty()) {
      co_await backoff.after(refusal->failure);
    } else if (!rejector_.set_aside(shipment, findings, truncates)) {
      co_return false;
    }
  }
}

/// Commits the range in order, in slices whose tables the cluster can have open. A failed commit names no row, so its
/// slice is halved until the bad source transaction is alone. Each round commits, halves or removes rows, or else backs
/// off, so the search ends.
Task<> Shipper::deliver(Shipment& shipment, TxnRange whole) {
  Delivery delivery;
  std::vector<BatchSlice>& pending = delivery.pending;
  pending.push_back({.txns = whole});
  Backoff backoff(session_);
  while (!pending.empty()) {
    std::optional<TableFault> fault;
    try {
      co_await deliver_next(shipment, delivery, backoff);
    } catch (const TooManyTables& error) {
      rejector_.set_aside(shipment, {{.txn = error.txn, .message = error.what(), .kind = error.kind()}});
    } catch (const TableFault& thrown) {
      if (!session_.context.hooks.rejects_for_tables) throw;
      fault = thrown;
    }
    if (!fault) continue;
    const bool removed = co_await rejector_.set_aside_for(*fault, shipment, pending.back());
    if (removed) continue;
    const auto txns = transactions_with_rows(shipment, pending.back());
    cut_next(pending, txns[txns.size() / 2]);
  }
}

/// One round of `deliver`, for the next pending slice. If it throws, that is still the next.
Task<> Shipper::deliver_next(Shipment& shipment, Delivery& delivery, Backoff& backoff) {
  std::vector<BatchSlice>& pending = delivery.pending;
  const BatchSlice slice = pending.back();
  // Where bad rows are many, a long slice would fail again at each halving. So no slice is longer than the way since
  // the last bad transaction but one, and each row is sent only a few times.
  if (const size_t found = delivery.bad.size(); found > 1 && slice.txns.from > delivery.bad[found - 2]) {
    const TxnNumber limit = 2 * slice.txns.from - delivery.bad[found - 2];
    if (limit < slice.txns.to) co_return cut_next(pending, limit);
  }
  for (const TableRows& rows : shipment.tables) {
    if (!rows.in(slice).empty()) rows.table->throw_if_outdated();
  }
  const std::optional<SlicePair> halves = co_await splitter_.cut(shipment, slice);
  if (halves) {
    pending.back() = halves->second;
    pending.push_back(halves->first);
    co_return;
  }
  const std::optional<Refusal> refusal = co_await commit(shipment, slice, backoff);
  if (!refusal) {
    splitter_.note_committed(slice);
    if (session_.context.config.multi_table && slice.tables.reaches_end()) {
      Batch& batch = *shipment.batches.front();
      STARSINK_ASSERT(slice.txns.from == std::max(batch.range.from, batch.acknowledged_end));
      positions_.parking.hold_back(batch, slice.txns);
      co_await positions_.parking.store();
      co_await positions_.keeper.reach(positions_.reached(batch, slice.txns));
      if (const auto failure = batch.complete_before(slice.txns.to, nullptr)) throw Error(*failure);
    }
    // Remove the committed rows. If another table then refuses a row of the same record, they must not be reported as
    // rejected too.
    if (!slice.tables.reaches_end()) erase_slice(shipment.tables, slice);
    if (slice.tables.reaches_end()) shipment.delivered_end = slice.txns.to;
    pending.pop_back();
    backoff.reset();
    co_return;
  }
  const auto txns = transactions_with_rows(shipment, slice);
  if (txns.empty())
    throw Error(ErrorKind::kConfig, "the progress tables refuse their rows: " + refusal->failure.message);
  std::vector<Finding> findings;
  if (refusal->bad_row && rejector_.has_gone_on()) findings = co_await diagnosis_.find_rowless_updates(shipment, slice);
  if (findings.empty() && txns.size() > 1)
    co_return cut_next(pending, refusal->bad_row ? std::max(refusal->bad_row->txn, txns[1]) : txns[txns.size() / 2]);
  if (findings.empty()) {
    findings = co_await diagnosis_.explain(shipment, txns.front(), slice.tables, *refusal);
    if (!findings.empty()) delivery.bad.push_back(txns.front());
  }
  if (!findings.empty()) {
    rejector_.set_aside(shipment, findings);
  } else {
    co_await backoff.after(refusal->failure);
  }
}

/// Calls `Hooks::on_table_write` for each table that has rows in the slice.
void Shipper::announce(const Shipment& shipment, const BatchSlice& slice, bool visible) const {
  const auto& hook = session_.context.hooks.on_table_write;
  if (!hook) return;
  for (const TableRows& table : shipment.tables) {
    const auto runs = table.in(slice);
    if (runs.empty()) continue;
    const auto rows = [&](const RowVisitor& visit) {
      for (const Batch* batch : shipment.batches) batch->for_each_row(within(runs, batch->range), dictionary_, visit);
    };
    const EntryRun& last = runs.back();
    hook({visible, batch_of(shipment, last.txn).describe(last.entries().back(), last.txn, dictionary_), rows});
  }
}

/// Calls `Hooks::on_table_write` if the step empties its table.
void Shipper::announce(const Shipment& shipment, const SchemaStep& step) const {
  const auto& hook = session_.context.hooks.on_table_write;
  if (!hook || (step.change != nullptr && !std::holds_alternative<DropTable>(*step.change))) return;
  // A DROP TABLE stands between two transactions, and may follow the last one of its batch.
  const Batch& batch = **std::ranges::find_if(shipment.batches, [&](const Batch* each) {
    return step.txn < each->range.to || each == shipment.batches.back();
  });
  RejectedRow row{
      .kind = RejectedRow::Kind::kTruncate, .table = &step.table->name, .moment = batch.moment_of(step.txn)};
  for (const EntryRun& event : within(batch.events, {step.txn, step.txn + 1})) {
    const Entry& entry = *event.first;
    if (step.change == nullptr && entry.kind == EntryKind::kTruncate &&
        dictionary_.layouts[entry.layout]->table == step.table)
      row = batch.describe(entry, step.txn, dictionary_);
  }
  hook({false, row, [&](const RowVisitor& visit) { visit(row); }});
}

/// Attempts the slice under new labels until it is visible. Returns a refusal instead if a row may be at fault, or if a
/// smaller slice may succeed.
Task<std::optional<Refusal>> Shipper::commit(Shipment& shipment, BatchSlice slice, Backoff& backoff) {
  const Config& config = session_.context.config;
  const transport::Instant started = session_.io.now();
  RetryPolicy policy{config.transaction_timeout, has_committed_};
  bool server_was_busy = false;
  for (bool throttled = false;;) {
    // Claims and schemas can change between attempts, so each attempt builds its loads from the batch again.
    const Ledger::Changes positions = filter_.skip_stored(*shipment.batches.front(), slice);
    const KeylessRows keyless = co_await positions_.repeats.filter(shipment, slice);
    const TargetRegister::Uses targets = co_await positions_.before_commit(shipment, slice);
    std::unique_ptr<PreparedLoads> loads = co_await load_factory_.prepare(shipment, slice);
    std::vector<Load*> parts;
    for (auto& load : loads->tables) parts.push_back(&load);
    if (parts.empty() && (positions.empty() || !slice.tables.reaches_end())) co_return std::nullopt;
    if (!std::exchange(throttled, true)) {
      announce(shipment, slice, /*visible=*/false);
      co_await throttle_progress_commits(shipment);
    }

    TxnNumber end = 0;
    for (const auto& load : loads->tables) end = std::max(end, load.last_transaction() + 1);
    attempted_end_ = std::max(attempted_end_, end);

    const transport::Instant begun = session_.io.now();
    MaybeFailure failure;
    std::string label;
    if (ledger_ != nullptr && !config.dry_run) {
      failure = co_await ledger_->attempt(parts, positions, policy.timeout, backoff);
      label = ledger_->label();
    } else if (!config.dry_run) {
      const TableName& first = loads->tables.front().name();
      label = protocol_.new_label();
      const LoadTransaction transaction{first.database, label, config.multi_table ? "" : first.table};
      failure = co_await positions_.keeper.attempt(transaction, parts, keyless, policy.timeout, backoff);
    } else if (config.trial_loads) {
      for (TableLoad& load : loads->tables) {
        if (!failure) failure = co_await protocol_.trial_load(load.name().database, load, backoff);
      }
    }
    loads->permit.release();
    if (!failure) {
      if (!label.empty() && end > committed_.end) committed_ = {end, label};
      if (!server_was_busy) min_interval_ = min_interval_ > config.flush_interval ? min_interval_ / 2 : Duration();
      report(*loads, label, started);
      announce(shipment, slice, /*visible=*/true);
      co_await positions_.keyed.note_commit(shipment, slice);
      co_await positions_.keeper.save(keyless.lanes());
      co_await positions_.targets.record(targets);
      co_await positions_.marks.save();
      co_return std::nullopt;
    }

    Refusal refusal{.failure = *failure};
    for (const auto& load : loads->tables) refusal.bad_row = refusal.bad_row ? refusal.bad_row : load.bad_row();
    for (const auto& load : loads->tables) {
      if (load.altered) co_await admin_.refresh(load.target());
    }
    loads.reset();
    const size_t txns = transactions_with_rows(shipment, slice).size();
    if (policy.blames_rows(*failure, txns)) co_return refusal;
    if (failure->cause == Cause::kBusy) {
      server_was_busy = true;
      min_interval_ =
          std::min(2 * std::max({min_interval_, config.flush_interval, Duration(250)}), kLongestMinInterval);
    }
    const bool narrowed = failure->stalled && splitter_.note_stall(shipment, slice, parts.size(), begun, *failure);
    co_await backoff.after(*failure);
    // Each stall takes minutes, so the search for a number of tables that works would otherwise use up the retry
    // timeout.
    if (narrowed) backoff.reset();
    if (policy.wants_fewer_rows(*failure, txns)) co_return refusal;
  }
}

/// Limits the rate of all subtasks' commits to the progress tables. The next batches grow during the wait, so it adds
/// latency but does not lower throughput.
Task<> Shipper::throttle_progress_commits(const Shipment& shipment) {
  constexpr int kBurst = 4;
  constexpr int kBurstOnDemand = 100;
  Context& context = session_.context;
  if (ledger_ == nullptr || context.config.parallelism == 1 || context.config.dry_run) co_return;
  const bool demanded = !shipment.batches.front()->flushes.empty();
  const Duration wait = context.progress_commits.book(session_.io.now(), demanded ? kBurstOnDemand : kBurst);
  if (wait > Duration::zero()) co_await transport::sleep(session_.io, wait);
}

void Shipper::report(const PreparedLoads& loads, const std::string& label, transport::Instant started) {
  has_committed_ = true;
  CommitReport commit{.label = label,
                      .tables = loads.tables.size(),
                      .latency = std::chrono::duration_cast<std::chrono::microseconds>(session_.io.now() - started)};
  session_.context.count([&](Stats& stats) {
    if (!label.empty()) {
      ++stats.commits;
      stats.last_commit = session_.io.wall_time();
    }
    for (const auto& load : loads.tables) {
      Stats::Table& table = stats.tables[load.name().text()];
      table.rows += load.selection().rows;
      table.rows_sent += load.selection().selected;
      table.bytes += load.bytes();
      commit.rows += load.selection().selected;
      commit.bytes += load.bytes();
    }
  });
  if (session_.context.hooks.on_commit && !label.empty()) session_.context.hooks.on_commit(commit);
}

}  // namespace starsink::sink
