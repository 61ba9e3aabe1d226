#include "sources/http/connection.h"

#include <algorithm>
#include <array>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <chrono>
#include <cstring>
#include <optional>
#include <sstream>
#include <utility>

#include "sources/http/request_parser.h"

namespace starsink::sources::http {
namespace {

template <typename Message>
std::string serialized(const Message& message) {
  std::ostringstream bytes;
  bytes << message;
  return std::move(bytes).str();
}

std::string serialize_continue() {
  return serialized(beast::http::response<beast::http::string_body>(beast::http::status::continue_, 11));
}

/// `method` is that of the request, because a reply to HEAD has no body.
std::string serialize_reply(const Reply& reply, std::string_view method, bool keep_alive) {
  beast::http::response<beast::http::string_body> response;
  response.result(reply.status);
  response.body() = reply.body.ends_with('\n') ? reply.body : reply.body + '\n';
  response.set(beast::http::field::content_type, reply.content_type);
  response.prepare_payload();
  // An HTTP/1.0 client needs the explicit keep-alive, which response.keep_alive() would leave out.
  response.set(beast::http::field::connection, keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : reply.headers) response.set(name, value);
  return method == "HEAD" ? serialized(response.base()) : serialized(response);
}

}  // namespace

/// One client's connection. It reads a request, waits for the reply and sends it, and only then reads the next request.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(Connections& connections, Tcp::socket socket)
      : connections_(connections), socket_(std::move(socket)), timer_(socket_.get_executor()) {}

