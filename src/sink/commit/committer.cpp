#include "sink/commit/committer.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/assertion.h"
#include "base/exceptions.h"
#include "base/text.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {
namespace {

constexpr Duration kWatchInterval{3000};
constexpr Duration kParkedReminderInterval = std::chrono::minutes(5);
constexpr TxnNumber kEveryTransaction = std::numeric_limits<TxnNumber>::max();

Error dropped_under_the_job(const TableName& table) {
  return {ErrorKind::kConfig,
          fmt::format("table {0} is gone, or the account can no longer see it. Restore it. Or, if the source still has "
                      "all its input, empty the job's keyless tables, run 'starsink reset PIPELINE', and load that "
                      "input from its start. To go on without the table's earlier rows, run 'starsink reset PIPELINE "
                      "--table {0}'",
                      printable(table.text()))};
}

void complete_flushes(Batch& batch, const Error* error) {
  for (const auto& done : std::exchange(batch.flushes, {})) {
    if (done) done(error);
  }
}

}  // namespace

Committer::Committer(transport::Io& io, Context& context, RowLog& log)
    : session_(io, context),
      log_(log),
      protocol_(session_),
      admin_(session_, protocol_),
      ledger_(context.config.semantic == Semantic::kExactlyOnce
                  ? std::make_optional<Ledger>(session_, protocol_, admin_)
                  : std::nullopt),
      collector_(context, log),
      filter_(context, ledger(), collector_.dictionary()),
      positions_(session_, protocol_, admin_, ledger(), collector_.dictionary()),
      shipper_(session_, protocol_, admin_, ledger(), filter_, positions_, collector_.dictionary()),
      last_seal_(io.now()) {
  spawn(run_flush_timer());
  if (ledger_) spawn(watch_claims());
}

Committer::~Committer() {
  fail_waiters(
      failure_.value_or(Error(ErrorKind::kUnavailable, "the sink was stopped before this was known to be stored")));
}

void Committer::spawn(Task<> task) { tasks_.spawn(guarded(std::move(task))); }

Task<> Committer::guarded(Task<> task) {
  try {
    co_await task;
  } catch (...) {
    note_failure(current_error());
  }
  // Nobody joins `tasks_`, so an exception must not be left there.
  try {
    pump();
  } catch (...) {
    log_.fail(current_error());
  }
}

Task<> Committer::between_commits(Task<> task) {
  while (ledger_busy_) co_await ledger_free_;
  if (failure_) throw Error(*failure_);
  ledger_busy_ = true;
  try {
    co_await task;
  } catch (...) {
    note_failure(current_error());
  }
  const std::optional<Error> failure = failure_;
  ledger_busy_ = false;
  ledger_free_.notify();
  if (failure) throw Error(*failure);
}

Task<> Committer::run_flush_timer() {
  const Duration interval = session_.context.config.flush_interval;
  for (transport::Instant due = session_.io.now() + interval;; due = std::max(due + interval, session_.io.now())) {
    co_await transport::sleep(session_.io, std::chrono::ceil<Duration>(due - session_.io.now()));
    interval_passed_ = session_.io.now() - last_seal_ >= shipper_.min_interval();
    pump();
  }
}

Task<> Committer::watch_claims() {
  while (true) {
    co_await transport::sleep(session_.io, kWatchInterval);
    co_await between_commits(ledger_->watch());
  }
}

Task<> Committer::remind_of_parked() {
  while (true) {
    co_await transport::sleep(session_.io, kParkedReminderInterval);
    session_.context.log(LogLevel::kWarning, session_.context.parked.reminder());
  }
}

Task<bool> Committer::park(TableName table, Error error, ParkedTables::Finder finder) {
  const bool allowed = co_await positions_.parking.allows(table, error);
  if (!allowed) co_return false;
  // A table that could not be created is missing too, but the writer has never known its columns.
  if (finder == ParkedTables::Finder::kCommit || session_.context.table(table)->schema()) {
    try {
      const auto info = co_await admin_.describe(table);
      if (!info) session_.context.parked.set_gone(table, true);
    } catch (const Error& unreadable) {
      if (!may_blame_table(unreadable)) throw;
    }
  }
  const std::optional<size_t> number = session_.context.parked.add(table, error, finder);
  if (!number) co_return true;
  session_.context.log(LogLevel::kError,
                       fmt::format("{} is parked, and the other tables go on. Its changes wait in the source, which "
                                   "must keep them. Mend the cause, and start the job again: {}",
                                   printable(table.text()), error.what()));
  if (number == 0U) spawn(remind_of_parked());
  co_return true;
}

void Committer::flush(Completion done) {
  collector_.drain();
  auto& flushes = collector_.filling().flushes;
  if (done || flushes.empty()) flushes.push_back(std::move(done));
  pump();
}

void Committer::look_for_rows() {
  collector_.drain();
  report_oldest_row();
}

void Committer::report_oldest_row() {
  // A later batch may have the older row, since a transaction joins a batch only when it ends.
  SeenAt oldest = collector_.oldest_row();
  for (const Sealed& sealed : sealed_) {
    if (sealed.unfinished > 0) oldest = std::min(oldest, sealed.batch->oldest_row);
  }
  log_.set_oldest_row(oldest);
}

