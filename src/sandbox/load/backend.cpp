#include <fmt/format.h>

#include <algorithm>

#include "sandbox/deviations.h"
#include "sandbox/load/endpoints.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr std::chrono::seconds kSingleTableTimeout{600};
constexpr std::chrono::seconds kBackendPublishWait{60};
constexpr const char* kDefaultLoadZone = "+08:00";
constexpr const char* kInternalError = "INTERNAL_ERROR";
constexpr const char* kVisibleLater = "transaction commit successfully, BUT data will be visible later";

bool is_legal_label(const std::string& label) {
  const auto is_allowed = [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; };
  return !label.empty() && label.size() <= 128 && std::all_of(label.begin(), label.end(), is_allowed);
}

JsonReply in_processing(const Call& call) {
  return JsonReply("TXN_IN_PROCESSING", "Transaction is in processing, please retry later").add("Label", call.label);
}

JsonReply no_such_transaction(const Call& call) {
  return {"TXN_NOT_EXISTS", fmt::format("{}ransaction with label {} not exists",
                                        call.kind == RequestKind::kLoad ? 'T' : 't', call.label)};
}

JsonReply with_counts(JsonReply reply, const LoadCounts& counts) {
  reply.add("NumberTotalRows", counts.loaded + counts.filtered + counts.unselected);
  reply.add("NumberLoadedRows", counts.loaded).add("NumberFilteredRows", counts.filtered);
  reply.add("NumberUnselectedRows", counts.unselected).add("LoadBytes", counts.bytes);
  for (const char* timer : {"LoadTimeMs", "StreamLoadPlanTimeMs", "WriteDataTimeMs", "CommitAndPublishTimeMs"})
    reply.add(timer, 0);
  return reply;
}

struct LoadFailure {
  std::string status;
  std::string message;
  std::string error_url;
};

/// Returns the call's transaction if it still accepts loads and this BE takes part in it, and null otherwise.
TransactionPtr transaction_of(const Call& call) {
  TransactionPtr transaction = call.multi_table ? task_transaction(call.shared, call.label)
                                                : call.shared.transactions.find(call.database, call.label);
  if (!transaction || transaction->state != Transaction::State::kPrepare ||
      transaction->multi_table != call.multi_table)
    return nullptr;
  const TableLoad* load = transaction->load(call.table);
  const bool here =
      call.multi_table ? load != nullptr && load->backend == call.node.index : transaction->backend == call.node.index;
  return here ? transaction : nullptr;
}

// A BE's refusal aborts a single-table transaction. A multi-table transaction stays open, and can still commit.
HttpResponse fail_at_backend(const Call& call, const TransactionPtr& transaction, const LoadFailure& failure) {
  JsonReply reply(failure.status, failure.message);
  if (!failure.error_url.empty()) reply.add("ErrorURL", failure.error_url);
  if (transaction && !transaction->multi_table) call.shared.transactions.abort(transaction, failure.message);
  return reply;
}

std::optional<LoadFailure> begin_failure(const Call& call) {
  if (!is_legal_label(call.label))
    return LoadFailure{"ANALYSIS_ERROR", "Label format error. regex: ^[-\\w]{1,128}$, label: " + call.label};
  if (!call.shared.store.databases().contains(call.database))
    return LoadFailure{"ANALYSIS_ERROR", "unknown database, database=" + call.database};
  if (!call.shared.store.find({call.database, call.table}))
    return LoadFailure{"ANALYSIS_ERROR", "unknown table, tableName=" + call.table};
  if (auto refusal = call.shared.transactions.running_limit(call.database))
    return LoadFailure{kInternalError, *refusal};
  return std::nullopt;
}

TransactionPtr open_transaction(const Call& call) {
  TransactionPtr transaction =
      call.shared.transactions.open(call.database, call.label, call.timeout(kSingleTableTimeout));
  transaction->table = call.table;
  transaction->backend = call.node.index;
  call.shared.transactions.register_label(transaction);
  return transaction;
}

HttpResponse begin_transaction(const Call& call) {
  if (call.has_fault(Effect::kFail)) return JsonReply(call.fault->status, call.fault->text);
  if (transaction_of(call)) return JsonReply("LABEL_ALREADY_EXISTS", "").add("ExistingJobStatus", "");
  if (const TransactionPtr owner = call.shared.transactions.label_owner(call.database, call.label)) {
    return label_in_use(call.label, owner->job_status());
  }
  if (const auto failure = begin_failure(call)) return fail_at_backend(call, nullptr, *failure);
  const TransactionPtr transaction = open_transaction(call);
  if (call.has_fault(Effect::kLabelExists)) return label_in_use(call.label, "RUNNING");
  return with_label_and_id({"OK", ""}, *transaction).add("BeginTxnTimeMs", 0);
}

