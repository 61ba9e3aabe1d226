#include "sandbox/load/multi_table.h"

#include <fmt/core.h>

namespace starsink::sandbox {
namespace {

constexpr std::chrono::seconds kMultiTableTimeout{20};
constexpr std::chrono::seconds kQueryTimeout{300};
constexpr std::size_t kKeptTasks = 1000;
constexpr const char* kDeadlinePassed = "Load timeout. Increase the timeout and retry";

std::string cancelled_for(const std::string& cause) { return "cancel stream task for exception: " + cause; }

JsonReply with_commit_extras(JsonReply reply, const Transaction& transaction) {
  return reply.add("Label", transaction.label)
      .add("TxnId", transaction.id)
      .add("ChannelId", 0)
      .add("Prepared Channel Num", 1);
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
  const TaskPtr task = found->second;
  if (call.kind == RequestKind::kCommit) return commit(call, task);
  call.respond(call.kind == RequestKind::kRoute ? route(call, *task) : rollback(*task));
}

TransactionPtr MultiTable::transaction(const std::string& label) const {
  const auto found = tasks_.find(label);
  return found != tasks_.end() ? found->second->transaction : nullptr;
}

void MultiTable::purge() {
  std::erase_if(tasks_, [&](const auto& entry) {
    const Task& task = *entry.second;
    const bool abandoned = task.state == Task::State::kBegin && world_.clock.now() >= task.deadline;
    if (abandoned) world_.transactions.abort(task.transaction, kDeadlinePassed);
    return abandoned || task.state >= Task::State::kCommitted;
  });
}

void MultiTable::cancel_all() {
  for (const auto& [label, task] : tasks_) {
    task->state = Task::State::kCancelled;
    task->reason = "fe restart";
  }
}

HttpResponse MultiTable::begin(const Call& call) {
  if (tasks_.size() > kKeptTasks) purge();
  if (const auto found = tasks_.find(call.label); found != tasks_.end()) return begin_again(*found->second);
  const TransactionPtr holder = world_.transactions.holder(call.database, call.label);
  if (holder && world_.release > Release::k4_0_0)
    return label_in_use(call.label, holder->state_name()).add("Db", call.database);

  const Duration timeout = call.timeout(kMultiTableTimeout);
  const Duration lifetime = world_.release == Release::k4_1_7 ? timeout : kQueryTimeout;
  const auto task = std::make_shared<Task>(
      Task{world_.transactions.open(call.database, call.label, lifetime), timeout, world_.clock.now() + timeout});
  task->transaction->multi_table = true;
  tasks_[call.label] = task;
  return call.meets(Effect::kLabelExists) ? begin_again(*task) : JsonReply("OK", "");
}

HttpResponse MultiTable::begin_again(const Task& task) const {
  const Transaction& transaction = *task.transaction;
  if (world_.release == Release::k4_0_0) return JsonReply("OK", "");
  if (task.state == Task::State::kCommitted) return label_in_use(transaction.label, "COMMITED");
  constexpr std::string_view kStatuses[] = {"BEGIN", "COMMITING", "", "CANCELLED"};
  return JsonReply("LABEL_ALREADY_EXISTS", fmt::format("Transaction already started with label [{}], txnId: {}",
                                                       transaction.label, transaction.id))
      .add("TxnId", transaction.id)
      .add("ExistingJobStatus", kStatuses[static_cast<int>(task.state)]);
}

HttpResponse MultiTable::route(const Call& call, Task& task) {
  const Transaction& transaction = *task.transaction;
  if (task.state != Task::State::kBegin) {
    const std::string why = task.state == Task::State::kCancelled   ? "has already been cancelled: " + task.reason
                            : task.state == Task::State::kCommitted ? "has already been commited"
                                                                    : "is committing, can not accept new loads";
    return JsonReply(world_.release == Release::k4_0_0 ? "OK" : "FAILED", "stream load task " + call.label + " " + why);
  }
  if (call.meets(Effect::kFail)) return fail_load(task, cancelled_for(call.fault->text));
  if (call.database != transaction.database) {
    return fail_load(task, fmt::format("Request database {} not equal transaction database {}", call.database,
                                       transaction.database));
  }
  if (transaction.load(call.table) == nullptr) {
    if (auto refusal = plan(call, task)) return *refusal;
  }
  return call.redirect(world_, Node::backend(transaction.load(call.table)->backend));
}

std::optional<HttpResponse> MultiTable::plan(const Call& call, Task& task) {
  Transaction& transaction = *task.transaction;
  const TablePtr table = world_.store.find({call.database, call.table});
  if (!table) return fail_load(task, fmt::format("Failed to find table {} in db {}", call.table, call.database));
  if (world_.clock.now() >= task.deadline) return fail_load(task, cancelled_for(kDeadlinePassed));
  if (!transaction.is_open())
    return fail_load(task, cancelled_for("the transaction was aborted: " + transaction.reason));
  if (world_.release >= Release::k4_1_6) {
    if (auto refusal = record(task)) return refusal;
  }
  std::vector<std::string> ignored{"content-encoding"};
  if (world_.release == Release::k4_0_0) ignored.emplace_back("merge_condition");
  try {
    auto load = std::make_shared<TableLoad>(world_.store, table, call.request.headers, ignored);
    transaction.add_load(std::move(load)).backend = world_.faults.random_below(Node::kBackends);
  } catch (const Error& error) {
    return fail_load(task, cancelled_for(error.what()));
  }
  return std::nullopt;
}

std::optional<HttpResponse> MultiTable::record(Task& task) {
  const Transaction& transaction = *task.transaction;
  if (task.recorded) return std::nullopt;
  if (const TransactionPtr holder = world_.transactions.holder(transaction.database, transaction.label)) {
    cancel(task, "the label is in use");
    return label_in_use(transaction.label, holder->is_committed() ? "FINISHED" : "RUNNING");
  }
  if (const auto refusal = world_.transactions.running_limit(transaction.database))
    return cancel(task, cancelled_for(*refusal));
  world_.transactions.record(task.transaction);
  task.recorded = true;
  return std::nullopt;
}

JsonReply MultiTable::cancel(Task& task, const std::string& message) {
  task.state = Task::State::kCancelled;
  task.reason = message;
  world_.transactions.abort(task.transaction, message);
  return {"FAILED", message};
}

JsonReply MultiTable::fail_load(Task& task, const std::string& message) {
  return world_.release == Release::k4_0_0 ? JsonReply("FAILED", message) : cancel(task, message);
}

HttpResponse MultiTable::rollback(Task& task) {
  const Transaction& transaction = *task.transaction;
  if (world_.release == Release::k4_0_0) {
    return JsonReply("OK", "stream load " + transaction.label + " abort fail")
        .add("Abort fail reason", "transaction not found");
  }
  switch (task.state) {
    case Task::State::kCommitting:
      return JsonReply("FAILED", about("Can not abort transaction", transaction, " during committing"));
    case Task::State::kCommitted:
      return JsonReply("FAILED", about("Can not abort VISIBLE transaction", transaction));
    case Task::State::kCancelled:
      return already("aborted", transaction);
    default:
      cancel(task, "User Cancelled");
      return JsonReply("OK", "stream load " + transaction.label + " abort");
  }
}

std::optional<HttpResponse> MultiTable::commit_refusal(const Task& task) const {
  const Transaction& transaction = *task.transaction;
  if (task.state == Task::State::kBegin) return std::nullopt;
  if (world_.release == Release::k4_0_0)
    return JsonReply("FAILED", "channel state should be LOADING, WAIT_FINISH or FINISHED");
  if (task.state == Task::State::kCommitted) return already("committed", transaction);
  return JsonReply("FAILED", task.state == Task::State::kCommitting
                                 ? about("Transaction", transaction, " is already committing")
                                 : about("Can not commit CANCELLED transaction", transaction));
}

// The commit's time is split between finishing the tables and the final step, since the record differs in each.
void MultiTable::commit(const Call& call, const TaskPtr& task) {
  if (auto refusal = commit_refusal(*task)) return call.respond(refusal);
  if (task->transaction->is_open() && task->transaction->loads.empty()) {
    task->state = Task::State::kCommitted;
    world_.transactions.abort(task->transaction, "nothing was loaded");
    return call.respond(JsonReply("OK", ""));
  }
  task->state = Task::State::kCommitting;
  const Duration delay = call.meets(Effect::kSlowCommit) ? call.fault->delay : world_.options.commit_delay;
  world_.clock.after(delay / 2, [this, call, task, delay] {
    if (task->state != Task::State::kCommitting) return call.respond(std::nullopt);
    if (auto failure = finish_tables(call, *task)) return call.respond(failure);
    world_.clock.after(delay - delay / 2, [this, call, task] { final_step(call, task); });
  });
}

std::optional<HttpResponse> MultiTable::finish_tables(const Call& call, Task& task) {
  const Transaction& transaction = *task.transaction;
  const auto fail = [&](const std::string& cause) {
    return with_commit_extras(cancel(task, cancelled_for(cause)), transaction);
  };
  if (call.meets(Effect::kFail)) return fail(call.fault->text);
  if (world_.clock.now() >= task.deadline) return fail(kDeadlinePassed);
  for (const auto& table : std::vector(transaction.tables)) {
    if (const auto cause = table_failure(*transaction.load(table), transaction.id)) return fail(*cause);
    if (auto refusal = record(task)) return refusal;
  }
  return std::nullopt;
}

// The test for zero rows comes first, and so hides an error that left none.
std::optional<std::string> MultiTable::table_failure(TableLoad& load, std::int64_t transaction_id) {
  load.finish();
  const std::string tracking = load.error_log().empty() ? "" : ", tracking_url: " + world_.save_error_log(load);
  if (load.loaded_rows() == 0) {
    const std::string cause = "No rows were imported from upstream";
    return world_.release < Release::k4_1_7 ? cause
                                            : "Failed to load table " + load.table().name + ": " + cause + tracking;
  }
  if (!load.failure().empty()) return load.failure() + tracking;
  if (load.too_many_filtered()) return "abnormal data more than max filter rate" + tracking;
  if (!world_.store.current(load.table())) return "Fail to get tablet of table " + load.table().name;
  if (world_.release < Release::k4_1_6 && !world_.store.has_partitions_for(load.batch())) {
    return fmt::format("automatic create partition failed. error: txn {} not exist", transaction_id);
  }
  return std::nullopt;
}

void MultiTable::final_step(const Call& call, const TaskPtr& task) {
  if (task->state != Task::State::kCommitting) return call.respond(std::nullopt);
  const Transaction& transaction = *task->transaction;
  const JsonReply ok = with_commit_extras({"OK", ""}, transaction);
  if (transaction.is_open() && !call.meets(Effect::kFalseOk) && !call.meets(Effect::kLockTimeout)) {
    const Duration wait = world_.release == Release::k4_1_7 ? task->timeout : kQueryTimeout;
    return commit_for(call, world_, task->transaction, wait, [task, ok, respond = call.respond](bool) {
      if (task->state == Task::State::kCommitting) task->state = Task::State::kCommitted;
      respond(ok);
    });
  }
  const std::string cause =
      transaction.is_open() ? "get database write lock timeout" : "the transaction was aborted: " + transaction.reason;
  if (world_.release == Release::k4_1_7 && !call.meets(Effect::kFalseOk)) {
    return call.respond(with_commit_extras(cancel(*task, cause), transaction));
  }
  // The false OK. The transaction record stays as it is, until a timeout or _cancel ends it.
  task->state = Task::State::kCancelled;
  task->reason = cause;
  call.respond(ok);
}

}  // namespace starsink::sandbox
