#include <fmt/format.h>

#include "sandbox/deviations.h"
#include "sandbox/load/endpoints.h"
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

HttpResponse begin_again(const Call& call, const LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (call.shared.release == Release::k4_0_0) return JsonReply("OK", "");
  if (task.state == LoadTask::State::kCommitted) return label_in_use(transaction.label, "COMMITED");
  constexpr std::string_view kStatuses[] = {"BEGIN", "COMMITING", "", "CANCELLED"};
  return JsonReply("LABEL_ALREADY_EXISTS", fmt::format("Transaction already started with label [{}], txnId: {}",
                                                       transaction.label, transaction.id))
      .add("TxnId", transaction.id)
      .add("ExistingJobStatus", kStatuses[static_cast<int>(task.state)]);
}

HttpResponse begin_task(const Call& call) {
  SharedState& shared = call.shared;
  if (shared.load_tasks.size() > kKeptTasks) purge_load_tasks(shared);
  if (const LoadTaskPtr existing = find_or(shared.load_tasks, call.label)) {
    const bool reusable = existing->state == LoadTask::State::kCommitted && deviates(shared.options, "label-reuse");
    if (!reusable) return begin_again(call, *existing);
    shared.load_tasks.erase(call.label);
  }
  const TransactionPtr owner = shared.transactions.label_owner(call.database, call.label);
  if (owner && shared.release > Release::k4_0_0)
    return label_in_use(call.label, owner->state_name()).add("Db", call.database);

  const Duration timeout = call.timeout(kMultiTableTimeout);
  const Duration lifetime = shared.release == Release::k4_1_7 ? timeout : kQueryTimeout;
  const auto task = std::make_shared<LoadTask>(
      LoadTask{shared.transactions.open(call.database, call.label, lifetime), timeout, shared.clock.now() + timeout});
  task->transaction->multi_table = true;
  shared.load_tasks[call.label] = task;
  shared.clock.after(timeout, [&shared, id = task->transaction->id] { shared.scan_threads.remove(id); });
  return call.has_fault(Effect::kLabelExists) ? begin_again(call, *task) : JsonReply("OK", "");
}

JsonReply cancel_task(const Call& call, LoadTask& task, const std::string& message) {
  task.state = LoadTask::State::kCancelled;
  task.reason = message;
  call.shared.scan_threads.remove(task.transaction->id);
  call.shared.transactions.abort(task.transaction, message);
  return {"FAILED", message};
}

JsonReply fail_load(const Call& call, LoadTask& task, const std::string& message) {
  return call.shared.release == Release::k4_0_0 ? JsonReply("FAILED", message) : cancel_task(call, task, message);
}

std::optional<HttpResponse> register_task_label(const Call& call, LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (transaction.registered) return std::nullopt;
  if (const TransactionPtr owner = call.shared.transactions.label_owner(transaction.database, transaction.label)) {
    cancel_task(call, task, "the label is in use");
    return label_in_use(transaction.label, owner->job_status());
  }
  if (const auto refusal = call.shared.transactions.running_limit(transaction.database))
    return cancel_task(call, task, cancelled_for(transaction, *refusal));
  call.shared.transactions.register_label(task.transaction);
  return std::nullopt;
}

std::optional<HttpResponse> plan_table(const Call& call, LoadTask& task) {
  Transaction& transaction = *task.transaction;
  const std::string name = latin1_to_utf8(call.table);
  const TablePtr table = call.shared.store.find({call.database, name});
  if (!table) return fail_load(call, task, fmt::format("Failed to find table {} in db {}", name, call.database));
  if (call.shared.clock.now() >= task.deadline)
    return fail_load(call, task, cancelled_for(transaction, kDeadlinePassed));
  if (!transaction.is_open())
    return fail_load(call, task, cancelled_for(transaction, "the transaction was aborted: " + transaction.reason));
  if (call.shared.release >= Release::k4_1_6) {
    if (auto refusal = register_task_label(call, task)) return refusal;
  }
  try {
    auto load = std::make_shared<TableLoad>(call.shared.store, table, call.request.headers,
                                            headers_at_frontend(call.request.headers, call.shared));
    transaction.add_load(call.table, std::move(load)).backend = call.shared.choose_backend();
  } catch (const Error& error) {
    return fail_load(call, task, cancelled_for(transaction, error.what()));
  }
  task.tables.push_back(name);
  call.shared.scan_threads.open(transaction.id, call.table, transaction.load(call.table)->backend);
  return std::nullopt;
}