std::optional<LoadFailure> plan_load(const Call& call, Transaction& transaction) try {
  if (transaction.load(call.table) == nullptr) {
    Headers planned = call.request.headers;
    if (!call.standalone) {
      for (const char* name : {"enclose", "escape", "trim_space", "skip_header"}) planned.erase(name);
    }
    planned.emplace("timezone", kDefaultLoadZone);
    auto load = std::make_shared<TableLoad>(call.shared.store, call.shared.store.table({call.database, call.table}),
                                            call.request.headers, std::move(planned));
    transaction.add_load(call.table, std::move(load)).backend = call.node.index;
  }
  const auto refusal = transaction.load(call.table)->refusal(call.request.headers, call.shared.options.json_size_limit);
  return refusal ? std::optional(LoadFailure{kInternalError, *refusal}) : std::nullopt;
} catch (const Error& error) {
  return LoadFailure{"ANALYSIS_ERROR", error.what()};
}

void append_body(Call& call, TableLoad& load) {
  call.shared.bytes_loaded += call.request.body.size();
  if (call.shared.options.discard_rows) return load.discard(call.request.body);
  load.append(std::move(call.request.body), call.shared.faults.rejected_texts(call.table));
  if (deviates(call.shared.options, "visible-before-commit")) call.shared.transactions.store_rows(load);
}

std::optional<HttpResponse> take_body(Call& call) {
  const auto busy_token = std::move(call.request.busy_token);
  const TransactionPtr transaction = transaction_of(call);
  if (call.has_fault(Effect::kFail)) return fail_at_backend(call, transaction, {call.fault->status, call.fault->text});
  TableLoad& load = *transaction->load(call.table);
  std::string& body = call.request.body;
  const bool cut = call.has_fault(Effect::kCutOffBody) || call.has_fault(Effect::kWrongLoadBytes);
  if (cut) body.resize(body.size() / 2);
  const auto bytes = static_cast<std::int64_t>(body.size());
  cut ? load.append_fragment(body) : append_body(call, load);
  if (call.has_fault(Effect::kCutOffBody)) return std::nullopt;
  return with_label_and_id({"OK", ""}, *transaction)
      .add("LoadBytes", bytes)
      .add("StreamLoadPlanTimeMs", 0)
      .add("ReceivedDataTimeMs", 0);
}

// A BE buffers one body for each table. A further body waits until the table's scanner has a thread to read the first.
void receive_load(Call& call) {
  if (auto refusal = admit_load(call)) return call.respond(refusal);
  const TransactionPtr transaction = transaction_of(call);
  const bool pipe_is_full = !call.request.body.empty() && transaction->load(call.table)->counts().bytes > 0;
  const auto is_read = [&shared = call.shared, id = transaction->id, table = call.table] {
    return !shared.scan_threads.is_queued(id, table);
  };
  if (!pipe_is_full || is_read()) return call.respond(take_body(call));
  const auto blocked = std::make_shared<Call>(std::move(call));
  blocked->shared.scan_threads.when(is_read, [blocked] {
    auto refusal = admit_load(*blocked);
    blocked->respond(refusal ? std::move(refusal) : take_body(*blocked));
  });
}

std::optional<LoadFailure> finish_load(const Call& call, Transaction& transaction) {
  if (call.has_fault(Effect::kFail)) return LoadFailure{call.fault->status, call.fault->text};
  if (call.has_fault(Effect::kLockTimeout)) return LoadFailure{"TIMEOUT", kLockTimeoutMessage};
  TableLoad* load = transaction.load(transaction.table);
  if (load == nullptr)
    return LoadFailure{kInternalError, "transaction " + transaction.label + " hasn't send any data yet"};
  load->finish();
  if (!load->failure().empty())
    return LoadFailure{"DATA_QUALITY_ERROR", load->failure(), call.shared.save_error_log(*load)};
  if (load->too_many_filtered())
    return LoadFailure{kInternalError, "too many filtered rows", call.shared.save_error_log(*load)};
  return std::nullopt;
}

/// Handles the prepare, commit or rollback of a single-table transaction.
void end_transaction(const Call& call) {
  const TransactionPtr transaction = transaction_of(call);
  if (!transaction) return call.respond(no_such_transaction(call));
  if (call.kind == RequestKind::kRollback) {
    if (call.has_fault(Effect::kFail)) return call.respond(JsonReply(call.fault->status, call.fault->text));
    call.shared.transactions.before_rollback(*transaction);
    call.shared.transactions.abort(transaction, "User Aborted");
    return call.respond(JsonReply("OK", "").add("Label", call.label));
  }
  const TableLoad* load = transaction->load(transaction->table);
  if (load != nullptr && !load->busy_token.expired()) return call.respond(in_processing(call));
  if (const auto failure = finish_load(call, *transaction))
    return call.respond(fail_at_backend(call, transaction, *failure));
  const JsonReply ok = with_counts(with_label_and_id({"OK", ""}, *transaction), load->counts());
  if (call.kind == RequestKind::kPrepare) {
    transaction->state = Transaction::State::kPrepared;
    return call.respond(ok);
  }
  commit_for(call, transaction, kBackendPublishWait, [ok, respond = call.respond](bool visible) {
    respond(visible ? ok : JsonReply("PUBLISH_TIMEOUT", kVisibleLater));
  });
}

