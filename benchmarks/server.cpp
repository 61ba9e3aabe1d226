#include "server.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "http_client.h"

namespace starsink::bench {
namespace {

bool is_plain_load(const Request& request) { return request.target.ends_with("/_stream_load"); }
bool is_load(const Request& request) { return request.target == "/api/transaction/load" || is_plain_load(request); }
bool is_own_table(std::string_view table) { return table.starts_with("starsink_"); }

std::string table_of(const Request& request) {
  return is_plain_load(request) ? split(request.target, '/').at(2) : request.header("table");
}

std::string accepted(const Request& request, size_t bytes, const char* status = "OK") {
  return fmt::format(R"({{"Status":"{}","Message":"","Label":{},"TxnId":1,"LoadBytes":{}}})", status,
                     json_string(request.header("label")), bytes);
}

std::string refused(std::string_view message) {
  return fmt::format(R"({{"Status":"FAILED","Message":{}}})", json_string(message));
}

}  // namespace

Server::Server(bool count_rows)
    : count_rows_(count_rows),
      back_end_(std::bind_front(&Server::serve_back_end, this)),
      front_end_(std::bind_front(&Server::serve_front_end, this)) {}

void Server::reset(Link link) {
  const std::scoped_lock lock(mutex_);
  link_ = link;
  transactions_.clear();
  delivered_ = {};
}

Delivered Server::delivered() const {
  const std::scoped_lock lock(mutex_);
  return delivered_;
}

Link Server::link() const {
  const std::scoped_lock lock(mutex_);
  return link_;
}

void Server::respond(Connection& connection, std::string_view status, std::string_view json) const {
  std::this_thread::sleep_for(link().reply_delay);
  connection.write(fmt::format("HTTP/1.1 {}\r\nContent-Length: {}\r\n\r\n{}", status, json.size(), json));
}

bool Server::serve_front_end(Connection& connection, const Request& request) {
  const bool per_table = request.target.starts_with("/api/transaction/") && request.header("transaction_type").empty();
  if (!is_load(request) && !per_table) return serve_back_end(connection, request);
  // A body that was announced and never read would be taken for the next request.
  const bool stays_open = request.body_size == 0;
  respond(connection,
          fmt::format("307 Temporary Redirect\r\nLocation: http://{}{}{}", back_end_.address(), request.target,
                      stays_open ? "" : "\r\nConnection: close"),
          "");
  return stays_open;
}

bool Server::serve_back_end(Connection& connection, const Request& request) {
  if (request.body_size > 0 && !request.header("expect").empty()) connection.write("HTTP/1.1 100 Continue\r\n\r\n");
  respond(connection, "200 OK", answer(request, read_body(connection, request)));
  return true;
}

/// Returns the body only if it is to be stored or counted.
std::string Server::read_body(Connection& connection, const Request& request) {
  const bool keep = is_own_table(table_of(request)) || (count_rows_ && request.header("compression").empty());
  const double bytes_per_second = link().megabits * 1e6 / 8;
  std::string body;
  for (size_t left = request.body_size; left > 0;) {
    const size_t count = connection.read_body(std::min<size_t>(left, 1 << 20), keep ? &body : nullptr);
    left -= count;
    if (bytes_per_second == 0) continue;
    std::unique_lock lock(mutex_);
    // An idle link earns up to 2 ms of credit, which compensates for sleeps that last too long.
    link_free_at_ = std::max(link_free_at_, Clock::now() - std::chrono::milliseconds(2)) +
                    std::chrono::ceil<Clock::duration>(Seconds(static_cast<double>(count) / bytes_per_second));
    const auto arrival = link_free_at_;
    lock.unlock();
    std::this_thread::sleep_until(arrival);
  }
  return body;
}

std::string Server::answer(const Request& request, const std::string& body) {
  const std::string_view target = request.target;
  if (is_plain_load(request)) {
    if (!is_own_table(table_of(request))) return refused("load rows in a transaction");
    store(split(target, '/').at(1), table_of(request), body);
    return accepted(request, request.body_size, "Success");
  }
  const std::scoped_lock lock(mutex_);
  if (contains(target, "/get_load_state?label=")) {
    const auto found = transactions_.find(std::string(target.substr(target.find('=') + 1)));
    return fmt::format(R"({{"state":"{}","status":"OK"}})",
                       found == transactions_.end() ? "UNKNOWN" : found->second.state);
  }
  const std::string label = request.header("label");
  if (target.ends_with("/begin")) {
    return transactions_.try_emplace(label).second ? accepted(request, 0) : refused("the label has been used");
  }
  const auto found = transactions_.find(label);
  if (found == transactions_.end()) return refused(fmt::format("stream load task {} does not exist", label));
  Transaction& transaction = found->second;
  if (transaction.state != "PREPARE") return refused(fmt::format("Can not abort {} transaction", transaction.state));
  if (target.ends_with("/commit")) return commit(request, transaction);
  if (target.ends_with("/rollback")) transaction.state = "ABORTED";
  if (is_own_table(table_of(request))) {
    transaction.own_rows[table_of(request)] += body;
  } else {
    transaction.held.bytes += request.body_size;
    transaction.held.rows += static_cast<uint64_t>(std::ranges::count(body, '}'));  // Generated rows are flat.
  }
  return accepted(request, request.body_size);
}

std::string Server::commit(const Request& request, Transaction& transaction) {
  for (const auto& [table, rows] : std::exchange(transaction.own_rows, {})) store(request.header("db"), table, rows);
  transaction.state = "VISIBLE";
  delivered_.labels += 1;
  delivered_.bytes += transaction.held.bytes;
  delivered_.rows += transaction.held.rows;
  return accepted(request, transaction.held.bytes);
}

void Server::store(const std::string& database, const std::string& table, const std::string& rows) const {
  const auto url = fmt::format("http://127.0.0.1:{}/api/{}/{}/_stream_load", sandbox_.backend_port(0), database, table);
  const auto reply = HttpClient().send("PUT", url, {"format: json"}, rows);
  if (!contains(reply.body, "\"Success\"")) throw std::runtime_error("the sandbox refused a load: " + reply.body);
}

}  // namespace starsink::bench
