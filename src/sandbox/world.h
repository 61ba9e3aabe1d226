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
struct World {
  static constexpr std::size_t kKeptErrorLogs = 1000;

  explicit World(Options initial);

  /// http://host:port, as redirects name the node.
  std::string url(Node node) const;
  /// One of the live BEs, at random.
  int choose_backend() { return faults.random_below(options.backends); }
  /// Keeps the load's error log, and returns where to fetch it.
  std::string save_error_log(const TableLoad& load);

  Options options;
  const Release release = release_of(options.version);
  Clock clock;
  Store store{options};
  Transactions transactions{options, clock, store};
  ScanThreads scan_threads{options, clock};
  Faults faults{options.seed};
  std::map<Node, std::uint16_t>
      http_ports;  ///< 8030 up for FEs and 8040 up for BEs, unless the network says otherwise.
  std::map<std::int64_t, std::string> error_logs;
  std::uint64_t bytes_loaded = 0;
};

/// One HTTP request at a node, with what its path and headers name.
struct Call {
  Node node;
  HttpRequest request;
  RequestKind kind = RequestKind::kAny;  ///< kAny if the path is unknown.
  std::string label;
  std::string database;
  std::string table;
  bool multi_table = false;
  bool plain = false;          ///< A Stream Load that is a transaction of its own.
  std::optional<Fault> fault;  ///< One that the endpoint is to act out.
  Responder respond;

  static Call parse(Node node, HttpRequest request, Release release);
  std::string query_value(std::string_view name) const;
  bool meets(Effect effect) const { return fault && fault->effect == effect; }
  /// The `timeout` header, or `otherwise`.
  Duration timeout(Duration otherwise) const;
  HttpResponse redirect(const World& world, Node to) const { return {307, "", world.url(to) + request.target}; }
};

/// Commits with the publish delay that the options or the call's fault ask for.
void commit_for(const Call& call, World& world, const TransactionPtr& transaction, Duration wait,
                std::function<void(bool)> done);
JsonReply label_in_use(const std::string& label, std::string_view existing_status);
/// "`before` N`after`, label is L"
std::string about(std::string_view before, const Transaction& transaction, std::string_view after = "");
/// The FE's answer to a commit or rollback that has already happened. `outcome` is "committed" or "aborted".
JsonReply already(std::string_view outcome, const Transaction& transaction);

}  // namespace starsink::sandbox
