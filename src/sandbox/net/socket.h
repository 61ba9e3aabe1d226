#pragma once

// Boost 1.74 uses std::exchange without including this.
#include <utility>

#include <fcntl.h>
#include <sys/socket.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <deque>

#include "sandbox/net/protocols.h"

namespace starsink::sandbox {

namespace asio = boost::asio;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
/// Runs the handler of a socket's event.
using RunEvent = std::function<void(const std::function<void()>&)>;

/// A TCP connection, with or without TLS. Its pending reads and writes keep it alive.
class Socket : public Connection, public std::enable_shared_from_this<Socket> {
 public:
  Socket(tcp::socket socket, asio::ssl::context* tls_context, RunEvent run)
      : socket_(std::move(socket)), tls_context_(tls_context), run_(std::move(run)) {}

  void open(const ProtocolFactory& factory) {
    ErrorCode ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    protocol_ = factory(*this);
    deliver();
  }

  void send(std::string bytes) override {
    if (!socket_.is_open() || finishing_) return;
    output_.push_back(std::move(bytes));
    if (output_.size() == 1) write();
  }

  // Only the sending side is shut down. Closing a socket with unread input would reset it, and lose the reply.
  void finish() override {
    finishing_ = true;
    ErrorCode ignored;
    if (output_.empty()) socket_.shutdown(tcp::socket::shutdown_send, ignored);
  }

  void drop() override {
    ErrorCode ignored;
    socket_.close(ignored);
  }

  void start_tls(std::string received) override {
    tls_.emplace(socket_, *tls_context_);
    handshake_ = std::move(received);
    reading_ = true;
    tls_->async_handshake(asio::ssl::stream_base::server, asio::buffer(handshake_), io_handler(&Socket::on_handshake));
  }

  void wake() override {
    asio::post(socket_.get_executor(), [done = io_handler(&Socket::on_wake)] { done({}, 0); });
  }

 private:
  using IoHandler = std::function<void(const ErrorCode&, std::size_t)>;

  IoHandler io_handler(void (Socket::*step)(std::size_t)) {
    return [self = shared_from_this(), step](const ErrorCode& failure, std::size_t bytes) {
      self->run_([&] { failure || !self->socket_.is_open() ? self->on_closed() : ((*self).*step)(bytes); });
    };
  }

  void on_closed() {
    drop();
    if (const auto protocol = std::exchange(protocol_, nullptr)) protocol->closed();
  }

  void on_handshake(std::size_t) { on_read(0); }
  void on_wake(std::size_t) { deliver(); }

  void on_read(std::size_t bytes) {
    reading_ = false;
    if (!finishing_) input_.append(chunk_, bytes);
    deliver();
  }

  void deliver() {
    try {
      if (!finishing_) protocol_->receive(input_);
    } catch (...) {
      drop();
      throw;
    }
    if (input_.size() > kMaxInputBytes) drop();
    if (std::exchange(reading_, true)) return;
    const auto done = io_handler(&Socket::on_read);
    tls_ ? tls_->async_read_some(asio::buffer(chunk_), done) : socket_.async_read_some(asio::buffer(chunk_), done);
  }

  void write() {
    const auto bytes = asio::buffer(std::as_const(output_.front())) + written_;
    const auto done = io_handler(&Socket::on_written);
    tls_ ? tls_->async_write_some(bytes, done) : socket_.async_write_some(bytes, done);
  }

  void on_written(std::size_t bytes) {
    written_ += bytes;
    if (written_ == output_.front().size()) {
      written_ = 0;
      output_.pop_front();
    }
    if (!output_.empty()) return write();
    if (finishing_) finish();
  }

  static constexpr std::size_t kMaxInputBytes = 64 << 20;

  tcp::socket socket_;
  asio::ssl::context* tls_context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  RunEvent run_;
  std::shared_ptr<Protocol> protocol_;
  std::string handshake_;
  std::string input_;
  std::deque<std::string> output_;
  std::size_t written_ = 0;
  bool reading_ = false;
  bool finishing_ = false;
  char chunk_[64 << 10];
};

/// A port of 127.0.0.1, and the connections that it has accepted.
struct Listener {
  tcp::acceptor acceptor;
  ProtocolFactory factory;
  std::vector<std::weak_ptr<Socket>> sockets;
  bool suspended = false;

  /// Reserves the port without listening on it.
  void bind(std::uint16_t port) {
    acceptor.open(tcp::v4());
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    acceptor.set_option(tcp::acceptor::reuse_address(true));
    acceptor.bind({asio::ip::address_v4::loopback(), port});
  }

  /// Closes the connections and refuses new ones. The port stays reserved.
  void suspend() {
    if (std::exchange(suspended, true)) return;
    const std::uint16_t port = acceptor.local_endpoint().port();
    // A child process may have inherited the descriptor. Without the shutdown, its copy would keep listening.
    ::shutdown(acceptor.native_handle(), SHUT_RDWR);
    acceptor.close();
    bind(port);
    for (const auto& known : sockets) {
      if (const auto socket = known.lock()) socket->drop();
    }
  }
};

}  // namespace starsink::sandbox
