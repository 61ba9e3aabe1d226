#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "starrocks/client.h"
#include "transport/event_loop.h"

namespace starsink::cli::selftest {

using SqlRows = std::vector<transport::SqlRow>;

/// Thrown by work that was told to stop.
struct Interrupted {};

/// Makes blocking calls to the server, for checks that need more than the library's API shows. Use it from one thread.
class BlockingClient {
 public:
  using Call = std::function<transport::Task<starrocks::LoadReply>(starrocks::Client&)>;

  /// A call throws Interrupted soon after `interrupted` turns true, and may still take effect.
  BlockingClient(Config config, std::function<bool()> interrupted)
      : config_(std::move(config)), credentials_(config_), interrupted_(std::move(interrupted)) {}

  starrocks::LoadReply call(const Call& call);
  /// Runs the statements in order, and returns the reply even if it is an error.
  transport::SqlReply try_once(const std::vector<std::string>& statements);
  /// Returns the rows of the last statement, or throws. It repeats all the statements after a transient error, so they
  /// must be safe to repeat.
  SqlRows execute(const std::vector<std::string>& statements);
  /// Runs a query that sees everything that is visible on the leader FE, and throws if it fails.
  SqlRows read(const std::string& query) { return execute({"SYNC", query}); }
  void pause(transport::Duration length);
  /// Pauses after try number `tried`, counted from 1. Returns false at once if that was the last.
  bool pause_for_retry(int tried);

 private:
  void run(const std::function<transport::Task<>()>& work);
  void tick();

  const Config config_;
  starrocks::Credentials credentials_;
  std::function<bool()> interrupted_;
  std::optional<transport::EventLoop> loop_;
  std::optional<starrocks::Client> client_;
};

/// A failed statement as an error: kUnavailable without an answer, kDenied for a missing privilege, else kConfig.
Error statement_error(const transport::SqlReply& reply, std::string_view statement);

}  // namespace starsink::cli::selftest
