#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "starrocks/client.h"

namespace starsink::transport {
class EventLoop;
}

namespace starsink::cli::selftest {

using SqlRows = std::vector<transport::SqlRow>;

/// Thrown by work that was told to stop.
struct Interrupted {};

/// The server's calls, one at a time and blocking, for what the library's API does not show. For one thread.
class Connection {
 public:
  using Call = std::function<transport::Task<starrocks::Reply>(starrocks::Client&)>;

  static constexpr int kTries = 3;

  /// A call throws Interrupted soon after `interrupted` turns true, and may still take effect.
  Connection(Config config, std::function<bool()> interrupted, int tries = kTries);
  ~Connection();

  starrocks::Reply call(const Call& call);
  /// Runs the statements in order, and leaves a failure to the caller.
  transport::SqlReply try_sql_once(const std::vector<std::string>& statements);
  /// Likewise, but starts over after a passing error, so they must be safe to repeat.
  transport::SqlReply try_sql(const std::vector<std::string>& statements);
  /// Runs one statement, and throws a refusal.
  void execute(const std::string& statement);
  /// Runs a query that sees all that is visible on the leader, and throws a refusal.
  SqlRows read(const std::string& query);
  void pause(transport::Duration length);
  /// Pauses after try number `tried`, counted from 1. Returns false at once if that was the last.
  bool pause_for_retry(int tried);

 private:
  void run(const std::function<transport::Task<>()>& work);
  void tick();

  const Config config_;
  const int tries_;
  starrocks::Credentials credentials_;
  std::function<bool()> interrupted_;
  std::unique_ptr<transport::EventLoop> loop_;
  std::unique_ptr<starrocks::Client> client_;
};

/// A failed statement as an error: kUnavailable without an answer, kDenied for a missing privilege, else kConfig.
Error statement_error(const transport::SqlReply& reply, std::string_view statement);

}  // namespace starsink::cli::selftest
