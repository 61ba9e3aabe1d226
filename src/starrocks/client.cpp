#include "starrocks/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/exceptions.h"
#include "base/resources.h"
#include "base/text.h"
#include "starrocks/addresses.h"
#include "transport/url.h"

namespace starsink::starrocks {
namespace {

using transport::HttpReply;
using transport::HttpRequest;
using transport::percent_encoded;
using transport::Reach;

constexpr int kMaxRedirects = 4;
constexpr size_t kMaxNodes = 10'000;
constexpr int kAccessDenied = 1045;
constexpr transport::Duration kSideRequestTimeout{5000};

std::string origin_of(std::string_view url) { return transport::Url::parse(url).value_or(transport::Url()).origin(); }

std::string stream_load_path(const std::string& database, const std::string& table) {
  return fmt::format("/api/{}/{}/_stream_load", percent_encoded(database), percent_encoded(table));
}

Error login_refused(std::string_view where, std::string_view user) {
  return {ErrorKind::kDenied, fmt::format("{} refused user '{}'; check username and password, and the account's grants",
                                          where, printable(user))};
}

/// The client library has one code for a TLS handshake that is cut off and for a bad certificate.
bool was_cut_off(const transport::SqlReply& reply) {
  const std::string text = to_lower(reply.error);
  return contains(text, "unexpected eof") || contains(text, "reset by peer");
}

}  // namespace

std::string Credentials::read() const {
  if (config_.password_callback)
    return guard_callback("Config::password_callback",
                          std::function<std::string()>(std::cref(config_.password_callback)))();
  if (config_.password_file.empty()) return config_.password;

  std::ifstream file(config_.password_file);
  if (!file) throw_if_lacking(errno, "password-file");
  std::string password(4096, '\0');
  file.read(password.data(), static_cast<std::streamsize>(password.size()));
  if (!file.eof()) {
    throw Error(ErrorKind::kConfig,
                fmt::format("password-file: cannot read a password from '{}'; check its path and permissions",
                            printable(config_.password_file)));
  }
  password.resize(static_cast<size_t>(file.gcount()));
  while (password.ends_with('\n') || password.ends_with('\r')) password.pop_back();
  return password;
}

transport::Login Credentials::current() {
  const std::lock_guard lock(mutex_);
  return {config_.username, password_};
}

bool Credentials::renew(const transport::Login& refused) {
  const std::lock_guard lock(mutex_);
  if (password_ == refused.password) password_ = read();
  return password_ != refused.password;
}

Client::Client(transport::Io& io, const Config& config, Credentials& credentials)
    : io_(io), config_(config), credentials_(credentials), front_ends_(front_ends(config)) {}

HttpRequest Client::request(const char* method, std::string path) const {
  return {.method = method, .url = std::move(path), .timeout = config_.request_timeout};
}

HttpRequest Client::transaction_request(const char* method, const char* verb, const LoadTransaction& transaction,
                                        const std::string& table, const Headers& headers) const {
  HttpRequest call = request(method, fmt::format("/api/transaction/{}", verb));
  call.headers = headers;
  call.headers.push_back("label: " + transaction.label);
  call.headers.push_back("db: " + transaction.database);
  if (!table.empty()) call.headers.push_back("table: " + table);
  if (transaction.multi()) call.headers.emplace_back("transaction_type: multi");
  return call;
}

Task<HttpReply> Client::send_with_login(HttpRequest& request) {
  for (bool renewed = false;; renewed = true) {
    request.login = credentials_.current();
    HttpReply reply = co_await transport::exchange<HttpReply>(io_, request);
    if (reply.status != 401 && reply.status != 403) co_return reply;
    if (renewed || !credentials_.renew(*request.login))
      throw login_refused(printable(authority_of(request.url)), config_.username);
  }
}

Task<LoadReply> Client::ask(HttpRequest request, Redirects redirects) {
  for (int hops = 0;; ++hops) {
    const transport::Instant asked_at = io_.now();
    const HttpReply http = co_await send_with_login(request);
    if (http.status != 307 || http.location.empty() || hops == kMaxRedirects) {
      LoadReply reply = LoadReply::parse(http, request.url);
      reply.redirected = hops > 0;
      reply.waited = std::chrono::ceil<transport::Duration>(io_.now() - asked_at);
      if (reply.redirected && reply.reach == Reach::kNotSent) co_await refuse_if_plain(request.url);
      co_return reply;
    }
    const bool from_leader = authority_of(request.url) == leader_;
    request.url = follow(request.url, http.location, config_.host_rewrites);
    if (nodes_.size() < kMaxNodes) nodes_.emplace(authority_of(request.url));
    if (redirects == Redirects::kStopAtBackEnd && from_leader)
      co_return LoadReply{.url = request.url, .status = "OK", .load_bytes = 0};
  }
}

/// Throws kConfig if a node that could not be reached over TLS answers plain HTTP. A failed handshake does not show
/// that cause.
Task<> Client::refuse_if_plain(std::string url) {
  if (!url.starts_with("https:")) co_return;
  HttpRequest call = request("GET", fmt::format("http://{}/api/health", authority_of(url)));
  call.timeout = kSideRequestTimeout;
  const HttpReply http = co_await transport::exchange<HttpReply>(io_, call);
  if (http.status != 401 && !LoadReply::parse(http, call.url).answered()) co_return;
  throw Error(
      ErrorKind::kConfig,
      fmt::format("load-url uses https, but the FE sends loads on to {0}, which speaks only plain HTTP, as every "
                  "BE does. Put a TLS terminator before each BE and the leader FE, and name them in "
                  "sink.host-rewrite, such as '{0}': 'https://HOST:PORT'; or use an http load-url",
                  printable(authority_of(url))));
}

Task<> Client::check_back_end_tls(TableName table) {
  for (const std::string& front_end : front_ends_) {
    if (!front_end.starts_with("https:")) continue;
    // Any FE answers a Stream Load by redirecting to a BE, and starts no transaction.
    HttpRequest call = request("PUT", front_end + stream_load_path(table.database, table.table));
    call.expect_continue = true;
    call.timeout = kSideRequestTimeout;
    call.login = credentials_.current();
    const HttpReply redirect = co_await transport::exchange<HttpReply>(io_, call);
    if (redirect.status != 307 || redirect.location.empty()) continue;
    const std::string back_end = origin_of(follow(call.url, redirect.location, config_.host_rewrites));
    const LoadReply reply = co_await health(back_end);
    if (reply.reach == Reach::kNotSent) co_await refuse_if_plain(back_end);
    co_return;
  }
}

Task<bool> Client::refuses_loads(TableName table) {
  // The FE checks the privilege before it redirects to a BE, where the transaction would start.
  HttpRequest call = request("PUT", front_ends_[front_end_] + stream_load_path(table.database, table.table));
  call.expect_continue = true;
  call.timeout = kSideRequestTimeout;
  call.login = credentials_.current();
  const HttpReply reply = co_await transport::exchange<HttpReply>(io_, call);
  co_return reply.status == 401 || reply.status == 403;
}

Task<LoadReply> Client::ask_front_end(HttpRequest request, Redirects redirects) {
  const std::string path = request.url;
  const size_t first = front_end_;
  for (size_t tried = 0;; ++tried) {
    const size_t asked = (first + tried) % front_ends_.size();
    request.url = front_ends_[asked] + path;
    LoadReply reply = co_await ask(request, redirects);
    if (reply.answered()) co_return reply;
    if (front_end_ == asked) front_end_ = (asked + 1) % front_ends_.size();
    if (reply.may_have_arrived() || reply.redirected || tried + 1 == front_ends_.size()) co_return reply;
  }
}

Task<LoadReply> Client::begin(const LoadTransaction& transaction, transport::Duration timeout) {
  // Without this header a multi-table transaction lives for 20 seconds.
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(std::min(timeout, kLongestTransaction));
  Headers headers(1, fmt::format("timeout: {}", seconds.count()));
  if (const auto warehouse = config_.load_properties.find("warehouse"); warehouse != config_.load_properties.end()) {
    headers.push_back("warehouse: " + warehouse->second);
  }
  HttpRequest call = transaction_request("POST", "begin", transaction, transaction.table, headers);
  LoadReply reply = co_await ask_front_end(std::move(call));
  if (transaction.multi() && reply.ok()) leader_ = authority_of(reply.url);
  co_return reply;
}

Task<LoadReply> Client::locate(const LoadTransaction& transaction, const std::string& table, const Headers& headers) {
  return ask_front_end(transaction_request("PUT", "load", transaction, table, headers), Redirects::kStopAtBackEnd);
}

Task<LoadReply> Client::load(const LoadTransaction& transaction, const std::string& table, const Headers& headers,
                             std::string_view server, Body body) {
  HttpRequest call = transaction_request("PUT", "load", transaction, table, headers);
  call.url = origin_of(server) + call.url;
  call.body = body;
  LoadReply reply = co_await ask(std::move(call));
  reply.redirected = true;
  co_return reply;
}

Task<LoadReply> Client::conclude(const LoadTransaction& transaction, const char* verb) {
  return ask_front_end(transaction_request("POST", verb, transaction, transaction.table, {}));
}

Task<LoadReply> Client::state(const LoadTransaction& transaction) {
  const auto path = fmt::format("/api/{}/get_load_state?label={}", percent_encoded(transaction.database),
                                percent_encoded(transaction.label));
  return ask_front_end(request("GET", path));
}

Task<LoadReply> Client::cancel(const LoadTransaction& transaction) {
  // The server ignores the table in this path.
  const auto path = fmt::format("/api/{}/any/_cancel?label={}", percent_encoded(transaction.database),
                                percent_encoded(transaction.label));
  return ask_front_end(request("POST", path));
}

Task<LoadReply> Client::stream_load(const LoadTransaction& transaction, const Headers& headers, Body body) {
  HttpRequest call = request("PUT", stream_load_path(transaction.database, transaction.table));
  call.headers = headers;
  call.headers.push_back("label: " + transaction.label);
  call.body = body;
  call.expect_continue = true;
  return ask_front_end(std::move(call));
}

Task<LoadReply> Client::health(std::string front_end) {
  HttpRequest call = request("GET", std::move(front_end) + "/api/health");
  call.timeout = kSideRequestTimeout;
  return ask(std::move(call));
}

Task<std::string> Client::error_log(std::string url) {
  HttpRequest call = request("GET", follow(front_ends_[front_end_], url, config_.host_rewrites));
  call.timeout = kSideRequestTimeout;
  if (nodes_.contains(authority_of(call.url))) call.login = credentials_.current();
  const HttpReply reply = co_await transport::exchange<HttpReply>(io_, call);
  if (reply.status == 200) co_return "the server's error log says: " + printable(trim(reply.body), 2000);
  co_return fmt::format(
      "the server's error log at {} is out of reach ({})", printable(url),
      reply.reach == Reach::kAnswered ? fmt::format("HTTP {}", reply.status) : printable(reply.error));
}

Task<transport::SqlReply> Client::query(std::vector<std::string> statements, transport::Duration timeout,
                                        transport::SqlRoute route) {
  transport::SqlRequest call{.statements = std::move(statements), .timeout = timeout, .route = std::move(route)};
  for (bool renewed = false;; renewed = true) {
    call.login = credentials_.current();
    transport::SqlReply reply = co_await transport::exchange<transport::SqlReply>(io_, call);
    if (reply.ok()) credentials_.have_worked = true;
    // TLS settings that have worked once are right, whatever has failed now.
    if (reply.reach == Reach::kTlsRefused && (credentials_.have_worked || was_cut_off(reply)))
      reply.reach = Reach::kNotSent;
    if (reply.reach == Reach::kTlsRefused) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("jdbc-url asks for TLS, which failed: {}; the FE must offer TLS, with a certificate "
                              "for that host name from the CA in sink.tls.ca-file",
                              printable(reply.error, 1000)));
    }
    if (reply.code != kAccessDenied) co_return reply;
    if (renewed || !credentials_.renew(call.login)) {
      throw login_refused(printable(join(sql_options(config_).hosts, " or ")), config_.username);
    }
  }
}

}  // namespace starsink::starrocks