void standalone_load(Call& call) {
  if (call.label.empty()) call.label = fmt::format("generated-{}", ++call.shared.last_generated_label);
  if (const TransactionPtr owner = call.shared.transactions.label_owner(call.database, call.label)) {
    JsonReply reply("Label Already Exists", label_in_use_message(call.label));
    return call.respond(reply.add("Label", call.label).add("ExistingJobStatus", owner->job_status()));
  }
  if (const auto failure = begin_failure(call))
    return call.respond(JsonReply("Fail", failure->message).add("Label", call.label));
  const TransactionPtr transaction = open_transaction(call);
  auto failure = plan_load(call, *transaction);
  if (!failure) {
    append_body(call, *transaction->load(call.table));
    failure = finish_load(call, *transaction);
  }
  // The counts are copied, because the end of the transaction destroys the load.
  const TableLoad* load = transaction->load(call.table);
  const LoadCounts counts = load != nullptr ? load->counts() : LoadCounts{};
  const auto reply = [transaction, counts](std::string_view status, std::string_view message) {
    return with_counts(with_label_and_id({status, message}, *transaction), counts);
  };
  if (failure) {
    call.shared.transactions.abort(transaction, failure->message);
    JsonReply failed = reply("Fail", failure->message);
    return call.respond(failure->error_url.empty() ? failed : failed.add("ErrorURL", failure->error_url));
  }
  commit_for(call, transaction, kBackendPublishWait, [reply, respond = call.respond](bool visible) {
    respond(visible ? reply("Success", "OK") : reply("Publish Timeout", kVisibleLater));
  });
}

HttpResponse serve_error_log(const Call& call) {
  const std::string file = call.query_value("file");
  const auto found = call.shared.error_logs.find(to_integer(file.substr(file.rfind('_') + 1)).value_or(0));
  if (found == call.shared.error_logs.end() || call.has_fault(Effect::kFail)) return {404, "Not Found"};
  return {200, found->second};
}

}  // namespace

std::optional<HttpResponse> admit_load(Call& call) {
  const TransactionPtr transaction = transaction_of(call);
  if (!transaction) return no_such_transaction(call);
  if (!call.multi_table && call.table != transaction->table) {
    return JsonReply("INVALID_ARGUMENT",
                     fmt::format("Request table {} not equal transaction table {}", call.table, transaction->table));
  }
  if (const TableLoad* load = transaction->load(call.table)) {
    if (!load->busy_token.expired() && load->busy_token.lock() != call.request.busy_token) return in_processing(call);
    if (!load->failure().empty()) {
      return call.multi_table ? no_such_transaction(call)
                              : fail_at_backend(call, transaction, {"ABORTED", "current transaction is aborted"});
    }
  }
  if (const auto failure = plan_load(call, *transaction)) return fail_at_backend(call, transaction, *failure);
  call.request.busy_token = std::make_shared<bool>();
  transaction->load(call.table)->busy_token = call.request.busy_token;
  return std::nullopt;
}

void keep_fragment(const Call& call) {
  const TransactionPtr transaction = transaction_of(call);
  TableLoad* load = transaction ? transaction->load(call.table) : nullptr;
  if (load != nullptr && load->busy_token.lock() == call.request.busy_token) load->append_fragment(call.request.body);
}

void handle_at_backend(Call& call) {
  if (call.kind == RequestKind::kHealth) return call.respond(JsonReply::rest());
  if (call.kind == RequestKind::kErrorLog) return call.respond(serve_error_log(call));
  if (call.kind == RequestKind::kStreamLoad) return standalone_load(call);
  if (call.has_fault(Effect::kTxnInProcessing)) return call.respond(in_processing(call));
  if (call.kind == RequestKind::kLoad) return receive_load(call);
  if (call.multi_table) {
    return call.respond(JsonReply("INVALID_ARGUMENT",
                                  "Multi-statement transaction requests can only be sent to FE nodes, not BE nodes"));
  }
  call.kind == RequestKind::kBegin ? call.respond(begin_transaction(call)) : end_transaction(call);
}

}  // namespace starsink::sandbox
