#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "cli/bench/driver.h"
#include "listener.h"
#include "starsink/sandbox.h"

namespace starsink::bench {

struct Link {
  std::chrono::milliseconds reply_delay{0};  ///< Added to every HTTP reply.
  double megabits = 0;                       ///< The bandwidth per second that all bodies share; 0 means no limit.
};

/// The totals of committed transactions, without the sink's own progress tables.
struct Delivered {
  uint64_t labels = 0;
  uint64_t bytes = 0;
  uint64_t rows = 0;  ///< Counted only if `count_rows` is set, and only in uncompressed bodies.
};

/// An FE and a BE that speak the transaction protocol and discard bodies. A sandbox behind them answers SQL, and stores
/// the small starsink_* tables of exactly-once.
class Server {
 public:
  /// Counting rows means reading bodies, which takes CPU from the contenders.
  explicit Server(bool count_rows);

  [[nodiscard]] std::string load_url() const { return front_end_.address(); }
  [[nodiscard]] std::string jdbc_url() const { return sandbox_.jdbc_url(); }
  [[nodiscard]] bool counts_rows() const { return count_rows_; }

  /// Forgets all labels and totals. Call it between runs.
  void reset(Link link);
  [[nodiscard]] Delivered delivered() const;

 private:
  struct Transaction {
    std::string state = "PREPARE";
    Delivered held;
    std::map<std::string, std::string> own_rows;  ///< By table.
  };

  bool serve_front_end(Connection& connection, const Request& request);
  bool serve_back_end(Connection& connection, const Request& request);
  void respond(Connection& connection, std::string_view status, std::string_view json) const;
  std::string answer(const Request& request, const std::string& body);
  std::string commit(const Request& request, Transaction& transaction);
  std::string read_body(Connection& connection, const Request& request);
  void store(const std::string& database, const std::string& table, const std::string& rows) const;
  [[nodiscard]] Link link() const;

  const bool count_rows_;
  sandbox::Sandbox sandbox_;
  mutable std::mutex mutex_;
  Link link_;
  Clock::time_point link_free_at_;
  std::map<std::string, Transaction> transactions_;
  Delivered delivered_;
  Listener back_end_;
  Listener front_end_;
};

}  // namespace starsink::bench
