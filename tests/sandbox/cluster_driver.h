#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>

#include "sandbox/cluster.h"
#include "sandbox/text.h"

namespace starsink::sandbox {

using std::chrono_literals::operator""s;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// Returns a member of a JSON reply as text, or "" if there is no such member.
inline std::string member(const std::string& json, std::string_view name) {
  std::string found;
  for (const auto& [key, value] : json_items(json)) {
    if (key.text() == name) found = value.text();
  }
  return found;
}

/// Calls a socket-free cluster as a client that follows redirects. It creates a database `d`, with the primary key
/// table `a` and the duplicate key table `b`.
class ClusterDriver {
 public:
  /// `text` is "Status: Message", or the state of a label. It is "waiting" until the reply comes, and "lost" if the
  /// connection closes without one.
  struct Reply {
    std::string text = "waiting";
    std::string body;
  };

  explicit ClusterDriver(Options options = {}) : cluster(std::move(options)) {
    sql("CREATE DATABASE IF NOT EXISTS d; USE d;"
        "CREATE TABLE IF NOT EXISTS a (id INT, v INT) PRIMARY KEY (id);"
        "CREATE TABLE IF NOT EXISTS b (id INT NOT NULL, v INT) DUPLICATE KEY (id)");
  }

  /// Runs SQL. Returns the rows separated by ";" with their values separated by "|", or else the error's number and
  /// text.
  std::string sql(std::string_view text) try { return flattened(cluster.query(text)); } catch (const Error& error) {
    return std::to_string(error.code()) + ": " + error.what();
  }

  /// Like `sql`, but in a client's session. The result is "waiting" until the statement is answered.
  std::shared_ptr<std::string> ask(std::string text) {
    auto answer = std::make_shared<std::string>("waiting");
    cluster.execute(std::make_shared<SqlSession>(SqlSession{0, "d"}), std::move(text), [answer](auto reply) {
      const Error* error = std::get_if<Error>(&reply.value());
      *answer = error ? std::to_string(error->code()) + ": " + error->what() : flattened(std::get<ResultSet>(*reply));
    });
    return answer;
  }

  static std::string flattened(const QueryResult& result) {
    std::vector<std::string> rows;
    for (const auto& row : result.rows) {
      std::vector<std::string> values;
      for (const auto& value : row) values.push_back(value.value_or("NULL"));
      rows.push_back(join(values, "|"));
    }
    return join(rows, ";");
  }

  std::shared_ptr<Reply> send(HttpRequest request) {
    request.headers.insert({{"authorization", "Basic cm9vdDo="}, {"db", "d"}, {"label", label}});
    request.headers["content-length"] = std::to_string(request.body.size());
    if (multi) request.headers["transaction_type"] = "multi";
    last = std::make_shared<Reply>();
    const auto next = std::make_shared<std::optional<Node>>(Node::frontend());
    while (*next) {
      cluster.handle(*std::exchange(*next, std::nullopt), request, [this, next, reply = last](auto response) {
        if (response && response->status == 307) {
          *next = cluster.node_at(response->location);
        } else {
          *reply = summary(response);
        }
      });
    }
    return last;
  }

  std::string post(const std::string& operation, Headers headers = {}) {
    headers.emplace("table", "a");
    return send({"POST", "/api/transaction/" + operation, std::move(headers)})->text;
  }
  std::string load(const std::string& table, std::string body, Headers headers = {}) {
    headers.insert({{"table", table}, {"format", "json"}});
    return send({"PUT", "/api/transaction/load", std::move(headers), std::move(body)})->text;
  }
  /// Sends a standalone Stream Load, for which the server generates a label.
  std::string stream_load(const std::string& table, std::string body, Headers headers = {}) {
    headers.insert({{"format", "json"}, {"expect", "100-continue"}, {"label", ""}});
    return send({"PUT", "/api/d/" + table + "/_stream_load", std::move(headers), std::move(body)})->text;
  }
  /// Begins, and loads one row into `a`.
  void start(Headers headers = {}) {
    ASSERT_EQ(post("begin", std::move(headers)), "OK: ");
    ASSERT_EQ(load("a", R"({"id":1,"v":1})"), "OK: ");
  }
  std::string state() { return send({"GET", "/api/d/get_load_state?label=" + label})->text; }
  std::string cancel() { return send({"POST", "/api/d/a/_cancel?label=" + label})->text; }
  /// Returns the error log's URL from a failed commit's reply, in which a closing brace follows it.
  static std::string tracking_url(const std::string& reply) {
    const auto start = reply.find("http");
    return reply.substr(start, reply.find('}', start) - start);
  }
  std::string last_member(std::string_view name) const { return member(last->body, name); }
  std::string fetch(const std::string& url, Headers headers = {}) {
    std::string body;
    cluster.handle(cluster.node_at(url).value(), {"GET", url.substr(url.find("/api")), std::move(headers)},
                   [&](auto response) { body = response ? response->body : "lost"; });
    return body;
  }

  void inject(std::string_view spec) { cluster.faults().add(spec); }
  void wait(Duration time) { cluster.clock().advance_to(cluster.clock().now() + time); }

  Cluster cluster;
  bool multi = true;
  std::string label = "L";
  std::shared_ptr<Reply> last;

 private:
  static Reply summary(const std::optional<HttpResponse>& response) {
    if (!response) return {"lost"};
    const std::string& body = response->body;
    if (response->status != 200) return {"HTTP " + std::to_string(response->status), body};
    if (!member(body, "Status").empty()) return {member(body, "Status") + ": " + member(body, "Message"), body};
    return {member(body, member(body, "state").empty() ? "status" : "state"), body};
  }
};

}  // namespace starsink::sandbox
