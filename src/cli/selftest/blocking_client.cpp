#include "cli/selftest/blocking_client.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "sink/protocol/session.h"
#include "starrocks/addresses.h"

namespace starsink::cli::selftest {

using transport::Task;

/// Wakes the loop often enough for it to notice an interruption.
void BlockingClient::tick() {
  loop_->after(transport::Duration(50), [this] { tick(); });
}

void BlockingClient::run(const std::function<Task<>()>& work) {
  if (interrupted_()) throw Interrupted();
  if (!loop_) {
    loop_.emplace(config_, starrocks::sql_options(config_));
    client_.emplace(*loop_, config_, credentials_);
    tick();
  }
  Task<> task = work();
  try {
    for (task.start(); !task.done(); loop_->run_once()) {
      if (interrupted_()) throw Interrupted();
    }
  } catch (...) {
    // The loop's requests point into the task, so the loop must be destroyed first.
    loop_.reset();
    throw;
  }
  task.await_resume();
}

starrocks::LoadReply BlockingClient::call(const Call& call) {
  starrocks::LoadReply reply;
  run([&]() -> Task<> { reply = co_await call(*client_); });
  return reply;
}

transport::SqlReply BlockingClient::try_once(const std::vector<std::string>& statements) {
  transport::SqlReply reply;
  run([&]() -> Task<> { reply = co_await client_->query(statements, config_.request_timeout); });
  return reply;
}

SqlRows BlockingClient::execute(const std::vector<std::string>& statements) {
  for (int tried = 1;; ++tried) {
    transport::SqlReply reply = try_once(statements);
    if (reply.ok()) return std::move(reply.rows);
    if (!sink::is_transient(reply) || !pause_for_retry(tried)) throw statement_error(reply, statements.back());
  }
}

void BlockingClient::pause(transport::Duration length) {
  run([&] { return transport::sleep(*loop_, length); });
}

bool BlockingClient::pause_for_retry(int tried) {
  constexpr int kTries = 3;
  if (tried >= kTries) return false;
  pause(transport::Duration(200) * tried);
  return true;
}

Error statement_error(const transport::SqlReply& reply, std::string_view statement) {
  const std::string cause = printable(reply.error, 1000);
  // The message quotes only the statement's first keywords, so that it reveals no name.
  const std::string_view kind = trim(statement.substr(
      0, std::min(statement.find(" IF "), statement.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ "))));
  if (reply.reach != transport::Reach::kAnswered)
    return {ErrorKind::kUnavailable, fmt::format("no answer to {} ...: {}", kind, cause)};
  return {contains(to_lower(cause), "denied") ? ErrorKind::kDenied : ErrorKind::kConfig,
          fmt::format("the server refused {} ...: {}", kind, cause)};
}

}  // namespace starsink::cli::selftest
