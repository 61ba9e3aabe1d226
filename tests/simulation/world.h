#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "sandbox/cluster.h"
#include "transport/io.h"

namespace starsink::simulation {

using transport::Duration;

/// The server, the clock and chance of one run.
struct World {
  World(uint64_t seed, sandbox::Options options) : random(seed), cluster(std::move(options)) {}

  bool chance(double share) { return static_cast<double>(random() % 100'000) < share * 100'000; }
  int below(int limit) { return static_cast<int>(random() % static_cast<uint64_t>(limit)); }
  Duration up_to(int milliseconds) { return Duration(1 + below(milliseconds)); }
  void after(Duration delay, std::function<void()> action) {
    cluster.clock().after(std::max(delay, Duration(1)), std::move(action));
  }
  void purge();
  void trace(const std::string& line);

  std::mt19937_64 random;
  sandbox::Cluster cluster;
  bool tracing = false;
  bool purges = false;  ///< Whether the server forgets labels while a process stalls.
  // Shares of a process's requests.
  double stall_rate = 0;
  double loss_rate = 0;
};

/// One process's view of the world. The network may lose or delay its requests, and the process may stall or die.
class FakeIo final : public transport::Io {
 public:
  FakeIo(World& world, std::string name, int front_end);
  /// A crash: requests on their way still arrive, but no callback runs any more.
  ~FakeIo() override;

  /// Lets so many commits pass and so many fail, and stalls during the attempt after those.
  void plan_streak(int passing, int failing);

  void send(const transport::HttpRequest& request, std::function<void(transport::HttpReply)> done) override;
  void send(const transport::SqlRequest& request, std::function<void(transport::SqlReply)> done) override;
  void after(Duration delay, std::function<void()> done) override;
  transport::Instant now() override { return transport::Instant(world_.cluster.clock().now()); }
  transport::WallTime wall_time() override { return std::chrono::sys_seconds(std::chrono::days(20'000)); }
  uint64_t random() override { return world_.random(); }

 private:
  struct Process;
  enum class Mishap { kNone, kLoseRequest, kLoseReply, kHoldRequest };

  Mishap mishap_for(const transport::HttpRequest& request);
  void stall();

  World& world_;
  std::shared_ptr<Process> process_;
  int passing_commits_ = -1;
  int failing_commits_ = -1;
};

}  // namespace starsink::simulation
