#include <fmt/format.h>

#include "sandbox/deviations.h"
#include "sandbox/load/endpoints.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr std::chrono::seconds kPreparedPublishWait{20};

bool is_label_request(const Call& call) {
  return call.kind == RequestKind::kLoadState || call.kind == RequestKind::kCancel;
}

std::optional<HttpResponse> frontend_refusal(const Call& call) {
  if (call.database.empty()) return JsonReply::exception("No database selected.");
  if (call.label.empty() && !call.standalone) return JsonReply::exception("Empty label.");
  if (!call.shared.store.databases().contains(call.database))
    return JsonReply::exception("Database[" + call.database + "] does not exist");
  return std::nullopt;
}

HttpResponse route_standalone_load(const Call& call) {
  if (!equal_ignoring_case(header_value(call.request.headers, "expect"), "100-continue")) {
    return JsonReply::exception("There is no 100-continue header");
  }
  if (call.has_fault(Effect::kFail)) return JsonReply::exception(call.fault->text);
  return call.redirect(Node::backend(call.shared.choose_backend()));
}

HttpResponse label_request(const Call& call) {
  if (call.has_fault(Effect::kFail)) return JsonReply::rest(call.fault->text);
  if (call.label.empty()) return JsonReply::rest("No label selected.");
  if (!call.shared.store.databases().contains(call.database))
    return JsonReply::rest("unknown database, database=" + call.database);
  const TransactionPtr transaction = call.shared.transactions.find(call.database, call.label);
  if (call.kind == RequestKind::kLoadState) {
    if (!transaction || (transaction->is_committed() && deviates(call.shared.options, "label-state-unknown"))) {
      return JsonReply::rest().add("state", "UNKNOWN");
    }
    return JsonReply::rest().add("state", transaction->state_name()).add("reason", transaction->reason);
  }
  if (!transaction || transaction->state != Transaction::State::kPrepare) {
    return JsonReply::rest("running transaction not found, label=" + call.label);
  }
  call.shared.transactions.abort(transaction, "user cancel");
  return JsonReply::rest();
}

void commit_prepared(const Call& call, const TransactionPtr& transaction) {
  if (call.has_fault(Effect::kLockTimeout)) return call.respond(JsonReply::exception(kLockTimeoutMessage));
  if (call.has_fault(Effect::kFail)) {
    call.shared.transactions.abort(transaction, call.fault->text);
    return call.respond(JsonReply::exception(transaction->reason));
  }
  const Duration wait = call.timeout(kPreparedPublishWait);
  commit_for(call, transaction, wait, [transaction, wait, respond = call.respond](bool visible) {
    if (visible) return respond(with_label_and_id({"OK", ""}, *transaction));
    respond(JsonReply::exception(fmt::format("publish timeout: {}, transactionId={}", wait.count(), transaction->id)));
  });
}

void handle_single_table(const Call& call) {
  const TransactionPtr transaction = call.shared.transactions.find(call.database, call.label);
  if (!transaction || transaction->multi_table)
    return call.respond(JsonReply::exception("No transaction found with label " + call.label));
  if (call.kind == RequestKind::kRoute || transaction->state == Transaction::State::kPrepare) {
    return call.respond(call.redirect(Node::backend(transaction->backend)));
  }
  const bool commit = call.kind == RequestKind::kCommit;
  if (transaction->state == Transaction::State::kPrepared) {
    if (commit) return commit_prepared(call, transaction);
    call.shared.transactions.before_rollback(*transaction);
    call.shared.transactions.abort(transaction, "User Aborted");
    return call.respond(with_label_and_id({"OK", ""}, *transaction));
  }
  if (commit == transaction->is_committed())
    return call.respond(already_ended(commit ? "committed" : "aborted", *transaction));
  const std::string refused =
      fmt::format("Can not {} {} transaction", commit ? "commit" : "abort", transaction->state_name());
  call.respond(JsonReply("FAILED", transaction_message(refused, *transaction)));
}

}  // namespace

std::optional<HttpResponse> redirect_at_frontend(const Call& call) {
  if (call.standalone || call.kind == RequestKind::kHealth) return std::nullopt;
  if (call.node.index != 0) return call.redirect(Node::frontend());
  if (call.multi_table || is_label_request(call) || call.kind == RequestKind::kRoute || frontend_refusal(call))
    return std::nullopt;
  const TransactionPtr transaction = call.shared.transactions.find(call.database, call.label);
  if (call.kind == RequestKind::kBegin) {
    return call.redirect(Node::backend(transaction ? transaction->backend : call.shared.choose_backend()));
  }
  if (!transaction || transaction->multi_table) return std::nullopt;
  if (call.kind != RequestKind::kPrepare && transaction->state != Transaction::State::kPrepare) return std::nullopt;
  return call.redirect(Node::backend(transaction->backend));
}

void handle_at_frontend(const Call& call) {
  if (call.kind == RequestKind::kHealth) {
    return call.respond(JsonReply::rest()
                            .add("total_backend_num", Node::kBackends)
                            .add("online_backend_num", call.shared.options.backends));
  }
  if (is_label_request(call)) return call.respond(label_request(call));
  if (call.standalone) {
    HttpResponse response = route_standalone_load(call);
    response.close = true;
    return call.respond(response);
  }
  if (auto refused = frontend_refusal(call)) return call.respond(refused);
  const bool harmless = call.kind == RequestKind::kBegin || call.kind == RequestKind::kRollback ||
                        (call.kind == RequestKind::kRoute && !call.multi_table);
  if (call.has_fault(Effect::kFail) && harmless) return call.respond(JsonReply::exception(call.fault->text));
  call.multi_table ? handle_multi_table(call) : handle_single_table(call);
}

}  // namespace starsink::sandbox
