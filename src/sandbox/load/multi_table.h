#pragma once

#include <map>
#include <memory>

#include "sandbox/load/call.h"

namespace starsink::sandbox {

/// The leader's handling of multi-table transactions. Like the server, it keeps a load task for each label, apart from
/// the transaction itself, and the states of the two can disagree.
class MultiTable {
 public:
  explicit MultiTable(SharedState& shared) : shared_(shared) {}

  void handle(const Call& call);
  /// Returns the transaction of the task with this label, or null if there is no such task.
  TransactionPtr transaction(const std::string& label) const;
  /// Returns one row for each table of each task.
  std::vector<LoadsViewRow> loads_view_rows() const;
  /// Forgets the tasks that have ended, and aborts and forgets those that are still open after their deadline.
  void purge();
  /// Marks every task as cancelled, even a committed one, as a restart of the leader does.
  void cancel_all();

 private:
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

  HttpResponse begin(const Call& call);
  HttpResponse begin_again(const LoadTask& task) const;
  void queue_route(const Call& call, const LoadTaskPtr& task);
  HttpResponse route(const Call& call, LoadTask& task);
  std::optional<HttpResponse> plan(const Call& call, LoadTask& task);
  HttpResponse rollback(LoadTask& task);
  std::optional<HttpResponse> commit_refusal(const LoadTask& task) const;
  void commit(const Call& call, const LoadTaskPtr& task);
  void close_tables(const Call& call, const LoadTaskPtr& task, Duration final_delay);
  std::optional<HttpResponse> finish_tables(const Call& call, LoadTask& task);
  std::optional<std::string> table_failure(TableLoad& load, std::int64_t transaction_id);
  void final_step(const Call& call, const LoadTaskPtr& task);
  std::optional<HttpResponse> register_label(LoadTask& task);
  JsonReply cancel(LoadTask& task, const std::string& message);
  JsonReply fail_commit(LoadTask& task, const std::string& cause);
  JsonReply fail_load(LoadTask& task, const std::string& message);

  SharedState& shared_;
  std::map<std::string, LoadTaskPtr> tasks_;  ///< By label. All databases share these labels.
};

}  // namespace starsink::sandbox
