#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transport/task.h"

namespace starsink::transport {

using Duration = std::chrono::milliseconds;
using Instant = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

/// libcurl and the MySQL client library keep a timeout as milliseconds in an int, so longer ones are cut to this.
inline constexpr Duration kLongestSocketTimeout = std::chrono::days(24);

/// Limits a duration to the range from zero to 50 years. The result can be added to an Instant, and its seconds fit an
/// int.
constexpr Duration bounded(Duration duration) { return std::clamp<Duration>(duration, {}, std::chrono::years(50)); }

struct Login {
  std::string user;
  std::string password;
};

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<std::string> headers;        ///< "name: value".
  std::span<const std::string_view> body;  ///< Pieces to send one after another.
  std::optional<Login> login;
  bool expect_continue = false;
  Duration timeout{};
};

/// How far a request got. It can have had an effect only after kAnswered or kUnanswered. After kExhausted, this
/// process lacked a descriptor or a thread for it, and the reply's `error` has the remedy.
enum class Reach { kAnswered, kUnanswered, kNotSent, kUnresolved, kTlsRefused, kExhausted };

struct HttpReply {
  Reach reach = Reach::kAnswered;
  int status = 0;
  std::string body;
  std::string location;
  std::string error;  ///< Why there is no answer.
};

/// An FE, and one connection to it.
struct SqlRoute {
  std::string host;         ///< "host:port", or empty for any FE.
  uint64_t connection = 0;  ///< A number that the process gives to no other connection, or 0 for any.
};

/// Statements to run in order on one connection.
struct SqlRequest {
  std::vector<std::string> statements;
  Login login;
  Duration timeout{};
  SqlRoute route;  ///< If the request cannot go this way, it is not sent.
};

using SqlRow = std::vector<std::optional<std::string>>;

struct SqlReply {
  Reach reach = Reach::kAnswered;
  int code = 0;  ///< The server's error number; 0 on success.
  std::string error;
  std::vector<std::string> columns;
  std::vector<SqlRow> rows;  ///< The result of the last statement.
  SqlRoute route;            ///< The way that a request went, if it was answered.

  [[nodiscard]] bool ok() const { return reach == Reach::kAnswered && code == 0; }
  /// Returns the value of the named column in one of `rows`; empty if it is NULL or there is no such column.
  [[nodiscard]] std::string field(const SqlRow& row, std::string_view column) const {
    const auto found = std::ranges::find(columns, column);
    return found == columns.end() ? "" : row.at(static_cast<size_t>(found - columns.begin())).value_or("");
  }
};

/// The commit protocol's only access to the network, the clocks and random numbers. EventLoop implements it for real,
/// and the simulation has its own implementation.
///
/// Each callback runs once, after the call has returned, on the thread that uses this object. It never runs if the
/// object is destroyed first. A request is sent at most once and follows no redirect. The caller keeps it valid until
/// its callback runs.
class Io {
 public:
  virtual ~Io() = default;

  virtual void send(const HttpRequest& request, std::function<void(HttpReply)> done) = 0;
  virtual void send(const SqlRequest& request, std::function<void(SqlReply)> done) = 0;
  virtual void after(Duration delay, std::function<void()> done) = 0;
  virtual Instant now() = 0;
  virtual WallTime wall_time() = 0;
  virtual uint64_t random() = 0;
};

template <typename Reply, typename Request>
Task<Reply> exchange(Io& io, const Request& request) {
  Reply reply;
  Signal answered;
  io.send(request, [&](Reply arrived) {
    reply = std::move(arrived);
    answered.notify();
  });
  co_await answered;
  co_return reply;
}

inline Task<> sleep(Io& io, Duration delay) {
  Signal due;
  io.after(delay, [&] { due.notify(); });
  co_await due;
}

}  // namespace starsink::transport
