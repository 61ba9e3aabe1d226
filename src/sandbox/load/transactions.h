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
  std::string table;  ///< Of a single-table transaction, as is `backend`.
  int backend = 0;
  std::vector<std::string> tables;  ///< In the order of their first loads.
  std::map<std::string, std::shared_ptr<TableLoad>> loads;
  bool registered = false;  ///< Until then no label request or schema change knows of it.
  bool may_publish = false;
  std::vector<std::function<void()>> on_end;  ///< Run once it is visible or aborted.

  bool is_open() const { return state <= State::kPrepared; }
  bool is_committed() const { return state == State::kCommitted || state == State::kVisible; }
  std::string_view state_name() const;
  /// The `ExistingJobStatus` of a reply that refuses to reuse this transaction's label.
  std::string_view job_status() const { return is_committed() ? "FINISHED" : "RUNNING"; }
  /// Null before the table's first load, and after the transaction's end.
  TableLoad* load(const std::string& table_name) const;
  TableLoad& add_load(const std::string& table_name, std::shared_ptr<TableLoad> load);
};

using TransactionPtr = std::shared_ptr<Transaction>;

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

/// The leader's transaction records, and the publishing of committed rows.
class Transactions {
 public:
  /// Finished records beyond this many are forgotten, oldest first.
  static constexpr std::size_t kKeptFinished = 10'000;

  Transactions(const Options& options, Clock& clock, Store& store) : options_(options), clock_(clock), store_(store) {}

  /// A transaction that `find` does not know until it is recorded. It aborts if it is not prepared by `timeout`.
  TransactionPtr open(const std::string& database, const std::string& label, Duration timeout);
  void register_label(const TransactionPtr& transaction);
  /// The newest recorded transaction with this label, or null.
  TransactionPtr find(const std::string& database, const std::string& label) const;
  /// As `find`, but null if that one was aborted, which frees its label.
  TransactionPtr label_owner(const std::string& database, const std::string& label) const;
  /// The refusal, if the database cannot have another running transaction.
  std::optional<std::string> running_limit(const std::string& database) const;

  /// Does nothing unless the transaction is open.
  void abort(const TransactionPtr& transaction, std::string reason);
  /// `done` learns whether the rows became visible within `wait`.
  void commit(const TransactionPtr& transaction, Duration publish_delay, Duration wait, std::function<void(bool)> done);
  /// The recorded transactions that write the table, and have not ended.
  std::vector<TransactionPtr> writers(const Table& table) const;
  /// Those of single-table transactions: the running ones, and the latest that have ended.
  std::vector<LoadsViewRow> loads_view_rows() const;
  bool has_unpublished(const Table& table) const;
  void publish_all();

  /// Stores the load's rows so far, whatever becomes of its transaction. Only deviations do that.
  void store_rows(TableLoad& load);
  /// Does nothing unless a deviation keeps the rows.
  void before_rollback(const Transaction& transaction);

  void purge();
  /// What a leader restart does: transactions that are not yet prepared vanish.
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
  std::vector<TransactionPtr> committed_;  ///< Not yet visible, in the order of their commits.
  std::deque<TransactionPtr> finished_;
  std::uint64_t visible_count_ = 0;
};

}  // namespace starsink::sandbox
