#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/export.h"

/// A local stand-in for a StarRocks cluster, for demos and tests. It is not StarRocks: see docs/sandbox.md. As in
/// StarRocks, an FE (frontend) runs SQL and coordinates transactions, and a BE (backend) receives the rows of a load.
namespace starsink::sandbox {

/// Thrown for a statement, fault text or option that the sandbox refuses. `code` is the MySQL error number.
class STARSINK_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int code = 1064) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

struct Options {
  // These options cannot change after the sandbox has started.

  /// The result of CURRENT_VERSION(), and the release to imitate. Text that does not parse means the newest.
  std::string version = "4.1.7-sandbox";
  std::string data_directory;  ///< If it is empty, the tables are kept in memory.
  /// The leader FE's HTTP port. With 0, the system chooses one, as it does for all other nodes.
  std::uint16_t http_port = 0;
  std::uint16_t mysql_port = 0;  ///< The leader FE's MySQL port. With 0, the system chooses one.
  int followers = 0;             ///< The number of follower FEs. They redirect transactions to the leader.
  /// With a certificate and its key, HTTP ports accept only TLS, and MySQL ports offer it. Both are PEM files.
  std::string tls_certificate_file;
  std::string tls_key_file;
  std::uint64_t seed = 1;             ///< Seeds the choice of a BE for each load, and the faults of `fault_rate`.
  std::size_t log_capacity = 20'000;  ///< How many of the latest requests `requests()` keeps.
  /// The server's `enable_table_name_case_insensitive`: SQL statements convert the names of databases and tables to
  /// lower case, but loads do not.
  bool case_insensitive_names = false;
  /// If false, the BEs serve plain HTTP even with a certificate, as real BEs do without a TLS proxy.
  bool tls_on_back_ends = true;

  // Sandbox::configure can change these options at any time.

  std::string username = "root";
  std::string password;
  bool allow_ddl = true;                             ///< If false, the MySQL port refuses DDL with a privilege error.
  std::string backend_host = "127.0.0.1";            ///< The BEs' host name in redirects and error log URLs.
  std::chrono::milliseconds reply_delay{0};          ///< Added to every HTTP reply.
  std::chrono::milliseconds commit_delay{0};         ///< How long a multi-table transaction stays "committing".
  std::chrono::milliseconds publish_delay{0};        ///< How long a transaction is COMMITTED before it is VISIBLE.
  std::chrono::milliseconds schema_change_delay{0};  ///< How long an ALTER TABLE job runs.
  bool followers_lag = false;  ///< If true, queries on a follower see no changes until the client runs SYNC.
  /// The probability that an HTTP request gets a random fault from which a client can recover.
  double fault_rate = 0;
  /// If true, a load's deletes are applied after all its upserts, as on a shared-data cluster.
  bool deletes_after_upserts = false;
  /// For benchmarks: if true, a BE counts each load body as one row, and neither parses nor stores it.
  bool discard_rows = false;
  /// The highest `replication_num` that a table may have; a table's default is 3. With 0, there is no limit.
  int max_replicas = 0;
  int max_running_transactions = 1000;  ///< The limit for each database.
  /// The most bytes of JSON that one transaction may load into one table, unless it sends `ignore_json_size: true`.
  std::size_t json_size_limit = 100 << 20;
  /// The number of connector-scan threads on each BE. Each open table of a multi-table transaction holds one.
  int scan_threads = 1024;
  int backends = 2;  ///< How many BEs are alive and take loads: 1 or 2.
  /// A value above 0 imitates `enable_query_queue_load`: each open table of a multi-table transaction also holds one of
  /// these slots, and the table's first load waits until a slot is free.
  int query_queue_slots = 0;
  /// If false, SHOW BACKENDS, SHOW COMPUTE NODES and queries on `be_configs` fail with a privilege error.
  bool allow_operate = true;
  /// The most rows that a client's SELECT returns if it has no LIMIT. The other rows are left out without an error.
  std::optional<std::uint64_t> sql_select_limit;
  std::string time_zone = "UTC";  ///< The cluster's time zone: a name, an offset such as +08:00, CST or PRC.
  /// The server's `enable_range_distribution` (from 4.1): a keyed table with no DISTRIBUTED BY uses ranges.
  bool range_distribution = false;
  bool http_auth = false;  ///< The server's `enable_http_auth`: a client needs credentials to fetch a BE's error log.
  /// Makes the sandbox differ from StarRocks on purpose. docs/sandbox.md lists the names.
  std::set<std::string> deviations;
};

