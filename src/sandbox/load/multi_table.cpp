#include "sandbox/load/multi_table.h"

#include <fmt/format.h>

#include "sandbox/deviations.h"
#include "sandbox/text.h"
#include "sandbox/time_zone.h"

namespace starsink::sandbox {
namespace {

constexpr std::chrono::seconds kMultiTableTimeout{20};
constexpr std::chrono::seconds kQueryTimeout{300};
constexpr std::chrono::seconds kQueuePendingTimeout{300};
constexpr std::size_t kKeptTasks = 1000;
constexpr const char* kDeadlinePassed = "Load timeout. Increase the timeout and retry";

std::string cancelled_for(const Transaction& transaction, const std::string& cause) {
  return fmt::format("STREAM_LOAD_TASK:{}, label{{{}}}, error_msg{{cancel stream task for exception: {}}}",
                     transaction.id, transaction.label, cause);
}

/// Returns the headers as an FE sees them when it plans a load. It reads them as Latin-1. It checks the `timezone`
/// header, but then uses the cluster's time zone.
Headers headers_at_frontend(Headers headers, const SharedState& shared) {
  for (auto& [name, value] : headers) value = latin1_to_utf8(value);
  headers.erase("content-encoding");
  if (shared.release == Release::k4_0_0) headers.erase("merge_condition");
  if (headers.contains("timezone")) check_time_zone(headers["timezone"]);
  headers["timezone"] = shared.options.time_zone;
  return headers;
}

JsonReply with_commit_extras(JsonReply reply, const Transaction& transaction) {
  return with_label_and_id(std::move(reply), transaction).add("ChannelId", 0).add("Prepared Channel Num", 1);
}

}  // namespace

void MultiTable::handle(const Call& call) {
  if (call.kind == RequestKind::kBegin) return call.respond(begin(call));
  if (call.kind == RequestKind::kPrepare) {
    return call.respond(JsonReply::exception("Unsupported operation: prepare of a multi-statement transaction"));
  }
  const auto found = tasks_.find(call.label);
  if (found == tasks_.end()) {
    const std::string_view gap = call.kind == RequestKind::kRollback ? "" : " ";
    return call.respond(JsonReply::exception(fmt::format("stream load task{0}{1}{0}does not exist", gap, call.label)));
  }
  const LoadTaskPtr task = found->second;
  if (call.kind == RequestKind::kCommit) return commit(call, task);
  call.kind == RequestKind::kRoute ? queue_route(call, task) : call.respond(rollback(*task));
}

TransactionPtr MultiTable::transaction(const std::string& label) const {
  const auto found = tasks_.find(label);
  return found != tasks_.end() ? found->second->transaction : nullptr;
}

std::vector<LoadsViewRow> MultiTable::loads_view_rows() const {
  constexpr const char* kStates[] = {"LOADING", "PREPARING", "COMMITED", "CANCELLED"};
  std::vector<LoadsViewRow> rows;
  for (const auto& [label, task] : tasks_) {
    const Transaction& transaction = *task->transaction;
    const bool visible = transaction.state == Transaction::State::kVisible;
    const char* state = visible                      ? "FINISHED"
                        : transaction.is_committed() ? "COMMITED"
                                                     : kStates[static_cast<int>(task->state)];
    for (const auto& table : task->tables) {
      rows.push_back({transaction.id, label, transaction.database, table, state, "UNKNOWN", task->reason});
    }
  }
  return rows;
}

void MultiTable::purge() {
  std::erase_if(tasks_, [&](const auto& entry) {
    const LoadTask& task = *entry.second;
    const bool abandoned = task.state == LoadTask::State::kBegin && shared_.clock.now() >= task.deadline;
    if (abandoned) shared_.transactions.abort(task.transaction, kDeadlinePassed);
    return abandoned || task.state >= LoadTask::State::kCommitted;
  });
}

void MultiTable::cancel_all() {
  for (const auto& [label, task] : tasks_) {
    task->state = LoadTask::State::kCancelled;
    task->reason = "fe restart";
    shared_.scan_threads.remove(task->transaction->id);
  }
}

HttpResponse MultiTable::begin(const Call& call) {
  if (tasks_.size() > kKeptTasks) purge();
  if (deviates(shared_.options, "label-reuse")) {
    std::erase_if(tasks_, [&](const auto& entry) {
      return entry.first == call.label && entry.second->state == LoadTask::State::kCommitted;
    });
  }
  if (const auto found = tasks_.find(call.label); found != tasks_.end()) return begin_again(*found->second);
  const TransactionPtr owner = shared_.transactions.label_owner(call.database, call.label);
  if (owner && shared_.release > Release::k4_0_0)
    return label_in_use(call.label, owner->state_name()).add("Db", call.database);

  const Duration timeout = call.timeout(kMultiTableTimeout);
  const Duration lifetime = shared_.release == Release::k4_1_7 ? timeout : kQueryTimeout;
  const auto task = std::make_shared<LoadTask>(
      LoadTask{shared_.transactions.open(call.database, call.label, lifetime), timeout, shared_.clock.now() + timeout});
  task->transaction->multi_table = true;
  tasks_[call.label] = task;
  shared_.clock.after(timeout, [this, id = task->transaction->id] { shared_.scan_threads.remove(id); });
  return call.has_fault(Effect::kLabelExists) ? begin_again(*task) : JsonReply("OK", "");
}

HttpResponse MultiTable::begin_again(const LoadTask& task) const {
  const Transaction& transaction = *task.transaction;
  if (shared_.release == Release::k4_0_0) return JsonReply("OK", "");
  if (task.state == LoadTask::State::kCommitted) return label_in_use(transaction.label, "COMMITED");
  constexpr std::string_view kStatuses[] = {"BEGIN", "COMMITING", "", "CANCELLED"};
  return JsonReply("LABEL_ALREADY_EXISTS", fmt::format("Transaction already started with label [{}], txnId: {}",
                                                       transaction.label, transaction.id))
      .add("TxnId", transaction.id)
      .add("ExistingJobStatus", kStatuses[static_cast<int>(task.state)]);
}

// A table's first load waits for a slot of the query queue.
void MultiTable::queue_route(const Call& call, const LoadTaskPtr& task) {
  const auto needs_no_wait = [this, task, table = call.table] {
    return shared_.scan_threads.has_query_slot() || task->transaction->load(table) != nullptr ||
           task->state != LoadTask::State::kBegin || shared_.clock.now() >= task->deadline;
  };
  if (needs_no_wait()) return call.respond(route(call, *task));
  shared_.clock.after(kQueuePendingTimeout, [this] { shared_.scan_threads.wake(); });
  shared_.scan_threads.when(
      [this, needs_no_wait, end = shared_.clock.now() + kQueuePendingTimeout] {
        return needs_no_wait() || shared_.clock.now() >= end;
      },
      [this, needs_no_wait, call, task] {
        if (needs_no_wait()) return call.respond(route(call, *task));
        call.respond(fail_load(
            *task, cancelled_for(*task->transaction, "Failed to allocate resource to query: pending timeout")));
      });
}

HttpResponse MultiTable::route(const Call& call, LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (task.state != LoadTask::State::kBegin) {
    const std::string why = task.state == LoadTask::State::kCancelled   ? "has already been cancelled: " + task.reason
                            : task.state == LoadTask::State::kCommitted ? "has already been commited"
                                                                        : "is committing, can not accept new loads";
    return JsonReply(shared_.release == Release::k4_0_0 ? "OK" : "FAILED",
                     "stream load task " + call.label + " " + why);
  }
  if (call.has_fault(Effect::kFail)) return fail_load(task, cancelled_for(transaction, call.fault->text));
  if (call.database != transaction.database) {
    return fail_load(task, fmt::format("Request database {} not equal transaction database {}", call.database,
                                       transaction.database));
  }
  if (transaction.load(call.table) == nullptr) {
    if (auto refusal = plan(call, task)) return *refusal;
  }
  return call.redirect(shared_, Node::backend(transaction.load(call.table)->backend));
}

std::optional<HttpResponse> MultiTable::plan(const Call& call, LoadTask& task) {
  Transaction& transaction = *task.transaction;
  const std::string name = latin1_to_utf8(call.table);
  const TablePtr table = shared_.store.find({call.database, name});
  if (!table) return fail_load(task, fmt::format("Failed to find table {} in db {}", name, call.database));
  if (shared_.clock.now() >= task.deadline) return fail_load(task, cancelled_for(transaction, kDeadlinePassed));
  if (!transaction.is_open())
    return fail_load(task, cancelled_for(transaction, "the transaction was aborted: " + transaction.reason));
  if (shared_.release >= Release::k4_1_6) {
    if (auto refusal = register_label(task)) return refusal;
  }
  try {
    auto load = std::make_shared<TableLoad>(shared_.store, table, call.request.headers,
                                            headers_at_frontend(call.request.headers, shared_));
    transaction.add_load(call.table, std::move(load)).backend = shared_.choose_backend();
  } catch (const Error& error) {
    return fail_load(task, cancelled_for(transaction, error.what()));
  }
  task.tables.push_back(name);
  shared_.scan_threads.open(transaction.id, call.table, transaction.load(call.table)->backend);
  return std::nullopt;
}

std::optional<HttpResponse> MultiTable::register_label(LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (transaction.registered) return std::nullopt;
  if (const TransactionPtr owner = shared_.transactions.label_owner(transaction.database, transaction.label)) {
    cancel(task, "the label is in use");
    return label_in_use(transaction.label, owner->job_status());
  }
  if (const auto refusal = shared_.transactions.running_limit(transaction.database))
    return cancel(task, cancelled_for(transaction, *refusal));
  shared_.transactions.register_label(task.transaction);

  return std::nullopt;
}

JsonReply MultiTable::cancel(LoadTask& task, const std::string& message) {
  task.state = LoadTask::State::kCancelled;
  task.reason = message;
  shared_.scan_threads.remove(task.transaction->id);
  shared_.transactions.abort(task.transaction, message);
  return {"FAILED", message};
}

JsonReply MultiTable::fail_load(LoadTask& task, const std::string& message) {
  return shared_.release == Release::k4_0_0 ? JsonReply("FAILED", message) : cancel(task, message);
}

HttpResponse MultiTable::rollback(LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (shared_.release == Release::k4_0_0) {
    return JsonReply("OK", "stream load " + transaction.label + " abort fail")
        .add("Abort fail reason", "transaction not found");
  }
  switch (task.state) {
    case LoadTask::State::kCommitting:
      return JsonReply("FAILED", transaction_message("Can not abort transaction", transaction, " during committing"));
    case LoadTask::State::kCommitted:
      return JsonReply("FAILED", transaction_message("Can not abort VISIBLE transaction", transaction));
    case LoadTask::State::kCancelled:
      return already_ended("aborted", transaction);
    default:
      shared_.transactions.before_rollback(transaction);
      cancel(task, "User Cancelled");
      return JsonReply("OK", "stream load " + transaction.label + " abort");
  }
}

std::optional<HttpResponse> MultiTable::commit_refusal(const LoadTask& task) const {
  const Transaction& transaction = *task.transaction;
  if (task.state == LoadTask::State::kBegin) return std::nullopt;
  if (shared_.release == Release::k4_0_0)
    return JsonReply("FAILED", "channel state should be LOADING, WAIT_FINISH or FINISHED");
  if (task.state == LoadTask::State::kCommitted) return already_ended("committed", transaction);
  return JsonReply("FAILED", task.state == LoadTask::State::kCommitting
                                 ? transaction_message("Transaction", transaction, " is already committing")
                                 : transaction_message("Can not commit CANCELLED transaction", transaction));
}

// The commit's delay is split between closing the tables and the final step. Before 4.1.6 the label is registered
// between the two, so `get_load_state` answers differently in each half.
void MultiTable::commit(const Call& call, const LoadTaskPtr& task) {
  if (auto refusal = commit_refusal(*task)) return call.respond(refusal);
  if (task->transaction->is_open() && task->transaction->loads.empty()) {
    task->state = LoadTask::State::kCommitted;
    shared_.transactions.abort(task->transaction, "nothing was loaded");
    shared_.scan_threads.wake();
    return call.respond(JsonReply("OK", ""));
  }
  task->state = LoadTask::State::kCommitting;
  const Duration delay = call.has_fault(Effect::kSlowCommit) ? call.fault->delay : shared_.options.commit_delay;
  shared_.clock.after(delay / 2, [this, call, task, delay] { close_tables(call, task, delay - delay / 2); });
}

// Before 4.1.4 the server closes the tables one by one. The sandbox takes the worst order: it starts with a table that
// is waiting for a scan thread, so the transaction frees none of its own threads.
void MultiTable::close_tables(const Call& call, const LoadTaskPtr& task, Duration final_delay) {
  const std::int64_t id = task->transaction->id;
  if (shared_.release >= Release::k4_1_4) shared_.scan_threads.close(id);
  const bool hangs = shared_.scan_threads.is_queued(id);
  shared_.scan_threads.when(
      [this, id] { return !shared_.scan_threads.is_queued(id); },
      [this, call, task, final_delay, id, hangs] {
        if (task->state != LoadTask::State::kCommitting) return call.respond(std::nullopt);
        shared_.scan_threads.remove(id);
        if (hangs && shared_.clock.now() >= task->deadline) {
          return call.respond(fail_commit(*task, "coordinator could not finished before job timeout"));
        }
        if (auto failure = finish_tables(call, *task)) return call.respond(failure);
        shared_.clock.after(final_delay, [this, call, task] { final_step(call, task); });
      });
}

JsonReply MultiTable::fail_commit(LoadTask& task, const std::string& cause) {
  return with_commit_extras(cancel(task, cancelled_for(*task.transaction, cause)), *task.transaction);
}

std::optional<HttpResponse> MultiTable::finish_tables(const Call& call, LoadTask& task) {
  const Transaction& transaction = *task.transaction;

  if (call.has_fault(Effect::kFail)) return fail_commit(task, call.fault->text);
  if (shared_.clock.now() >= task.deadline) return fail_commit(task, kDeadlinePassed);
  for (const auto& table : std::vector(transaction.tables)) {
    if (const auto cause = table_failure(*transaction.load(table), transaction.id)) return fail_commit(task, *cause);
    if (auto refusal = register_label(task)) return refusal;
  }
  return std::nullopt;
}

// The server checks for zero rows first. So if an error left no rows, the client is told only that there were none.
std::optional<std::string> MultiTable::table_failure(TableLoad& load, std::int64_t transaction_id) {
  load.finish();
  const std::string tracking = load.error_log().empty() ? "" : ", tracking_url: " + shared_.save_error_log(load);
  if (load.counts().loaded == 0) {
    const std::string cause = "No rows were imported from upstream";
    return shared_.release < Release::k4_1_7 ? cause
                                             : "Failed to load table " + load.table().name + ": " + cause + tracking;
  }
  if (!load.failure().empty()) return load.failure() + tracking;
  if (load.too_many_filtered()) return "abnormal data more than max filter rate" + tracking;
  if (shared_.release >= Release::k4_1_6) return std::nullopt;
  // Before 4.1.6 a BE cannot get a new partition or bucket, because the leader has not registered the transaction yet.
  if (!shared_.store.has_partitions_for(load.batch())) {
    return fmt::format("automatic create partition failed. error: txn {} not exist", transaction_id);
  }
  if (!shared_.store.has_buckets_for(load.batch())) {
    return fmt::format("immutable partition failed. error: txn {} does not exist", transaction_id);
  }
  return std::nullopt;
}

void MultiTable::final_step(const Call& call, const LoadTaskPtr& task) {
  if (task->state != LoadTask::State::kCommitting) return call.respond(std::nullopt);
  const Transaction& transaction = *task->transaction;
  const JsonReply ok = with_commit_extras({"OK", ""}, transaction);
  if (transaction.is_open() && !call.has_fault(Effect::kFalseOk) && !call.has_fault(Effect::kLockTimeout)) {
    const Duration wait = shared_.release == Release::k4_1_7 ? task->timeout : kQueryTimeout;
    return commit_for(call, shared_, task->transaction, wait, [task, ok, respond = call.respond](bool) {
      if (task->state == LoadTask::State::kCommitting) task->state = LoadTask::State::kCommitted;
      respond(ok);
    });
  }
  const std::string cause =
      transaction.is_open() ? kLockTimeoutMessage : "the transaction was aborted: " + transaction.reason;
  if (shared_.release == Release::k4_1_7 && !call.has_fault(Effect::kFalseOk)) {
    return call.respond(with_commit_extras(cancel(*task, cause), transaction));
  }
  // The server says OK although nothing was committed. The transaction stays as it is, until a timeout or _cancel ends
  // it.
  task->state = LoadTask::State::kCancelled;
  task->reason = cause;
  call.respond(ok);
}

}  // namespace starsink::sandbox
