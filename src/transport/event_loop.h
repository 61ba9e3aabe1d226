#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <vector>

#include "transport/http_multi.h"
#include "transport/sql_worker.h"

namespace starsink::transport {

/// The Io that uses the real network and clock. One thread calls `run_once` in a loop, and any thread may call `post`.
class EventLoop final : public Io {
 public:
  /// `config` must outlive the loop.
  EventLoop(const Config& config, SqlOptions sql);

  /// Waits for something to happen, and runs its callbacks.
  void run_once();
  void post(std::function<void()> work);

  void send(const HttpRequest& request, std::function<void(HttpReply)> done) override;
  void send(const SqlRequest& request, std::function<void(SqlReply)> done) override;
  void after(Duration delay, std::function<void()> done) override;
  Instant now() override { return std::chrono::steady_clock::now(); }
  WallTime wall_time() override;
  uint64_t random() override { return random_(); }

 private:
  using Timers = std::multimap<Instant, std::function<void()>>;
  struct Query {
    const SqlRequest* request;
    std::function<void(SqlReply)> done;
  };

  void start_query();
  void finish_query(SqlReply reply);

  HttpMulti http_;
  Timers timers_;
  std::mt19937_64 random_;
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;  // Guarded by mutex_.

  SqlOptions sql_options_;
  std::deque<Query> queries_;  ///< The first one is running.
  Timers::iterator query_deadline_;
  uint64_t sql_generation_ = 0;  ///< Identifies the current worker, so that late answers of abandoned ones are dropped.
  std::optional<SqlWorker> sql_worker_;
};

}  // namespace starsink::transport