/// The operation that a request asks for. If an FE only passes a request on, to the leader or to the BE that owns its
/// label, it is neither logged nor given a fault there. Choosing the BE for a load is a request of its own, kRoute.
enum class RequestKind {
  kAny,  ///< In Sandbox::requests, every kind. In a logged request, an unknown path.
  kBegin,
  kRoute,  ///< A transaction's load or a standalone Stream Load at an FE, which redirects it to a BE.
  kLoad,   ///< A transaction's load at a BE.
  kPrepare,
  kCommit,
  kRollback,
  kLoadState,
  kCancel,
  kStreamLoad,  ///< A standalone Stream Load at a BE.
  kErrorLog,
  kHealth,
  kSql,  ///< A statement on the MySQL port, other than SET and SHOW VARIABLES.
};

struct LoggedRequest {
  RequestKind kind = RequestKind::kAny;
  std::string label;
  std::string database;
  std::string table;
  std::map<std::string, std::string> headers;  ///< Names are in lower case. Authorization is left out.
  std::size_t body_bytes = 0;
  std::string statement;  ///< Set only for kSql.
};

struct Stats {
  std::uint64_t labels_committed = 0;   ///< Transactions that have become visible.
  std::uint64_t open_transactions = 0;  ///< Transactions that have begun, and are neither committed nor aborted.
  std::uint64_t bytes_loaded = 0;       ///< The bytes of all load bodies as they were sent, committed or not.
  std::uint64_t faults_injected = 0;    ///< Both scripted and random faults.
  std::uint64_t held_requests = 0;      ///< Requests that are waiting for Sandbox::release.
  std::uint64_t http_connections = 0;   ///< HTTP connections accepted so far.
  std::uint64_t mysql_connections = 0;  ///< MySQL connections accepted so far.
  std::uint64_t most_open_tables = 0;   ///< The most tables that multi-table transactions have had open at once.
};

/// Values are text, as the MySQL port prints them.
struct QueryResult {
  std::vector<std::string> columns;
  std::vector<std::vector<std::optional<std::string>>> rows;
};

/// A transaction that has just become visible.
struct Commit {
  std::string label;
  std::string database;
  std::vector<std::string> tables;
};

/// Runs the FEs and two BEs on 127.0.0.1, on a thread of its own, until it is destroyed. Every method is thread-safe.
class STARSINK_API Sandbox {
 public:
  /// Returns once every port listens. Throws Error if a port is taken or the data directory cannot be used.
  explicit Sandbox(Options options = {});
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  /// FE 0 is the leader; the followers come after it.
  std::uint16_t http_port(int frontend = 0) const;
  std::uint16_t mysql_port(int frontend = 0) const;
  std::uint16_t backend_port(int backend) const;
  /// The values of the pipeline file's `load-url` and `jdbc-url`. They list every FE, the leader last.
  std::string load_url() const;
  std::string jdbc_url() const;

  /// Runs `;`-separated statements on the leader, with every privilege, and returns the result of the last one. The
  /// statements get no faults and are not logged. A USE also applies to later calls. Throws Error if a statement fails.
  QueryResult query(std::string_view sql);
  /// Calls `hook` each time a transaction becomes visible, before the sandbox does anything else. The hook runs on the
  /// sandbox's thread, may call query() and inject(), and must not throw. Pass nullptr to remove it.
  void on_commit(std::function<void(const Commit&)> hook);

  /// Lets `change` edit the options. If the result is invalid, throws Error and keeps the old options.
  void configure(const std::function<void(Options&)>& change);
  /// Scripts a fault for the next matching requests. `fault` is `[KIND:]EFFECT[,SETTING=VALUE]...`, such as
  /// "commit:lose-reply,times=2"; docs/sandbox.md lists the words. If several faults match a request, the oldest
  /// applies. Throws Error if the text is wrong.
  void inject(std::string_view fault);
  void clear_faults();
  /// Resumes every request that a `hold` or `hold-reply` fault has stopped.
  void release();
  /// Makes the leader forget its finished multi-table load tasks, so that a client can begin their labels again.
  void purge_tasks();
  /// Makes the leader forget its finished transactions, so that `get_load_state` answers UNKNOWN for their labels.
  void purge_transactions();
  /// Imitates a restart of the leader. It loses the transactions that are not yet prepared, and reports every
  /// multi-table load task as cancelled, even a committed one. The ports stay open.
  void restart_leader();
  /// Moves the server's clock forward, so that timeouts and delays pass without waiting.
  void advance_clock(std::chrono::milliseconds by);

  /// Imitates an outage: closes every port and connection, or only those of the given FE.
  void stop_listening(std::optional<int> frontend = std::nullopt);
  /// Ends the outage, and listens on the same ports as before.
  void resume_listening();

  Stats stats() const;
  /// Returns the latest requests and SQL statements of the given kind, oldest first.
  std::vector<LoggedRequest> requests(RequestKind kind = RequestKind::kAny) const;
  void clear_requests();

 private:
  class [[gnu::visibility("hidden")]] Server;
  std::unique_ptr<Server> server_;
};

}  // namespace starsink::sandbox
