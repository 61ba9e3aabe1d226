#include "cli/selftest/manual_transaction.h"

#include <fmt/format.h>

#include "base/text.h"

namespace starsink::cli::selftest {

using starrocks::Client;
using starrocks::LoadReply;

namespace {

/// This accepts fewer errors than a sink retries, because an unknown error may be the deviation that the check looks
/// for.
bool is_transient_failure(const LoadReply& reply) {
  if (!reply.answered()) return true;
  return !reply.ok() &&
         (starrocks::classify(reply, "").cause == starrocks::Cause::kBusy || reply.says("lock timeout") ||
          reply.says("txn_in_processing") || reply.says("thrift_rpc_error") || reply.says("rpc failed"));
}

void require_ok(const LoadReply& reply, std::string_view step) {
  if (!reply.ok()) throw CheckFailed(step, "OK", reply_text(reply));
}

}  // namespace

starrocks::Headers json_load_headers(const Config& config) {
  starrocks::Headers headers{"format: json", "strict_mode: true"};
  if (const auto found = config.load_properties.find("warehouse"); found != config.load_properties.end())
    headers.push_back("warehouse: " + found->second);
  return headers;
}

std::string reply_text(const LoadReply& reply) {
  return printable(reply.message.empty() ? reply.status : fmt::format("{} ({})", reply.status, reply.message), 1000);
}

ManualTransaction::ManualTransaction(Fixture& fixture, const TableName& table)
    : fixture_(fixture),
      connection_(fixture.config, [&fixture] { return fixture.interrupted(); }),
      transaction_{table.database, fixture.new_name(), fixture.config.multi_table ? "" : table.table} {}

/// Throws on a transient failure. It shows nothing about the server's rules, so no check may take it for a refusal.
LoadReply ManualTransaction::send(std::string_view step, const BlockingClient::Call& call) {
  LoadReply reply = connection_.call(call);
  if (is_transient_failure(reply)) throw Error(ErrorKind::kUnavailable, starrocks::classify(reply, step).message);
  return reply;
}

LoadReply ManualTransaction::try_begin(std::chrono::seconds timeout) {
  fixture_.workspace.opened(transaction_);
  LoadReply reply = send("begin", [&](Client& client) { return client.begin(transaction_, timeout); });
  if (reply.ok()) back_end_ = reply.url;
  return reply;
}

LoadReply ManualTransaction::try_load(const TableName& table, std::string_view rows, std::string_view columns) {
  starrocks::Headers headers = json_load_headers(fixture_.config);
  if (!columns.empty()) headers.push_back(fmt::format("columns: {}", columns));
  if (transaction_.multi()) {
    LoadReply located = send("load", [&](Client& client) { return client.locate(transaction_, table.table, headers); });
    if (!located.ok()) return located;
    back_end_ = located.url;
  }
  const starrocks::Body body(&rows, 1);
  return send("load", [&](Client& client) { return client.load(transaction_, table.table, headers, back_end_, body); });
}

LoadReply ManualTransaction::try_commit() {
  return send("commit", [&](Client& client) { return client.commit(transaction_); });
}

LoadReply ManualTransaction::try_rollback() {
  return send("rollback", [&](Client& client) { return client.rollback(transaction_); });
}

void ManualTransaction::begin() { require_ok(try_begin(), "begin"); }

void ManualTransaction::load(const TableName& table, std::string_view rows) {
  const LoadReply reply = try_load(table, rows);
  require_ok(reply, "load");
  expect_equal("the bytes that a load took", std::to_string(rows.size()), std::to_string(reply.load_bytes.value_or(0)));
}

void ManualTransaction::commit() {
  const LoadReply reply = try_commit();
  if (!reply.says("publish_timeout") && !reply.says("publish timeout")) require_ok(reply, "commit");
  if (state() == "VISIBLE") fixture_.workspace.ended(transaction_);
}

void ManualTransaction::rollback() {
  require_ok(try_rollback(), "rollback");
  fixture_.workspace.ended(transaction_);
}

std::string ManualTransaction::state() {
  const auto deadline = std::chrono::steady_clock::now() + fixture_.config.transaction_timeout;
  while (true) {
    const LoadReply reply = send("state", [&](Client& client) { return client.state(transaction_); });
    if (reply.state.empty()) throw CheckFailed("get_load_state", "a state", reply_text(reply));
    if (reply.state != "COMMITTED") return reply.state;
    if (std::chrono::steady_clock::now() > deadline)
      throw CheckFailed("a committed label, a minute later", "VISIBLE", reply.state);
    connection_.pause(transport::Duration(20));
  }
}

}  // namespace starsink::cli::selftest
