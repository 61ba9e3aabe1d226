#pragma once

#include <array>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "sandbox/clock.h"
#include "sandbox/http.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {

/// The connector-scan threads of the BEs, and the requests that wait for them. Each table that is open in a
/// multi-table transaction has a scanner, which holds a thread of its BE or queues for one.
class ScanThreads {
 public:
  ScanThreads(const Options& options, Clock& clock) : options_(options), clock_(clock) {}

  void open(std::int64_t transaction, const std::string& table, int backend);
  /// Ends the input of the transaction's scanners. Each then finishes as soon as it has a thread.
  void close(std::int64_t transaction);
  /// Removes the transaction's scanners, queued or not.
  void remove(std::int64_t transaction);

  /// Whether the transaction's scanner for `table` is waiting for a thread. An empty `table` means any of its scanners.
  bool is_queued(std::int64_t transaction, const std::string& table = "") const;
  /// Whether no live BE has a thread left for a query.
  bool are_all_taken() const;
  bool has_query_slot() const;
  std::uint64_t most_open() const { return most_open_; }

  /// Runs `action` now if `ready` returns true. Otherwise it runs after the first `wake` at which `ready` does.
  void when(std::function<bool()> ready, std::function<void()> action);
  /// Gives free threads to queued scanners. Blocked requests resume 1 ms later, so never in the middle of another
  /// request.
  void wake();

 private:
  struct Scanner {
    std::int64_t transaction = 0;
    std::string table;
    bool closed = false;
  };
  struct BlockedRequest {
    std::function<bool()> ready;
    std::function<void()> action;
  };

  std::size_t open_count() const;
  void resume_ready_requests();

  const Options& options_;
  Clock& clock_;
  /// For each BE, oldest first. The first Options::scan_threads of them have a thread.
  std::array<std::vector<Scanner>, Node::kBackends> scanners_;
  std::list<BlockedRequest> blocked_;
  std::uint64_t most_open_ = 0;
};

}  // namespace starsink::sandbox
