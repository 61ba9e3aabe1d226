#include "sandbox/load/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

RequestKind transaction_kind(std::string_view method, std::string_view operation, Node node) {
  if (method == "PUT" && operation == "load") return node.is_backend ? RequestKind::kLoad : RequestKind::kRoute;
  if (method != "POST") return RequestKind::kAny;
  if (operation == "begin") return RequestKind::kBegin;
  if (operation == "prepare") return RequestKind::kPrepare;
  if (operation == "commit") return RequestKind::kCommit;
  return operation == "rollback" ? RequestKind::kRollback : RequestKind::kAny;
}

/// Classifies the requests other than /api/transaction/. `path` holds the segments after /api/.
RequestKind other_kind(std::string_view method, const std::vector<std::string_view>& path, Node node) {
  const auto is = [&](std::string_view wanted_method, std::size_t parts, std::string_view last) {
    return method == wanted_method && path.size() == parts && path.back() == last;
  };
  if (is("GET", 1, "health")) return RequestKind::kHealth;
  if (is("PUT", 3, "_stream_load")) return node.is_backend ? RequestKind::kStreamLoad : RequestKind::kRoute;
  if (node.is_backend) return is("GET", 1, "_load_error_log") ? RequestKind::kErrorLog : RequestKind::kAny;
  if (is("GET", 2, "get_load_state")) return RequestKind::kLoadState;
  return is("POST", 3, "_cancel") ? RequestKind::kCancel : RequestKind::kAny;
}

}  // namespace

Call Call::parse(SharedState& shared, Node node, HttpRequest request) {
  constexpr std::string_view kPrefix = "/api/";
  Call call{shared, node, std::move(request)};
  const std::string_view target = call.request.target;
  if (!target.starts_with(kPrefix)) return call;
  const auto path = split(split_once(target, "?").first.substr(kPrefix.size()), "/");
  const Headers& headers = call.request.headers;
  call.label = header_value(headers, "label", call.query_value("label"));
  call.kind = other_kind(call.request.method, path, node);
  if (call.kind == RequestKind::kAny && path.size() == 2 && path[0] == "transaction") {
    call.kind = transaction_kind(call.request.method, path[1], node);
    call.database = header_value(headers, "db");
    call.table = header_value(headers, "table");
    call.multi_table =
        shared.release != Release::k3 && equal_ignoring_case(header_value(headers, "transaction_type"), "multi");
  } else {
    if (path.size() > 1) call.database = percent_decoded(path[0]);
    if (path.size() > 2) call.table = percent_decoded(path[1]);
    call.standalone = path.back() == "_stream_load";
  }
  return call;
}

std::string Call::query_value(std::string_view name) const {
  for (const auto pair : split(split_once(request.target, "?").second, "&")) {
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      return percent_decoded(pair.substr(name.size() + 1));
  }
  return "";
}

Duration Call::timeout(Duration otherwise) const {
  constexpr std::int64_t kLongestSeconds = 259200;
  const auto seconds = to_integer(header_value(request.headers, "timeout"));
  return seconds ? std::chrono::seconds(std::clamp<std::int64_t>(*seconds, 1, kLongestSeconds)) : otherwise;
}

void commit_for(const Call& call, const TransactionPtr& transaction, Duration wait, std::function<void(bool)> done) {
  const bool times_out = call.has_fault(Effect::kPublishTimeout);
  const Duration delay =
      times_out || call.has_fault(Effect::kPublishDelay) ? call.fault->delay : call.shared.options.publish_delay;
  call.shared.transactions.commit(transaction, delay, times_out ? Duration::zero() : wait, std::move(done));
}

JsonReply::JsonReply(std::string_view status, std::string_view message) {
  add("Status", status).add("Message", message);
}

JsonReply JsonReply::exception(std::string_view message) {
  return {"FAILED", fmt::format("class com.starrocks.common.StarRocksException: {}", message)};
}

JsonReply JsonReply::rest(std::string_view failure, int http_status) {
  const bool ok = failure.empty();
  JsonReply reply;
  reply.http_status_ = http_status;
  reply.add("status", ok ? "OK" : "FAILED").add("code", ok ? "0" : "1");
  return reply.add("msg", ok ? "Success" : failure).add("message", ok ? "OK" : failure);
}

JsonReply& JsonReply::add_json(std::string_view key, std::string_view json) {
  members_ += fmt::format("{}\"{}\": {}", members_.empty() ? "" : ", ", key, json);
  return *this;
}

// The FE's JSON library escapes =, ', < and >, although JSON does not require it. The sandbox does too, so that a
// client which searches the raw text of a reply fails here as it would on the server.
JsonReply& JsonReply::add(std::string_view key, std::string_view text) {
  std::string json;
  for (const char c : json_quoted(text)) {
    if (c == '=' || c == '\'' || c == '<' || c == '>') {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      json += c;
    }
  }
  return add_json(key, json);
}

JsonReply with_label_and_id(JsonReply reply, const Transaction& transaction) {
  return reply.add("Label", transaction.label).add("TxnId", transaction.id);
}

std::string label_in_use_message(const std::string& label) { return "Label [" + label + "] has already been used."; }

JsonReply label_in_use(const std::string& label, std::string_view existing_status) {
  return JsonReply("LABEL_ALREADY_EXISTS", label_in_use_message(label)).add("ExistingJobStatus", existing_status);
}

std::string transaction_message(std::string_view before, const Transaction& transaction, std::string_view after) {
  return fmt::format("{} {}{}, label is {}", before, transaction.id, after, transaction.label);
}

JsonReply already_ended(std::string_view outcome, const Transaction& transaction) {
  JsonReply reply("OK", transaction_message("Transaction", transaction, fmt::format(" has already {}", outcome)));
  return with_label_and_id(std::move(reply), transaction);
}

}  // namespace starsink::sandbox