HttpResponse route_load(const Call& call, LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (task.state != LoadTask::State::kBegin) {
    const std::string why = task.state == LoadTask::State::kCancelled   ? "has already been cancelled: " + task.reason
                            : task.state == LoadTask::State::kCommitted ? "has already been commited"
                                                                        : "is committing, can not accept new loads";
    return JsonReply(call.shared.release == Release::k4_0_0 ? "OK" : "FAILED",
                     "stream load task " + call.label + " " + why);
  }
  if (call.has_fault(Effect::kFail)) return fail_load(call, task, cancelled_for(transaction, call.fault->text));
  if (call.database != transaction.database) {
    return fail_load(
        call, task,
        fmt::format("Request database {} not equal transaction database {}", call.database, transaction.database));
  }
  if (transaction.load(call.table) == nullptr) {
    if (auto refusal = plan_table(call, task)) return *refusal;
  }
  return call.redirect(Node::backend(transaction.load(call.table)->backend));
}

// A table's first load waits for a slot of the query queue.
void queue_route(const Call& call, const LoadTaskPtr& task) {
  SharedState& shared = call.shared;
  const auto needs_no_wait = [&shared, task, table = call.table] {
    return shared.scan_threads.has_query_slot() || task->transaction->load(table) != nullptr ||
           task->state != LoadTask::State::kBegin || shared.clock.now() >= task->deadline;
  };
  if (needs_no_wait()) return call.respond(route_load(call, *task));
  shared.clock.after(kQueuePendingTimeout, [&shared] { shared.scan_threads.wake(); });
  shared.scan_threads.when(
      [&shared, needs_no_wait, end = shared.clock.now() + kQueuePendingTimeout] {
        return needs_no_wait() || shared.clock.now() >= end;
      },
      [needs_no_wait, call, task] {
        if (needs_no_wait()) return call.respond(route_load(call, *task));
        call.respond(fail_load(
            call, *task, cancelled_for(*task->transaction, "Failed to allocate resource to query: pending timeout")));
      });
}

HttpResponse roll_back_task(const Call& call, LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (call.shared.release == Release::k4_0_0) {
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
      call.shared.transactions.before_rollback(transaction);
      cancel_task(call, task, "User Cancelled");
      return JsonReply("OK", "stream load " + transaction.label + " abort");
  }
}

std::optional<HttpResponse> commit_refusal(const Call& call, const LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (task.state == LoadTask::State::kBegin) return std::nullopt;
  if (call.shared.release == Release::k4_0_0)
    return JsonReply("FAILED", "channel state should be LOADING, WAIT_FINISH or FINISHED");
  if (task.state == LoadTask::State::kCommitted) return already_ended("committed", transaction);
  return JsonReply("FAILED", task.state == LoadTask::State::kCommitting
                                 ? transaction_message("Transaction", transaction, " is already committing")
                                 : transaction_message("Can not commit CANCELLED transaction", transaction));
}

JsonReply fail_commit(const Call& call, LoadTask& task, const std::string& cause) {
  return with_commit_extras(cancel_task(call, task, cancelled_for(*task.transaction, cause)), *task.transaction);
}

// The server checks for zero rows first. So if an error left no rows, the client is told only that there were none.
std::optional<std::string> table_failure(const Call& call, TableLoad& load, std::int64_t transaction_id) {
  load.finish();
  const std::string tracking = load.error_log().empty() ? "" : ", tracking_url: " + call.shared.save_error_log(load);
  if (load.counts().loaded == 0) {
    const std::string cause = "No rows were imported from upstream";
    return call.shared.release < Release::k4_1_7
               ? cause
               : "Failed to load table " + load.table().name + ": " + cause + tracking;
  }
  if (!load.failure().empty()) return load.failure() + tracking;
  if (load.too_many_filtered()) return "abnormal data more than max filter rate" + tracking;
  if (call.shared.release >= Release::k4_1_6) return std::nullopt;
  // Before 4.1.6 a BE cannot get a new partition or bucket, because the leader has not registered the transaction yet.
  if (!call.shared.store.has_partitions_for(load.batch())) {
    return fmt::format("automatic create partition failed. error: txn {} not exist", transaction_id);
  }
  if (!call.shared.store.has_buckets_for(load.batch())) {
    return fmt::format("immutable partition failed. error: txn {} does not exist", transaction_id);
  }
  return std::nullopt;
}

std::optional<HttpResponse> finish_tables(const Call& call, LoadTask& task) {
  const Transaction& transaction = *task.transaction;
  if (call.has_fault(Effect::kFail)) return fail_commit(call, task, call.fault->text);
  if (call.shared.clock.now() >= task.deadline) return fail_commit(call, task, kDeadlinePassed);
  for (const auto& table : std::vector(transaction.tables)) {
    if (const auto cause = table_failure(call, *transaction.load(table), transaction.id))
      return fail_commit(call, task, *cause);
    if (auto refusal = register_task_label(call, task)) return refusal;
  }
  return std::nullopt;
}

