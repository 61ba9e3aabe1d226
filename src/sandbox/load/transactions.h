#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "sandbox/clock.h"
#include "sandbox/load/table_load.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {

struct Transaction {
  enum class State : std::uint8_t { kPrepare, kPrepared, kCommitted, kVisible, kAborted };

  std::int64_t id = 0;
  std::string label;
  std::string database;
  State state = State::kPrepare;
  std::string reason;  ///< Why it was aborted.
  bool multi_table = false;
  std::string table;  ///< `table` and `backend` are set only for a single-table transaction.
  int backend = 0;
  std::vector<std::string> tables;  ///< The loaded tables, in the order of their first loads.
  std::map<std::string, std::shared_ptr<TableLoad>> loads;
  bool registered = false;  ///< Until it is registered, `get_load_state`, `_cancel` and schema changes do not see it.
  bool may_publish = false;
  std::vector<std::function<void()>> on_end;  ///< These run when the transaction becomes visible or is aborted.

  bool is_open() const { return state <= State::kPrepared; }
  bool is_committed() const { return state == State::kCommitted || state == State::kVisible; }
  std::string_view state_name() const;
  /// The `ExistingJobStatus` of a reply that refuses to reuse this transaction's label.
  std::string_view job_status() const { return is_committed() ? "FINISHED" : "RUNNING"; }
  /// Returns null before the table's first load, and after the transaction has ended.
  TableLoad* load(const std::string& table_name) const;
  TableLoad& add_load(const std::string& table_name, std::shared_ptr<TableLoad> load);
};

using TransactionPtr = std::shared_ptr<Transaction>;

/// Like the server, the leader keeps a load task for each multi-table transaction. The states of the task and of the
/// transaction can disagree.
struct LoadTask {
  enum class State : std::uint8_t { kBegin, kCommitting, kCommitted, kCancelled };

  TransactionPtr transaction;
  Duration timeout{0};
  Duration deadline{0};
  State state = State::kBegin;
  std::string reason;
  std::vector<std::string> tables;
};
using LoadTaskPtr = std::shared_ptr<LoadTask>;

/// A row of information_schema.loads.
struct LoadsViewRow {
  std::int64_t transaction = 0;
  std::string label;
  std::string database;
  std::string table;
  std::string state;
  std::string type;
  std::string error;
};

/// The leader's transaction manager. It tracks transactions by label, and publishes committed rows to the store.
class Transactions {
 public:
  /// When more transactions than this have finished, the oldest are forgotten.
  static constexpr std::size_t kKeptFinished = 10'000;

  Transactions(const Options& options, Clock& clock, Store& store) : options_(options), clock_(clock), store_(store) {}

  /// Starts a transaction, which `find` does not return until `register_label` is called. The transaction is aborted
  /// unless it is prepared or committed within `timeout`.
  TransactionPtr open(const std::string& database, const std::string& label, Duration timeout);
  void register_label(const TransactionPtr& transaction);
  /// Returns the newest registered transaction with this label, or null.
  TransactionPtr find(const std::string& database, const std::string& label) const;
  /// Returns the transaction that prevents the reuse of this label, or null. An aborted transaction frees its label.
  TransactionPtr label_owner(const std::string& database, const std::string& label) const;
  /// Returns the server's error message if the database has reached its limit of running transactions.
  std::optional<std::string> running_limit(const std::string& database) const;

  /// Does nothing unless the transaction is open.
  void abort(const TransactionPtr& transaction, std::string reason);
  /// Commits, and publishes the rows after `publish_delay`. Calls `done` once: with true when the rows become visible,
  /// or with false if `wait` passes first.
  void commit(const TransactionPtr& transaction, Duration publish_delay, Duration wait, std::function<void(bool)> done);
  /// Returns the registered transactions that write to the table and have not ended.
  std::vector<TransactionPtr> writers(const Table& table) const;
  /// Returns a row for each running single-table transaction, and for the latest ones that have ended.
  std::vector<LoadsViewRow> loads_view_rows() const;
  bool has_unpublished(const Table& table) const;
  void publish_all();

  /// Makes the load's rows so far visible, whatever happens to its transaction. Only deviations do this.
  void store_rows(TableLoad& load);
  /// Stores the transaction's rows under the deviation `rollback-keeps-rows`, and otherwise does nothing.
  void before_rollback(const Transaction& transaction);

  /// Forgets the transactions that have ended.
  void purge();
  /// Aborts and forgets the transactions that are not yet prepared, as a restart of the leader does.
  void lose_unprepared();

  std::uint64_t open_count() const { return running_.size() - committed_.size(); }
  std::uint64_t visible_count() const { return visible_count_; }
  std::function<void(const Transaction&)> on_commit;
  std::function<void(const Commit&)> on_visible;

 private:
  void publish_ready();
  void publish(const TransactionPtr& transaction);
  void end(const TransactionPtr& transaction, Transaction::State state);
  void forget(const TransactionPtr& transaction);

  const Options& options_;
  Clock& clock_;
  Store& store_;
  std::int64_t last_id_ = 1000;
  std::map<std::pair<std::string, std::string>, TransactionPtr> by_label_;
  std::map<std::int64_t, TransactionPtr> running_;
  std::vector<TransactionPtr> committed_;  ///< Committed but not yet visible, in commit order.
  std::deque<TransactionPtr> finished_;
  std::uint64_t visible_count_ = 0;
};

}  // namespace starsink::sandbox
