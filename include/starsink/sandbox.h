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

/// A local stand-in for a StarRocks cluster, for demos and tests. It is not StarRocks: see docs/sandbox.md.
namespace starsink::sandbox {

/// A refused statement, fault text or option. `code` is the MySQL error number.
class STARSINK_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int code = 1064) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

struct Options {
  // Fixed once the sandbox has started.

  /// What CURRENT_VERSION() says, and so how the server behaves. Text that does not parse behaves as the newest.
  std::string version = "4.1.7-sandbox";
  std::string data_directory;         ///< Empty keeps the tables in memory.
  std::uint16_t http_port = 0;        ///< Of the leader FE. With 0, and for every other node, the system chooses.
  std::uint16_t mysql_port = 0;       ///< Likewise.
  int followers = 0;                  ///< Further FEs, which redirect to the leader.
  std::string tls_certificate_file;   ///< With the key: HTTP ports speak only TLS, and MySQL ports offer it.
  std::string tls_key_file;           ///< Both are PEM files.
  std::uint64_t seed = 1;             ///< For the choice of BE and for `fault_rate`.
  std::size_t log_capacity = 20'000;  ///< How many of the latest requests `requests()` keeps.
  /// As `enable_table_name_case_insensitive`: SQL lower-cases the names of databases and tables, and loads do not.
  bool case_insensitive_names = false;
  /// False leaves the BEs on plain HTTP when there is a certificate, as on a cluster with no TLS terminator.
  bool tls_on_back_ends = true;

  // Changeable at any time, through Sandbox::configure.

  std::string username = "root";
  std::string password;
  bool allow_ddl = true;                             ///< False refuses DDL on the MySQL port, for lack of privilege.
  std::string backend_host = "127.0.0.1";            ///< The BE's name in redirects and error log URLs.
  std::chrono::milliseconds reply_delay{0};          ///< Added to every HTTP reply.
  std::chrono::milliseconds commit_delay{0};         ///< How long a multi-table transaction stays "committing".
  std::chrono::milliseconds publish_delay{0};        ///< How long a transaction is COMMITTED before it is VISIBLE.
  std::chrono::milliseconds schema_change_delay{0};  ///< How long an ALTER TABLE job runs.
  bool followers_lag = false;                        ///< Queries on a follower see no change until SYNC.
  double fault_rate = 0;                             ///< The share of HTTP requests that meet a recoverable fault.
  bool deletes_after_upserts = false;                ///< As on shared-data: a load's deletes are applied last.
  bool discard_rows = false;                         ///< For benchmarks: load bodies are counted, and never read.
  int max_replicas = 0;                              ///< Refuses a higher `replication_num` (default 3). 0 takes any.
  int max_running_transactions = 1000;               ///< Per database.
  std::size_t json_size_limit = 100 << 20;           ///< Over a table's loads, unless `ignore_json_size` is true.
  /// The connector-scan threads of each BE. A table that is open in a multi-table transaction holds one.
  int scan_threads = 1024;
  int backends = 2;  ///< How many BEs are alive and take loads: 1 or 2.
  /// Above 0, as `enable_query_queue_load`: each such table also holds a slot, and its first load waits for one.
  int query_queue_slots = 0;
  bool allow_operate = true;                      ///< False refuses SHOW BACKENDS, SHOW COMPUTE NODES and `be_configs`.
  std::optional<std::uint64_t> sql_select_limit;  ///< Silently cuts each client's SELECT that has no LIMIT.
  std::string time_zone = "UTC";                  ///< The cluster's: a name, an offset such as +08:00, CST or PRC.
  /// As `enable_range_distribution`, from 4.1: the default for a table with a key and no DISTRIBUTED BY.
  bool range_distribution = false;
  bool http_auth = false;  ///< As `enable_http_auth`: a BE's error log needs the credentials.
  /// Behaviours to switch to something that StarRocks does not do, by the names in docs/sandbox.md.
  std::set<std::string> deviations;
};

/// What a request asks for. An FE's redirect is not a request of these kinds, except as kRoute.
enum class RequestKind {
  kAny,  ///< In a fault: every kind of HTTP request that the effect makes sense for.
  kBegin,
  kRoute,  ///< A transaction load or plain Stream Load at an FE, which answers with the BE to send it to.
  kLoad,   ///< A transaction load at a BE.
  kPrepare,
  kCommit,
  kRollback,
  kLoadState,
  kCancel,
  kStreamLoad,  ///< A plain Stream Load at a BE.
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
  std::string statement;  ///< For kSql.
};

struct Stats {
  std::uint64_t labels_committed = 0;   ///< Transactions that have become visible.
  std::uint64_t open_transactions = 0;  ///< Begun, and neither committed nor aborted.
  std::uint64_t bytes_loaded = 0;       ///< Load bodies as sent, committed or not.
  std::uint64_t faults_injected = 0;    ///< Scripted and random.
  std::uint64_t held_requests = 0;      ///< Waiting for Sandbox::release now.
  std::uint64_t http_connections = 0;   ///< Accepted so far.
  std::uint64_t mysql_connections = 0;  ///< Likewise.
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

/// Serves FEs and two BEs on 127.0.0.1, from a thread of its own, until destroyed. Every method is thread-safe.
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

  /// Runs `;`-separated statements on the leader, with every privilege, and returns the last one's result.
  /// They meet no fault and are not logged. A USE lasts for later calls. Throws Error.
  QueryResult query(std::string_view sql);
  /// Calls `hook` after each transaction turns visible and before anything else happens. The hook may call query()
  /// and inject(). It runs on the sandbox's thread and must not throw. Pass nullptr to remove it.
  void on_commit(std::function<void(const Commit&)> hook);

  /// Throws Error, and changes nothing, if the options that `change` leaves make no sense.
  void configure(const std::function<void(Options&)>& change);
  /// Scripts a fault for the next matching requests. `fault` is `[KIND:]EFFECT[,SETTING=VALUE]...`, such as
  /// "commit:lose-reply,times=2"; docs/sandbox.md lists the words. Throws Error, naming the valid words, if it is
  /// wrong.
  void inject(std::string_view fault);
  void clear_faults();
  /// Lets every held request go on.
  void release();
  /// Forgets finished multi-table tasks, so that their labels can be begun again.
  void purge_tasks();
  /// Forgets finished transactions, so that their labels read UNKNOWN.
  void purge_transactions();
  /// Loses open transactions, and reports committed multi-table tasks as cancelled. Ports stay open.
  void restart_leader();
  /// Moves the server's clock forward, so that timeouts and delays pass without waiting.
  void advance_clock(std::chrono::milliseconds by);

  /// An outage: closes every port and connection, or only those of one FE.
  void stop_listening(std::optional<int> frontend = std::nullopt);
  /// Listens again, on the same ports.
  void resume_listening();

  Stats stats() const;
  /// The latest requests and statements of one kind, or of all, oldest first.
  std::vector<LoggedRequest> requests(RequestKind kind = RequestKind::kAny) const;
  void clear_requests();

 private:
  class [[gnu::visibility("hidden")]] Server;
  std::unique_ptr<Server> server_;
};

}  // namespace starsink::sandbox
