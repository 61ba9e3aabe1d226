#pragma once

#include <map>
#include <memory>

#include "sandbox/load/call.h"

namespace starsink::sandbox {

/// The leader's side of multi-table transactions. Its task records are kept apart from the transaction records, and
/// the two can disagree.
class MultiTable {
 public:
  explicit MultiTable(World& world) : world_(world) {}

  void handle(const Call& call);
  /// Null if there is no such task.
  TransactionPtr transaction(const std::string& label) const;
  /// One for each table of each task.
  std::vector<LoadRecord> load_records() const;
  void purge();
  /// What a leader restart does, even to committed tasks.
  void cancel_all();

 private:
  struct Task {
    enum class State : std::uint8_t { kBegin, kCommitting, kCommitted, kCancelled };

    TransactionPtr transaction;
    Duration timeout{0};
    Duration deadline{0};
    State state = State::kBegin;
    std::string reason;
    std::vector<std::string> tables;
  };
  using TaskPtr = std::shared_ptr<Task>;

  HttpResponse begin(const Call& call);
  HttpResponse begin_again(const Task& task) const;
  void queue_route(const Call& call, const TaskPtr& task);
  HttpResponse route(const Call& call, Task& task);
  std::optional<HttpResponse> plan(const Call& call, Task& task);
  HttpResponse rollback(Task& task);
  std::optional<HttpResponse> commit_refusal(const Task& task) const;
  void commit(const Call& call, const TaskPtr& task);
  void close_tables(const Call& call, const TaskPtr& task, Duration final_delay);
  std::optional<HttpResponse> finish_tables(const Call& call, Task& task);
  std::optional<std::string> table_failure(TableLoad& load, std::int64_t transaction_id);
  void final_step(const Call& call, const TaskPtr& task);
  std::optional<HttpResponse> record(Task& task);
  JsonReply cancel(Task& task, const std::string& message);
  JsonReply fail_commit(Task& task, const std::string& cause);
  JsonReply fail_load(Task& task, const std::string& message);

  World& world_;
  std::map<std::string, TaskPtr> tasks_;  ///< By label, across databases.
};

}  // namespace starsink::sandbox