void final_step(const Call& call, const LoadTaskPtr& task) {
  if (task->state != LoadTask::State::kCommitting) return call.respond(std::nullopt);
  const Transaction& transaction = *task->transaction;
  const JsonReply ok = with_commit_extras({"OK", ""}, transaction);
  if (transaction.is_open() && !call.has_fault(Effect::kFalseOk) && !call.has_fault(Effect::kLockTimeout)) {
    const Duration wait = call.shared.release == Release::k4_1_7 ? task->timeout : kQueryTimeout;
    return commit_for(call, task->transaction, wait, [task, ok, respond = call.respond](bool) {
      if (task->state == LoadTask::State::kCommitting) task->state = LoadTask::State::kCommitted;
      respond(ok);
    });
  }
  const std::string cause =
      transaction.is_open() ? kLockTimeoutMessage : "the transaction was aborted: " + transaction.reason;
  if (call.shared.release == Release::k4_1_7 && !call.has_fault(Effect::kFalseOk)) {
    return call.respond(with_commit_extras(cancel_task(call, *task, cause), transaction));
  }
  // The server says OK although nothing was committed. The transaction stays as it is, until a timeout or _cancel ends
  // it.
  task->state = LoadTask::State::kCancelled;
  task->reason = cause;
  call.respond(ok);
}

// Before 4.1.4 the server closes the tables one by one. The sandbox takes the worst order: it starts with a table that
// is waiting for a scan thread, so the transaction frees none of its own threads.
void close_tables(const Call& call, const LoadTaskPtr& task, Duration final_delay) {
  SharedState& shared = call.shared;
  const std::int64_t id = task->transaction->id;
  if (shared.release >= Release::k4_1_4) shared.scan_threads.close(id);
  const bool hangs = shared.scan_threads.is_queued(id);
  shared.scan_threads.when(
      [&shared, id] { return !shared.scan_threads.is_queued(id); },
      [&shared, call, task, final_delay, id, hangs] {
        if (task->state != LoadTask::State::kCommitting) return call.respond(std::nullopt);
        shared.scan_threads.remove(id);
        if (hangs && shared.clock.now() >= task->deadline) {
          return call.respond(fail_commit(call, *task, "coordinator could not finished before job timeout"));
        }
        if (auto failure = finish_tables(call, *task)) return call.respond(failure);
        shared.clock.after(final_delay, [call, task] { final_step(call, task); });
      });
}

// The commit's delay is split between closing the tables and the final step. Before 4.1.6 the label is registered
// between the two, so `get_load_state` answers differently in each half.
void commit_task(const Call& call, const LoadTaskPtr& task) {
  if (auto refusal = commit_refusal(call, *task)) return call.respond(refusal);
  if (task->transaction->is_open() && task->transaction->loads.empty()) {
    task->state = LoadTask::State::kCommitted;
    call.shared.transactions.abort(task->transaction, "nothing was loaded");
    call.shared.scan_threads.wake();
    return call.respond(JsonReply("OK", ""));
  }
  task->state = LoadTask::State::kCommitting;
  const Duration delay = call.has_fault(Effect::kSlowCommit) ? call.fault->delay : call.shared.options.commit_delay;
  call.shared.clock.after(delay / 2, [call, task, delay] { close_tables(call, task, delay - delay / 2); });
}

}  // namespace

void handle_multi_table(const Call& call) {
  if (call.kind == RequestKind::kBegin) return call.respond(begin_task(call));
  if (call.kind == RequestKind::kPrepare) {
    return call.respond(JsonReply::exception("Unsupported operation: prepare of a multi-statement transaction"));
  }
  const LoadTaskPtr task = find_or(call.shared.load_tasks, call.label);
  if (!task) {
    const std::string_view gap = call.kind == RequestKind::kRollback ? "" : " ";
    return call.respond(JsonReply::exception(fmt::format("stream load task{0}{1}{0}does not exist", gap, call.label)));
  }
  if (call.kind == RequestKind::kCommit) return commit_task(call, task);
  call.kind == RequestKind::kRoute ? queue_route(call, task) : call.respond(roll_back_task(call, *task));
}

TransactionPtr task_transaction(const SharedState& shared, const std::string& label) {
  const auto found = shared.load_tasks.find(label);
  return found != shared.load_tasks.end() ? found->second->transaction : nullptr;
}

std::vector<LoadsViewRow> task_view_rows(const SharedState& shared) {
  constexpr const char* kStates[] = {"LOADING", "PREPARING", "COMMITED", "CANCELLED"};
  std::vector<LoadsViewRow> rows;
  for (const auto& [label, task] : shared.load_tasks) {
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

void purge_load_tasks(SharedState& shared) {
  std::erase_if(shared.load_tasks, [&](const auto& entry) {
    const LoadTask& task = *entry.second;
    const bool abandoned = task.state == LoadTask::State::kBegin && shared.clock.now() >= task.deadline;
    if (abandoned) shared.transactions.abort(task.transaction, kDeadlinePassed);
    return abandoned || task.state >= LoadTask::State::kCommitted;
  });
}

void cancel_load_tasks(SharedState& shared) {
  for (const auto& [label, task] : shared.load_tasks) {
    task->state = LoadTask::State::kCancelled;
    task->reason = "fe restart";
    shared.scan_threads.remove(task->transaction->id);
  }
}

}  // namespace starsink::sandbox