  void start() {
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    client_ = serialized(socket_.remote_endpoint(ignored));
    if (!certificate_) return await_request();
    enter(Phase::kIdle, connections_.settings.request_timeout);
    tls_.emplace(socket_, certificate_->tls);
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](const ErrorCode& error) {
      error || self->phase_ == Phase::kClosed ? self->close() : self->await_request();
    });
  }

  void close() {
    if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
    release_body();
    ErrorCode ignored;
    socket_.close(ignored);
    timer_.cancel();
    connections_.open.erase(shared_from_this());
  }

 private:
  friend struct Connections;

  enum class Phase { kIdle, kReceiving, kWaiting, kReplying, kLingering, kClosed };
  using Continuation = void (Connection::*)();

  /// The first bytes of each body do not count against the body budget, so large uploads cannot block small ones.
  static constexpr size_t kFreeBodyBytes = 64 << 10;
  /// A client must send this many bytes to count as making progress, so that a trickle cannot hold a connection.
  static constexpr size_t kProgressBytes = 4 << 10;

  void enter(Phase phase, Config::Duration limit) {
    phase_ = phase;
    last_progress_ = Clock::now();
    timer_.expires_after(limit);
    timer_.async_wait([self = shared_from_this()](const ErrorCode& error) {
      if (!error && self->phase_ != Phase::kWaiting && self->timer_.expiry() <= Clock::now()) self->time_out();
    });
  }

  void time_out() {
    if (phase_ != Phase::kReceiving || !reading_) return close();
    reply(refusal(408, "the request did not arrive within source.request-timeout; send it again"));
  }

  void await_request() {
    parser_.emplace(connections_.settings.max_body_size);
    enter(Phase::kIdle, connections_.settings.idle_timeout);
    parse();
  }

  void read() {
    if (std::exchange(reading_, true)) return;
    const auto room = asio::buffer(input_.data() + filled_, input_.size() - filled_);
    auto done = [self = shared_from_this()](const ErrorCode& error, size_t count) { self->on_read(error, count); };
    tls_ ? tls_->async_read_some(room, std::move(done)) : socket_.async_read_some(room, std::move(done));
  }

  void on_read(const ErrorCode& error, size_t count) {
    reading_ = false;
    if (phase_ == Phase::kClosed || phase_ == Phase::kReplying) return;
    if (error) return close();
    if ((uncounted_ += count) >= kProgressBytes) {
      uncounted_ = 0;
      last_progress_ = Clock::now();
    }
    if (phase_ == Phase::kLingering) return read();
    filled_ += count;
    parse();
  }

  void write(std::string bytes, Continuation next) {
    output_ = std::move(bytes);
    auto done = [self = shared_from_this(), next](const ErrorCode& error, size_t /*count*/) {
      error || self->phase_ == Phase::kClosed ? self->close() : (self.get()->*next)();
    };
    const auto buffer = asio::buffer(output_);
    tls_ ? asio::async_write(*tls_, buffer, std::move(done)) : asio::async_write(socket_, buffer, std::move(done));
  }

  /// Passes buffered input to the parser, until the header, the request or the input ends.
  void feed() {
    const bool had_head = parser_->has_head;
    size_t used = 0;
    while (used < filled_ && !parser_->complete() && parser_->has_head == had_head) {
      const size_t count = parser_->consume({input_.data() + used, filled_ - used});
      if (count == 0) break;
      used += count;
    }
    filled_ -= used;
    std::memmove(input_.data(), input_.data() + used, filled_);
  }

  void parse() {
    if (phase_ == Phase::kIdle && filled_ > 0) enter(Phase::kReceiving, connections_.settings.request_timeout);
    const bool had_head = parser_->has_head;
    feed();
    if (parser_->failure) return reply(*parser_->failure);
    if (parser_->has_head != had_head) return screen();
    if (!reserve_body_budget()) {
      return reply(refusal(429, "too many large bodies are arriving or waiting at once; send it again later"));
    }
    parser_->complete() ? dispatch() : read();
  }

  void screen() {
    if (const auto answer = connections_.handlers.screen(parser_->request)) return reply(*answer);
    if (parser_->expects_continue() && !parser_->complete()) return write(serialize_continue(), &Connection::parse);
    parse();
  }

  /// Charges the budget for the bytes that have arrived, not for those that Content-Length announces.
  bool reserve_body_budget() {
    const size_t needed = std::max(parser_->request.body.size(), kFreeBodyBytes) - kFreeBodyBytes - budget_held_;
    while (*connections_.body_bytes + needed > connections_.body_budget) {
      if (!connections_.evict_slowest(this)) return false;
    }
    *connections_.body_bytes += needed;
    budget_held_ += needed;
    return true;
  }

  void release_body() {
    *connections_.body_bytes -= std::exchange(budget_held_, 0);
    if (parser_) std::string().swap(parser_->request.body);
  }

  void dispatch() {
    phase_ = Phase::kWaiting;
    Request& read = parser_->request;
    Request request{read.method, read.path, std::move(read.headers), std::move(read.body)};
    if (const size_t held = std::exchange(budget_held_, 0); held > 0)
      request.charge = BodyCharge(nullptr, [total = connections_.body_bytes, held](void*) { *total -= held; });
    release_body();
    connections_.handlers.take(std::move(request), [io = connections_.io, weak = weak_from_this()](Reply answer) {
      asio::post(*io, [weak, answer = std::move(answer)] {
        if (const auto self = weak.lock(); self && self->phase_ == Phase::kWaiting) self->reply(answer);
      });
    });
  }

  void reply(const Reply& answer) {
    const Request& request = parser_->request;
    if (connections_.handlers.on_reply) connections_.handlers.on_reply(client_, request.path, answer);
    release_body();
    enter(Phase::kReplying, connections_.settings.request_timeout);
    write(serialize_reply(answer, request.method, parser_->allows_next_request() && !connections_.closing),
          &Connection::after_reply);
  }

  void after_reply() {
    if (connections_.closing) return close();
    if (parser_->allows_next_request()) return await_request();
    // Closing with bytes unread would reset the connection, and a client that is still sending would lose the reply.
    enter(Phase::kLingering, connections_.settings.request_timeout);
    filled_ = 0;
    if (tls_ && parser_->complete()) {
      return tls_->async_shutdown([self = shared_from_this()](const ErrorCode& /*error*/) { self->close(); });
    }
    ErrorCode ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    read();
  }

  Connections& connections_;
  Tcp::socket socket_;
  std::string client_;
  const std::shared_ptr<Certificate> certificate_ = connections_.certificate;  ///< Must outlive `tls_`.
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  asio::steady_timer timer_;
  Phase phase_ = Phase::kIdle;
  Clock::time_point last_progress_;
  size_t uncounted_ = 0;
  bool reading_ = false;

  std::array<char, 2 * RequestParser::kMaxHeadBytes> input_;
  size_t filled_ = 0;
  std::optional<RequestParser> parser_;
  size_t budget_held_ = 0;
  std::string output_;
};

void Connections::add(Tcp::socket socket) {
  const auto connection = std::make_shared<Connection>(*this, std::move(socket));
  open.insert(connection);
  connection->start();
}

bool Connections::evict_slowest(const Connection* for_bodies) {
  std::shared_ptr<Connection> slowest;
  auto earliest = Connection::Clock::now() - std::chrono::seconds{1};
  for (const auto& other : open) {
    if (other->phase_ == Connection::Phase::kWaiting || other->last_progress_ >= earliest) continue;
    if (for_bodies != nullptr && (other->budget_held_ == 0 || other.get() == for_bodies)) continue;
    slowest = other;
    earliest = other->last_progress_;
  }
  if (slowest) slowest->close();
  return slowest != nullptr;
}

void Connections::close_all(bool spare_replying) {
  // The loop needs a copy, because a connection removes itself from the set when it closes.
  for (const auto& connection : std::set(open)) {
    if (!spare_replying || connection->phase_ != Connection::Phase::kReplying) connection->close();
  }
}

}  // namespace starsink::sources::http
