#include "sandbox/net/protocols.h"

#include <sstream>
#include <utility>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

namespace beast_http = boost::beast::http;

constexpr std::uint32_t kFrontendHeadBytes = 32 << 10;
constexpr std::uint32_t kBackendHeadBytes = 64 << 10;
constexpr std::uint64_t kMaxBodyBytes = std::uint64_t{4} << 30;

std::string serialized(const HttpResponse& response) {
  using Header = beast_http::field;
  beast_http::response<beast_http::string_body> message;
  message.result(response.status);
  if (message.result() != beast_http::status::continue_) {
    message.body() = response.body;
    message.prepare_payload();
    message.set(Header::content_type, response.body.starts_with('{') ? "application/json" : "text/plain");
  }
  if (!response.location.empty()) message.set(Header::location, response.location);
  if (response.status == 401) message.set(Header::www_authenticate, "Basic realm=\"\"");
  message.keep_alive(!response.close);
  std::ostringstream text;
  text << message;
  return std::move(text).str();
}

/// Serves HTTP on one connection. It feeds Beast's parser step by step, because a node may answer after the headers
/// alone: an FE redirects a PUT without waiting for its body, and a BE may refuse one before it sends 100 Continue.
class HttpProtocol : public Protocol, public std::enable_shared_from_this<HttpProtocol> {
 public:
  HttpProtocol(Connection& connection, Cluster& cluster, Node node)
      : connection_(connection), cluster_(cluster), node_(node) {}

  void receive(std::string& input) override {
    if (std::exchange(needs_tls_, false)) return connection_.start_tls("");
    while (!input.empty() && !closing_ && (parser_ || !reply_owed_) && parse(input)) {
    }
  }

  void closed() override {
    if (!parser_ || !parser_->is_header_done() || !wants_body_) return;
    request_.body = std::move(parser_->get().body());
    cluster_.cut_off(node_, std::move(request_));
  }

 private:
  /// Parses the next part of `input`. Returns false if it needs more input or the request is malformed.
  bool parse(std::string& input) {
    if (!parser_) {
      parser_.emplace();
      parser_->header_limit(node_.is_backend ? kBackendHeadBytes : kFrontendHeadBytes);
      parser_->body_limit(kMaxBodyBytes);
    }
    const bool had_head = parser_->is_header_done();
    boost::system::error_code failure;
    input.erase(0, parser_->put(boost::asio::const_buffer(input.data(), input.size()), failure));
    if (failure == beast_http::error::need_more) return false;
    if (failure) {
      reply(HttpResponse{.status = 400, .body = failure.message(), .close = true});
      return false;
    }
    if (!had_head) on_head();
    if (!parser_->is_done()) return true;
    request_.body = std::move(parser_->get().body());
    parser_.reset();
    if (wants_body_) dispatch();
    request_ = {};
    return true;
  }

  void on_head() {
    const auto& head = parser_->get();
    request_ = {std::string(head.method_string()), std::string(head.target())};
    for (const auto& field : head)
      request_.headers[to_lower(std::string(field.name_string()))] = std::string(field.value());
    keep_alive_ = head.keep_alive();
    wants_body_ = node_.is_backend || request_.method != "PUT";
    if (!wants_body_) return dispatch();
    if (!node_.is_backend || parser_->is_done()) return;
    const bool expects = request_.headers.contains("expect");
    auto refusal = cluster_.accept_head(node_, request_);
    if (refusal) {
      wants_body_ = false;
      refusal->close = expects;
      reply(std::move(refusal));
    } else if (expects) {
      connection_.send(serialized({.status = 100}));
    }
  }

  void dispatch() {
    reply_owed_ = true;
    cluster_.handle(node_, std::move(request_), [weak = weak_from_this()](std::optional<HttpResponse> response) {
      if (const auto self = weak.lock()) self->reply(std::move(response));
    });
  }

  void reply(std::optional<HttpResponse> response) {
    reply_owed_ = false;
    closing_ = !response || response->close || !keep_alive_;
    if (!response) return connection_.drop();
    response->close = closing_;
    connection_.send(serialized(*response));
    closing_ ? connection_.finish() : connection_.wake();
  }

  Connection& connection_;
  Cluster& cluster_;
  Node node_;
  std::optional<beast_http::request_parser<beast_http::string_body>> parser_;
  HttpRequest request_;
  bool needs_tls_ =
      !cluster_.options().tls_certificate_file.empty() && (!node_.is_backend || cluster_.options().tls_on_back_ends);
  bool wants_body_ = false;
  bool keep_alive_ = true;
  bool reply_owed_ = false;
  bool closing_ = false;
};

}  // namespace

std::shared_ptr<Protocol> make_http_protocol(Connection& connection, Cluster& cluster, Node node) {
  return std::make_shared<HttpProtocol>(connection, cluster, node);
}

}  // namespace starsink::sandbox
