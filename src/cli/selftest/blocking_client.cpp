#include "cli/selftest/blocking_client.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "sink/protocol/session.h"
#include "starrocks/addresses.h"
#include "transport/event_loop.h"

namespace starsink::cli::selftest {

using transport::Task;

BlockingClient::BlockingClient(Config config, std::function<bool()> interrupted, int tries)
    : config_(std::move(config)), tries_(tries), credentials_(config_), interrupted_(std::move(interrupted)) {}

BlockingClient::~BlockingClient() = default;

/// Wakes the loop often enough for it to notice an interruption.
void BlockingClient::tick() {
  loop_->after(transport::Duration(50), [this] { tick(); });
}

void BlockingClient::run(const std::function<Task<>()>& work) {
  if (interrupted_()) throw Interrupted();
  if (!loop_) {
    loop_ = std::make_unique<transport::EventLoop>(starrocks::http_options(config_), starrocks::sql_options(config_));
    client_ = std::make_unique<starrocks::Client>(*loop_, config_, credentials_);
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

transport::SqlReply BlockingClient::try_sql_once(const std::vector<std::string>& statements) {
  transport::SqlReply reply;
  run([&]() -> Task<> { reply = co_await client_->query(statements, config_.request_timeout); });
  return reply;
}

transport::SqlReply BlockingClient::try_sql(const std::vector<std::string>& statements) {
  for (int tried = 1;; ++tried) {
    transport::SqlReply reply = try_sql_once(statements);
    if (reply.ok() || !sink::is_transient(reply) || !pause_for_retry(tried)) return reply;
  }
}

void BlockingClient::execute(const std::string& statement) {
  if (const auto reply = try_sql({statement}); !reply.ok()) throw statement_error(reply, statement);
}

SqlRows BlockingClient::read(const std::string& query) {
  transport::SqlReply reply = try_sql({"SYNC", query});
  if (!reply.ok()) throw statement_error(reply, query);
  return std::move(reply.rows);
}

void BlockingClient::pause(transport::Duration length) {
  run([&] { return transport::sleep(*loop_, length); });
}

bool BlockingClient::pause_for_retry(int tried) {
  if (tried >= tries_) return false;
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
