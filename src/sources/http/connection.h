#pragma once

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "sources/http/server.h"
#include "sources/http/wire.h"

// A part of server.cpp. It is a header so that Asio is compiled once.

namespace starsink::sources::http {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

class Connection;

/// The way from other threads to the network thread. It may outlive the server.
class Mailbox {
 public:
  explicit Mailbox(asio::io_context& io) : io_(&io) {}

  void post(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    if (io_ != nullptr) asio::post(*io_, std::move(work));
  }

  void close() {
    const std::lock_guard lock(mutex_);
    io_ = nullptr;
  }

 private:
  std::mutex mutex_;
  asio::io_context* io_;
};

/// What a server's connections share. It belongs to the network thread.
struct Commons {
  config::HttpSettings settings;
  Handlers handlers;
  std::optional<asio::ssl::context> tls;
  std::shared_ptr<Mailbox> mailbox;
  std::set<std::shared_ptr<Connection>> connections;
  size_t body_room = 0;  ///< Bytes left for the bodies being received.
  bool closing = false;
};

/// One client. It reads a request, waits for the reply and sends it, and only then reads the next.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(Commons& commons, Tcp::socket socket)
      : commons_(commons), socket_(std::move(socket)), timer_(socket_.get_executor()) {}

  void start() {
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    if (!commons_.tls) return await_request();
    enter(Phase::kIdle, commons_.settings.request_timeout);
    tls_.emplace(socket_, *commons_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](const ErrorCode& error) {
      error || self->phase_ == Phase::kClosed ? self->close() : self->await_request();
    });
  }

  void close() {
    if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
    forget_request();
    ErrorCode ignored;
    socket_.close(ignored);
    timer_.cancel();
    commons_.connections.erase(shared_from_this());
  }

  [[nodiscard]] bool replying() const { return phase_ == Phase::kReplying; }

  /// Closes the connection that has kept the server waiting longest, if that is over a second. With `for_bodies`, only
  /// those count that hold room for a body.
  static bool evict_slowest(Commons& commons, const Connection* for_bodies = nullptr) {
    std::shared_ptr<Connection> slowest;
    auto earliest = Clock::now() - std::chrono::seconds{1};
    for (const auto& other : commons.connections) {
      if (other->phase_ == Phase::kWaiting || other->last_progress_ >= earliest) continue;
      if (for_bodies != nullptr && (other->room_held_ == 0 || other.get() == for_bodies)) continue;
      slowest = other;
      earliest = other->last_progress_;
    }
    if (slowest) slowest->close();
    return slowest != nullptr;
  }

 private:
  enum class Phase { kIdle, kReceiving, kWaiting, kReplying, kLingering, kClosed };
  using Step = void (Connection::*)();

  /// This much of a body takes no shared room, so large uploads never crowd out small ones.
  static constexpr size_t kFreeBodyBytes = 64 << 10;
  /// Fewer bytes than this are no progress, so a trickle counts as silence.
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
    reader_.emplace(commons_.settings.max_body_size);
    enter(Phase::kIdle, commons_.settings.idle_timeout);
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

  void write(std::string bytes, Step next) {
    output_ = std::move(bytes);
    auto done = [self = shared_from_this(), next](const ErrorCode& error, size_t /*count*/) {
      error || self->phase_ == Phase::kClosed ? self->close() : (self.get()->*next)();
    };
    const auto buffer = asio::buffer(output_);
    tls_ ? asio::async_write(*tls_, buffer, std::move(done)) : asio::async_write(socket_, buffer, std::move(done));
  }

  /// Feeds the reader up to the end of the head, of the request or of the input.
  void feed() {
    const bool had_head = reader_->has_head();
    size_t used = 0;
    while (used < filled_ && !reader_->done() && reader_->has_head() == had_head) {
      const size_t count = reader_->put({input_.data() + used, filled_ - used});
      if (count == 0) break;
      used += count;
    }
    filled_ -= used;
    std::memmove(input_.data(), input_.data() + used, filled_);
  }

  void parse() {
    if (phase_ == Phase::kIdle && filled_ > 0) enter(Phase::kReceiving, commons_.settings.request_timeout);
    const bool had_head = reader_->has_head();
    feed();
    if (reader_->failure()) return reply(*reader_->failure());
    if (reader_->has_head() != had_head) return screen();
    if (!hold_room()) return reply(refusal(429, "too many large bodies are arriving at once; send it again later"));
    reader_->done() ? hand_over() : read();
  }

  void screen() {
    if (const auto answer = commons_.handlers.screen(reader_->request())) return reply(*answer);
    if (reader_->expects_continue() && !reader_->done()) return write(std::string(kContinue), &Connection::parse);
    parse();
  }

  /// Room is taken as bytes arrive, not as they are announced.
  bool hold_room() {
    const size_t needed = std::max(reader_->request().body.size(), kFreeBodyBytes) - kFreeBodyBytes - room_held_;
    while (needed > commons_.body_room) {
      if (!evict_slowest(commons_, this)) return false;
    }
    commons_.body_room -= needed;
    room_held_ += needed;
    return true;
  }

  void forget_request() {
    commons_.body_room += std::exchange(room_held_, 0);
    if (reader_) std::string().swap(reader_->request().body);
  }

  void hand_over() {
    phase_ = Phase::kWaiting;
    Request& read = reader_->request();
    Request request{read.method, read.path, std::move(read.headers), std::move(read.body)};
    forget_request();
    commons_.handlers.take(std::move(request), [mailbox = commons_.mailbox, weak = weak_from_this()](Reply answer) {
      mailbox->post([weak, answer = std::move(answer)] {
        if (const auto self = weak.lock(); self && self->phase_ == Phase::kWaiting) self->reply(answer);
      });
    });
  }

  void reply(const Reply& answer) {
    const Request& request = reader_->request();
    if (commons_.handlers.on_reply) commons_.handlers.on_reply(request.path, answer.status);
    forget_request();
    enter(Phase::kReplying, commons_.settings.request_timeout);
    write(reply_bytes(answer, request.method, reader_->keep_alive() && !commons_.closing), &Connection::after_reply);
  }

  void after_reply() {
    if (commons_.closing) return close();
    if (reader_->keep_alive()) return await_request();
    // Closing with bytes unread would reset the connection, and a client that is still sending would lose the reply.
    enter(Phase::kLingering, commons_.settings.request_timeout);
    filled_ = 0;
    if (tls_ && reader_->done()) {
      return tls_->async_shutdown([self = shared_from_this()](const ErrorCode& /*error*/) { self->close(); });
    }
    ErrorCode ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    read();
  }

  Commons& commons_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  asio::steady_timer timer_;
  Phase phase_ = Phase::kIdle;
  Clock::time_point last_progress_;
  size_t uncounted_ = 0;
  bool reading_ = false;

  std::array<char, 2 * RequestReader::kMaxHeadBytes> input_;
  size_t filled_ = 0;
  std::optional<RequestReader> reader_;
  size_t room_held_ = 0;
  std::string output_;
};

}  // namespace starsink::sources::http
