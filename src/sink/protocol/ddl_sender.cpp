#include "sink/protocol/ddl_sender.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "starrocks/addresses.h"
#include "starrocks/catalog.h"

namespace starsink::sink {
namespace {

using transport::Reach;
using transport::SqlReply;
using transport::SqlRoute;

/// A connection as an FE lists it. An FE that restarts uses the same ids again, so the start time is compared too.
struct ListedConnection {
  std::string host;
  std::string id;
  std::string started;

  static ListedConnection of(const SqlReply& list, const transport::SqlRow& row) {
    return {list.route.host, list.field(row, "Id"), list.field(row, "ConnectionStartTime")};
  }
  bool operator==(const ListedConnection&) const = default;
};

/// An FE's list of connections, and the one in it over which the list was read.
struct ConnectionList {
  SqlReply reply;
  std::optional<ListedConnection> own;

  /// Returns another connection that is running the statement.
  [[nodiscard]] std::optional<ListedConnection> running(const std::string& statement) const {
    for (const auto& row : reply.rows) {
      if (reply.field(row, "Command") != "Sleep" && reply.field(row, "Info") == statement)
        return ListedConnection::of(reply, row);
    }
    return std::nullopt;
  }
  /// A connection runs one statement at a time, so the one that gave the list is running no other.
  [[nodiscard]] bool has_other(const ListedConnection& connection) const {
    const auto is_it = [&](const auto& row) { return ListedConnection::of(reply, row) == connection; };
    return own != connection && std::ranges::any_of(reply.rows, is_it);
  }
};

Task<SqlReply> send_over(Session& session, const std::string& statement, SqlRoute route) {
  std::vector<std::string> statements(1, statement);
  return session.client.query(std::move(statements), session.context.config.request_timeout, std::move(route));
}

/// An empty `host` stands for any FE.
Task<ConnectionList> list_connections(Session& session, std::string host) {
  const SqlRoute route{std::move(host)};
  ConnectionList list;
  list.reply = co_await send_over(session, "SELECT connection_id()", route);
  if (!list.reply.ok() || list.reply.rows.empty()) co_return list;
  const std::string id = list.reply.rows.front().at(0).value_or("");
  list.reply = co_await send_over(session, starrocks::kConnectionsQuery, list.reply.route);
  for (const auto& row : list.reply.rows) {
    if (list.reply.field(row, "Id") == id) list.own = ListedConnection::of(list.reply, row);
  }
  co_return list;
}

/// Waits until the connection has ended or, with `while_running`, has finished the statement.
Task<> outwait(Session& session, ListedConnection connection, std::string statement, bool while_running) {
  const std::string awaited = fmt::format("connection {} of FE {}, which may yet run {}", printable(connection.id),
                                          printable(connection.host), printable(statement));
  session.context.log(LogLevel::kInfo, "waiting for " + awaited);
  const std::string remedy = "; start again once SHOW PROCESSLIST there no longer lists it, and KILL it if it is idle";
  for (Backoff backoff(session);;) {
    const ConnectionList list = co_await list_connections(session, connection.host);
    if (list.own && (while_running ? list.running(statement) != connection : !list.has_other(connection))) co_return;
    co_await backoff.poll(awaited + remedy);
  }
}

}  // namespace

Task<std::optional<SqlReply>> send_ddl(Session& session, std::string statement) {
  const SqlRoute any_route;
  // A late CREATE IF NOT EXISTS harms nothing.
  if (statement.starts_with("CREATE ")) co_return co_await send_over(session, statement, any_route);

  // An FE may list only its own connections. The last round finds one that answers, and the statement goes there.
  std::vector<std::string> hosts = starrocks::sql_options(session.context.config).hosts;
  if (hosts.size() == 1) hosts.clear();
  hosts.emplace_back();
  ConnectionList list;
  for (const std::string& host : hosts) {
    list = co_await list_connections(session, host);
    if (const auto earlier = list.running(statement)) {
      co_await outwait(session, *earlier, statement, true);
      co_return std::nullopt;
    }
  }
  if (list.reply.reach != Reach::kAnswered) co_return list.reply;

  SqlReply reply = co_await send_over(session, statement, list.reply.route);
  if (reply.reach != Reach::kUnanswered) co_return reply;
  if (!list.own) {
    throw DdlInDoubt(
        ErrorKind::kConfig,
        fmt::format("{} got no reply ({}) and may yet run, but the server does not list starsink's connection "
                    "({}); start again once SHOW PROCESSLIST on every FE no longer has the statement",
                    printable(statement), printable(reply.error), printable(list.reply.error)));
  }
  co_await outwait(session, *list.own, statement, false);
  co_return reply;
}

}  // namespace starsink::sink
