#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "sandbox/clock.h"
#include "sandbox/data/store.h"
#include "sandbox/faults.h"
#include "sandbox/http.h"
#include "sandbox/load/scan_threads.h"
#include "sandbox/load/transactions.h"

namespace starsink::sandbox {

/// The MySQL version that every release reports to clients.
inline constexpr const char* kMysqlVersion = "8.0.33";

/// The StarRocks releases at which behaviour that the sandbox models changed. Each value covers the releases up to the
/// next.
enum class Release : std::uint8_t {
  k3,      ///< There are no multi-table transactions, and no VARBINARY keys.
  k4_0_0,  ///< A second begin of a label joins the first, and a rollback does not stop the transaction.
  k4_0_7,  ///< Begin refuses a used label, and rollback works. A failed commit can still say OK.
  k4_1_0,  ///< Tables can be distributed by range.
  k4_1_4,  ///< A commit closes all its tables at once, not one by one.
  k4_1_6,  ///< The first load registers the transaction's label, and loads can create partitions.
  k4_1_7,  ///< A failed commit says FAILED.
};

/// Returns the newest release if `version` does not start with major.minor.patch.
Release release_of(std::string_view version);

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
  std::map<std::string, LoadTaskPtr> load_tasks;  ///< By label. All databases share these labels.
  ScanThreads scan_threads{options, clock};
  Faults faults{options.seed};
  /// FEs count from 8030 and BEs from 8040, until Cluster::set_http_port gives the real ports.
  std::map<Node, std::uint16_t> http_ports;
  std::map<std::int64_t, std::string> error_logs;
  std::uint64_t bytes_loaded = 0;
  std::int64_t last_generated_label = 0;
};

}  // namespace starsink::sandbox
