#pragma once

#include <map>
#include <string>

#include "sandbox/clock.h"
#include "sandbox/data/store.h"
#include "sandbox/faults.h"
#include "sandbox/http.h"
#include "sandbox/load/scan_threads.h"
#include "sandbox/load/transactions.h"
#include "sandbox/release.h"

namespace starsink::sandbox {

/// The state that all nodes and endpoints of a cluster share.
struct SharedState {
  static constexpr std::size_t kKeptErrorLogs = 1000;

  explicit SharedState(Options initial);

  /// Returns the node's address as redirects give it: http://host:port.
  std::string url(Node node) const;
  /// Picks one of the live BEs at random.
  int choose_backend() { return faults.random_below(options.backends); }
  /// Stores the load's error log, and returns the URL at which a client can fetch it.
  std::string save_error_log(const TableLoad& load);

  Options options;
  const Release release = release_of(options.version);
  Clock clock;
  Store store{options};
  Transactions transactions{options, clock, store};
  ScanThreads scan_threads{options, clock};
  Faults faults{options.seed};
  /// FEs count from 8030 and BEs from 8040, until Cluster::set_http_port gives the real ports.
  std::map<Node, std::uint16_t> http_ports;
  std::map<std::int64_t, std::string> error_logs;
  std::uint64_t bytes_loaded = 0;
};

}  // namespace starsink::sandbox
