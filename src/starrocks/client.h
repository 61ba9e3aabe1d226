#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "starrocks/reply.h"
#include "starsink/config.h"
#include "starsink/schema.h"
#include "transport/io.h"

namespace starsink::starrocks {

using transport::Task;
using Body = std::span<const std::string_view>;
using Headers = std::vector<std::string>;

/// The longest `timeout` that StarRocks accepts for a transaction.
inline constexpr transport::Duration kLongestTransaction = std::chrono::days(3);

struct LoadTransaction {
  std::string database;
  std::string label;
  std::string table;  ///< Empty for a multi-table transaction.

  [[nodiscard]] bool multi() const { return table.empty(); }
};

/// The login, shared by a sink's threads. `config` must outlive it.
class Credentials {
 public:
  explicit Credentials(const Config& config) : config_(config), password_(read()) {}

  transport::Login current();
  /// Reads the password again after the server refused `refused`, and returns whether it has changed.
  bool renew(const transport::Login& refused);

  std::atomic<bool> have_worked = false;  ///< Some subtask has logged in on the query port.

 private:
  [[nodiscard]] std::string read() const;

  const Config& config_;
  std::mutex mutex_;
  std::string password_;
};

/// The HTTP calls and SQL queries of StarRocks. No call is retried here. A call follows redirects, and moves to the
/// next FE only if nothing has been sent. If the server refuses the login, the client reads the password again and
/// tries a new one once; otherwise it throws kDenied.
class Client {
 public:
  Client(transport::Io& io, const Config& config, Credentials& credentials);

  Task<LoadReply> begin(const LoadTransaction& transaction, transport::Duration timeout);
  /// Asks which BE takes a table's rows, by sending a load without a body. On success the reply's `url` names the BE.
  Task<LoadReply> locate(const LoadTransaction& transaction, const std::string& table, const Headers& headers);
  Task<LoadReply> load(const LoadTransaction& transaction, const std::string& table, const Headers& headers,
                       std::string_view server, Body body);
  Task<LoadReply> prepare(const LoadTransaction& transaction) { return conclude(transaction, "prepare"); }
  Task<LoadReply> commit(const LoadTransaction& transaction) { return conclude(transaction, "commit"); }
  Task<LoadReply> rollback(const LoadTransaction& transaction) { return conclude(transaction, "rollback"); }
  Task<LoadReply> state(const LoadTransaction& transaction);
  Task<LoadReply> cancel(const LoadTransaction& transaction);
  /// A plain Stream Load, which begins and commits by itself.
  Task<LoadReply> stream_load(const LoadTransaction& transaction, const Headers& headers, Body body);

  Task<LoadReply> health(std::string front_end);
  /// Throws kConfig if the load URLs use TLS and the BE that they lead to has none. It loads nothing.
  Task<> check_back_end_tls(TableName table);
  /// Whether an FE refuses the account a Stream Load into the table. It loads nothing.
  Task<bool> refuses_loads(TableName table);
  /// Returns a sentence that quotes the start of the error log at `url`, or says why it cannot be read.
  Task<std::string> error_log(std::string url);

  /// Runs the statements on one connection. Throws if the login or TLS is refused, and returns any other error.
  Task<transport::SqlReply> query(std::vector<std::string> statements, transport::Duration timeout,
                                  transport::SqlRoute route);
  /// Over any connection. This is no default argument, because g++ 12 mishandles such a temporary in a co_await.
  Task<transport::SqlReply> query(std::vector<std::string> statements, transport::Duration timeout) {
    return query(std::move(statements), timeout, transport::SqlRoute());
  }

 private:
  enum class Redirects { kFollow, kStopAtBackEnd };

  Task<LoadReply> conclude(const LoadTransaction& transaction, const char* verb);
  [[nodiscard]] transport::HttpRequest request(const char* method, std::string path) const;
  [[nodiscard]] transport::HttpRequest transaction_request(const char* method, const char* verb,
                                                           const LoadTransaction& transaction, const std::string& table,
                                                           const Headers& headers) const;
  Task<LoadReply> ask_front_end(transport::HttpRequest request, Redirects redirects = Redirects::kFollow);
  Task<LoadReply> ask(transport::HttpRequest request, Redirects redirects = Redirects::kFollow);
  Task<> refuse_if_plain(std::string url);
  Task<transport::HttpReply> send_with_login(transport::HttpRequest& request);

  transport::Io& io_;
  const Config& config_;
  Credentials& credentials_;
  std::vector<std::string> front_ends_;
  size_t front_end_ = 0;
  std::string leader_;  ///< "host:port" of the FE that answered the last multi-table begin.
  /// The "host:port" of each node that the cluster has redirected to. Only these are sent the password for an error
  /// log, because a URL in an error message may have come from a row.
  std::set<std::string, std::less<>> nodes_;
};

}  // namespace starsink::starrocks