std::optional<FailedChange> Committer::end_tentative_change() {
  std::optional<FailedChange> failed = shipper_.end_tentative_change();
  if (failed) collector_.forget_last_change();
  return failed;
}

TxnNumber Committer::count_ended() {
  collector_.drain();
  return collector_.filling().range.to;
}

std::string Committer::unreported_label() const {
  const TxnNumber reported_end = std::max(reported_end_, sealed_.empty() ? 0 : sealed_.front().batch->reported_end);
  const CommitFrontier frontier = shipper_.frontier();
  return frontier.end > reported_end ? frontier.label : std::string();
}

void Committer::pump() {
  // A shipment that finishes without suspending calls this function again from inside it.
  if (std::exchange(pumping_, true)) return;
  try {
    acknowledge();
    collector_.drain();
    while (!failure_ && seal_is_due()) {
      seal();
      acknowledge();
    }
  } catch (...) {
    note_failure(current_error());
  }
  pumping_ = false;
  report_oldest_row();
  // Shipments that are in progress finish before the failure is reported.
  if (failure_ && shipping_ == 0 && !storing_positions_) fail_waiters(*failure_);
}

bool Committer::seal_is_due() {
  const bool takes_more = sealed_.empty() || (!session_.context.config.multi_table && !sealed_.back().stop &&
                                              !positions_.parking.needs_quiet());
  const Batch& filling = collector_.filling();
  if (filling.empty()) interval_passed_ = false;
  return takes_more && (interval_passed_ || !filling.flushes.empty() || filling.block_bytes >= log_.limit() / 2);
}

void Committer::seal() {
  interval_passed_ = false;
  last_seal_ = session_.io.now();
  Sealed& sealed = sealed_.emplace_back(Sealed{.batch = collector_.seal(), .unfinished = 1});
  const auto now = static_cast<uint64_t>(std::chrono::nanoseconds(last_seal_.time_since_epoch()).count());
  sealed.batch->first_moment = std::max(now, next_moment_);
  next_moment_ = sealed.batch->moment_of(sealed.batch->range.to) + 1;
  try {
    collector_.spill_if_crowded();
  } catch (const Error& error) {
    // The transactions that have ended are committed even if an open one could not be spilled.
    sealed.stop = error;
    collector_.abandon_open();
  }
  positions_.repeats.verify(*sealed.batch);
  positions_.parking.verify(*sealed.batch);
  if (session_.context.config.multi_table) {
    STARSINK_ASSERT(sealed_.size() == 1);
    ++shipping_;
    spawn(ship_batch(sealed));
  } else {
    if (auto stop = filter_.filter(*sealed.batch)) sealed.stop = std::move(stop);
    positions_.parking.cut(*sealed.batch);
    queue_by_table(sealed);
  }
}

Task<> Committer::ship_batch(Sealed& sealed) {
  const auto ship = [&]() -> Task<> {
    Batch& batch = *sealed.batch;
    if (auto stop = filter_.filter(batch)) sealed.stop = std::move(stop);
    positions_.parking.cut(batch);
    Shipment shipment{batch.tables, batch.steps, batch.range, {&batch}};
    co_await shipper_.ship(shipment);
    sealed.unfinished = 0;
  };
  try {
    co_await between_commits(ship());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is in failure_.
  }
  --shipping_;
}

void Committer::queue_by_table(Sealed& sealed) {
  const auto enqueue = [&](SharedTable* table, const TableRows* rows) {
    const auto [queue, is_new] = queues_.try_emplace(table);
    if (is_new) waiting_.push_back(table);
    if (!queue->second.empty() && queue->second.back().sealed == &sealed) return;
    queue->second.push_back({&sealed, rows});
    ++sealed.unfinished;
  };
  for (const auto& rows : sealed.batch->tables) enqueue(rows.table, &rows);
  for (const auto& step : sealed.batch->steps) enqueue(step.table, nullptr);
  --sealed.unfinished;
  while (!waiting_.empty() && shipping_ < session_.context.config.max_requests_in_flight) {
    ++shipping_;
    spawn(ship_tables());
  }
}

