#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "sink/buffer/collector.h"
#include "sink/commit/shipper.h"

namespace starsink::sink {

/// Reads one subtask's row log, decides when to seal a batch, has the batch shipped, and acknowledges source
/// transactions in order. It runs on its Io's thread. The Io must stop before the committer is destroyed.
class Committer {
 public:
  Committer(transport::Io& io, Context& context, RowLog& log);
  /// Calls every waiting completion with the subtask's failure, or with an error that says that the sink has stopped.
  ~Committer();

  /// Acknowledges finished batches, reads new rows from the log, and seals a batch if one is due.
  void pump();
  /// Calls `done` when every source transaction that has ended so far is visible, or when the subtask has failed.
  void flush(Completion done);
  /// Reads the log, only to bring `RowLog::oldest_row` up to date.
  void look_for_rows();
  /// Reads the log, and returns how many source transactions have ended.
  TxnNumber count_ended();
  /// Records that the program has been told the outcome of the source transactions before `end`.
  void note_reported(TxnNumber end) { reported_end_ = std::max(reported_end_, end); }
  /// Returns the label of a commit that may hold rows whose outcome the program has not been told, or an empty label.
  [[nodiscard]] std::string unreported_label() const;
  /// Runs a task concurrently with the commits. An exception from it fails the subtask.
  void spawn(Task<> task);
  /// Runs a task that uses the ledger, while no commit is running. An exception from it fails the subtask, because the
  /// state of the claims is then unknown.
  Task<> between_commits(Task<> task);

  /// See `Writer::park`.
  Task<bool> park(TableName table, Error error, ParkedTables::Finder finder);

  /// Fails the subtask at the next `pump`, unless it has failed already.
  void note_failure(const Error& error) {
    if (!failure_) failure_ = error;
  }

  /// These enclose one schema change and its flush; see `Shipper::begin_tentative_change`.
  void begin_tentative_change() { shipper_.begin_tentative_change(); }
  std::optional<FailedChange> end_tentative_change();

  Session& session() { return session_; }
  TableAdmin& admin() { return admin_; }
  Ledger* ledger() { return ledger_ ? &*ledger_ : nullptr; }
  Positions& positions() { return positions_; }
  [[nodiscard]] const Collector& collector() const { return collector_; }
  [[nodiscard]] std::vector<std::string> open_transactions() const { return collector_.open_transactions(); }

 private:
  struct Sealed {
    std::unique_ptr<Batch> batch;
    size_t unfinished = 0;          ///< The number of shipments that are not visible yet.
    std::optional<Error> stop;      ///< Fails the subtask once the transactions in `batch->range` are acknowledged.
    bool positions_stored = false;  ///< In per-table mode, the partitions' own positions need no more work.
  };
  struct QueuedRows {
    Sealed* sealed = nullptr;
    const TableRows* rows = nullptr;  ///< Null if the batch has only schema steps for the table.
  };

  Task<> run_flush_timer();
  Task<> watch_claims();
  Task<> remind_of_parked();
  Task<> guarded(Task<> task);
  [[nodiscard]] bool seal_is_due();
  void seal();
  Task<> ship_batch(Sealed& sealed);
  void queue_by_table(Sealed& sealed);
  Task<> ship_tables();
  Task<bool> park_queue(SharedTable& table, std::vector<QueuedRows> shipped, TxnNumber from, Error error);
  Task<> store_positions(Sealed& sealed, std::map<std::string, Position> reached);
  void acknowledge();
  void report_oldest_row();
  void fail_waiters(const Error& error);

  Session session_;
  RowLog& log_;
  CommitProtocol protocol_;
  TableAdmin admin_;
  std::optional<Ledger> ledger_;
  Collector collector_;
  TransactionFilter filter_;
  Positions positions_;
  Shipper shipper_;

  std::deque<Sealed> sealed_;
  TxnNumber next_to_acknowledge_ = 0;  ///< The first source transaction of the oldest batch that is not finished.
  TxnNumber reported_end_ = 0;         ///< See `note_reported`.
  bool interval_passed_ = false;
  transport::Instant last_seal_;
  uint64_t next_moment_ = 0;  ///< The lowest `Batch::first_moment` that the next batch may have.
  std::optional<Error> failure_;
  bool pumping_ = false;
  bool ledger_busy_ = false;
  transport::Signal ledger_free_;

  // In per-table mode, a table has a queue while its rows wait or are being shipped. Tables that only wait are also in
  // `waiting_`.
  std::unordered_map<SharedTable*, std::vector<QueuedRows>> queues_;
  std::deque<SharedTable*> waiting_;
  size_t shipping_ = 0;
  bool storing_positions_ = false;

  transport::TaskGroup tasks_;
};

}  // namespace starsink::sink
