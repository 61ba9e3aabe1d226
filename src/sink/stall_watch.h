#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "sink/rows/context.h"
#include "transport/io.h"

namespace starsink::sink {

/// Passes every call on to another Io, and reports the requests that wait longer than `Config::stall_threshold`. It
/// logs one line when a request reaches that age, and another when it ends. It must outlive the other Io's callbacks.
class StallWatch final : public transport::Io {
 public:
  StallWatch(transport::Io& io, Context& context);

  /// The oldest comes first. Any thread may call this.
  [[nodiscard]] std::vector<StalledRequest> stalled() const;
  /// Call it once the other Io is gone, and its requests with it.
  void forget_requests();

  void send(const transport::HttpRequest& request, std::function<void(transport::HttpReply)> done) override;
  void send(const transport::SqlRequest& request, std::function<void(transport::SqlReply)> done) override;
  void after(transport::Duration delay, std::function<void()> done) override { io_.after(delay, std::move(done)); }
  transport::Instant now() override { return io_.now(); }
  transport::WallTime wall_time() override { return io_.wall_time(); }
  uint64_t random() override { return io_.random(); }

 private:
  struct Waiting {
    transport::Instant sent;
    std::function<std::string()> describe;
    std::string description;  ///< Set once the request has stalled.
  };
  using Ticket = std::list<Waiting>::iterator;

  Ticket start(std::function<std::string()> describe);
  void end(Ticket ticket, transport::Reach reach);
  /// Marks the requests that have reached the threshold, and sets the timer for the next one.
  void check();
  void log(LogLevel level, const std::string& message) const;
  [[nodiscard]] std::string describe(const transport::SqlRequest& request) const;

  transport::Io& io_;
  Context& context_;
  const std::string sql_hosts_;
  std::string sql_host_;  ///< The FE to which the SQL connection is known to be open, or empty.
  bool timer_is_set_ = false;
  mutable std::mutex mutex_;    ///< Held to change `waiting_`, and to read it from another thread.
  std::list<Waiting> waiting_;  ///< In the order in which they were sent.
};

}  // namespace starsink::sink