/// Takes waiting tables one by one, and ships all of a table's queued rows as one shipment.
Task<> Committer::ship_tables() {
  while (!waiting_.empty()) {
    SharedTable* table = waiting_.front();
    waiting_.pop_front();
    const auto queued = std::exchange(queues_[table], {});
    std::vector<TableRows> tables(1, {.table = table, .mixed_layouts = queued.size() > 1});
    Shipment shipment{.tables = tables,
                      .range = {queued.front().sealed->batch->range.from, queued.back().sealed->batch->range.to},
                      .parallel_shipments = std::min(queues_.size(), session_.context.config.max_requests_in_flight)};
    for (const auto& [sealed, rows] : queued) {
      shipment.batches.push_back(sealed->batch.get());
      std::ranges::copy_if(sealed->batch->steps, std::back_inserter(shipment.steps),
                           [&](const SchemaStep& step) { return step.table == table; });
      if (rows == nullptr) continue;
      tables[0].runs.insert(tables[0].runs.end(), rows->runs.begin(), rows->runs.end());
      tables[0].mixed_layouts = tables[0].mixed_layouts || rows->mixed_layouts;
    }
    std::optional<Error> error;
    bool may_park = false;
    try {
      co_await shipper_.ship(shipment);
    } catch (const CallbackError& thrown) {
      error = thrown;
    } catch (...) {
      error = current_error();
      may_park = true;
    }
    if (may_park) {
      const bool is_parked = co_await park_queue(*table, queued, shipment.delivered_end, *error);
      if (is_parked) error.reset();
    }
    if (error) {
      note_failure(*error);
      // The table's queue stays, so that no later rows are sent to it. The other tables go on only if the cause was a
      // bad row.
      if (failure_->kind() != ErrorKind::kBadData) waiting_.clear();
      continue;
    }
    for (const auto& part : queued) {
      STARSINK_ASSERT(part.sealed->unfinished > 0);
      --part.sealed->unfinished;
    }
    if (queues_[table].empty()) {
      queues_.erase(table);
    } else {
      waiting_.push_back(table);
    }
    pump();
  }
  --shipping_;
}

/// Parks a table whose shipment has failed at source transaction `from`, and takes its later changes out of the batches
/// that are sealed. Returns false if the subtask must fail instead.
Task<bool> Committer::park_queue(SharedTable& table, std::vector<QueuedRows> shipped, TxnNumber from, Error error) {
  try {
    if (failure_) co_return false;
    if (error.kind() == ErrorKind::kConfig && may_blame_table(error) && !error.may_have_committed()) {
      const std::optional<uint64_t> id = co_await positions_.ids.read(table.name);
      if (!id) error = dropped_under_the_job(table.name);
    }
    const bool is_parked = co_await park(table.name, error, ParkedTables::Finder::kCommit);
    if (!is_parked) co_return false;
  } catch (...) {
    co_return false;
  }
  positions_.parking.cut_off(table.name, from);
  shipped.insert(shipped.end(), queues_[&table].begin(), queues_[&table].end());
  for (const QueuedRows& part : shipped) positions_.parking.cut(*part.sealed->batch);
  co_return true;
}

/// The batch stays unfinished if this fails.
Task<> Committer::store_positions(Sealed& sealed, std::map<std::string, Position> reached) {
  try {
    co_await positions_.parking.store();
    co_await positions_.keeper.reach(std::move(reached));
    sealed.unfinished = 0;
  } catch (...) {
    note_failure(current_error());
  }
  storing_positions_ = false;
}

void Committer::acknowledge() {
  while (!sealed_.empty() && sealed_.front().unfinished == 0) {
    Sealed& done = sealed_.front();
    STARSINK_ASSERT(done.batch->range.from == next_to_acknowledge_);
    if (!session_.context.config.multi_table && !done.positions_stored) {
      if (positions_.parking.needs_quiet() && shipping_ > 0) return;
      done.positions_stored = true;
      positions_.parking.hold_back(*done.batch, done.batch->range);
      auto reached = positions_.reached(*done.batch, done.batch->range);
      if (!reached.empty() || positions_.parking.has_unstored()) {
        done.unfinished = 1;
        storing_positions_ = true;
        spawn(store_positions(done, std::move(reached)));
        continue;
      }
    }
    report_oldest_row();  // Whoever hears of the commit must not find its rows waiting.
    auto thrown = done.batch->complete_before(done.batch->range.to, nullptr);
    if (!done.stop) done.stop = std::move(thrown);
    if (done.stop) return note_failure(*done.stop);
    note_reported(done.batch->reported_end);
    complete_flushes(*done.batch, nullptr);
    next_to_acknowledge_ = done.batch->range.to;
    collector_.recycle(*done.batch);
    sealed_.pop_front();
  }
}

void Committer::fail_waiters(const Error& error) {
  const CommitFrontier frontier = shipper_.frontier();
  Error in_doubt = error;
  if (!unreported_label().empty()) {
    const std::string unknown = fmt::format(
        "; the outcome of the commit of label {} is unknown, so rows that were not acknowledged may be stored",
        frontier.label);
    in_doubt = Error::in_doubt(error.kind(), error.what() + (frontier.outcome_known ? "" : unknown), frontier.label);
  }
  log_.fail(in_doubt);
  log_.copy_doubt(in_doubt);
  collector_.drain();  // A failed log takes no more completions, so this finds the last of them.

  // The subtask has its failure already, so an exception from a completion adds nothing.
  const auto fail_batch = [&](Batch& batch) {
    batch.complete_before(frontier.end, &in_doubt);
    batch.complete_before(kEveryTransaction, &error);
    complete_flushes(batch, &in_doubt);
  };
  for (auto& sealed : sealed_) fail_batch(*sealed.batch);
  collector_.abandon_open();
  fail_batch(*collector_.seal());
}

}  // namespace starsink::sink
