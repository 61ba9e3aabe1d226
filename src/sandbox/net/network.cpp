#include "sandbox/net/network.h"

// Boost 1.74 uses std::exchange without including this.
#include <utility>

#include <fmt/format.h>
#include <sys/socket.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <thread>

#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using RunEvent = std::function<void(const std::function<void()>&)>;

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
};

}  // namespace

class Network::Loop {
 public:
  Loop(const std::string& certificate_file, const std::string& key_file, EventRunner runner)
      : runner_(std::move(runner)) {
    if (certificate_file.empty() && key_file.empty()) return;
    try {
      tls_.emplace(asio::ssl::context::tls_server);
      tls_->use_certificate_chain_file(certificate_file);
      tls_->use_private_key_file(key_file, asio::ssl::context::pem);
    } catch (const boost::system::system_error& error) {
      throw Error(fmt::format("the sandbox cannot use the certificate '{}' with the key '{}': {}", certificate_file,
                              key_file, error.what()));
    }
  }

  std::uint16_t listen(std::uint16_t port, ProtocolFactory factory) try {
    Listener listener{tcp::acceptor(io), std::move(factory)};
    listener.bind(port);
    port = listener.acceptor.local_endpoint().port();
    listener.acceptor.listen();
    accept(listeners.emplace(port, std::move(listener)).first->second);
    return port;
  } catch (const boost::system::system_error& error) {
    throw Error(fmt::format("the sandbox cannot listen on 127.0.0.1:{}: {}; choose another port", port,
                            error.code().message()));
  }

  void accept(Listener& listener) {
    listener.acceptor.async_accept([this, &listener](const ErrorCode& failure, tcp::socket accepted) {
      if (failure == asio::error::operation_aborted || listener.suspended) return;
      accept(listener);
      if (failure) return;
      fcntl(accepted.native_handle(), F_SETFD, FD_CLOEXEC);
      const auto socket = std::make_shared<Socket>(std::move(accepted), tls_ ? &*tls_ : nullptr,
                                                   [this](const auto& event) { run(event); });
      std::erase_if(listener.sockets, [](const auto& known) { return known.expired(); });
      listener.sockets.push_back(socket);
      run([&] { socket->open(listener.factory); });
    });
  }

  void run(const std::function<void()>& event) {
    const auto wait = runner_(event);
    if (!wait) return;
    const auto due = std::chrono::steady_clock::now() + *wait;
    if (timer_is_set_ && timer_.expiry() <= due) return;
    timer_is_set_ = true;
    timer_.expires_at(due);
    timer_.async_wait([this](const ErrorCode& cancelled) {
      if (cancelled) return;
      timer_is_set_ = false;
      run([] {});
    });
  }

  asio::io_context io{1};
  std::map<std::uint16_t, Listener> listeners;
  std::thread thread;

 private:
  EventRunner runner_;
  std::optional<asio::ssl::context> tls_;
  asio::steady_timer timer_{io};
  bool timer_is_set_ = false;
};

Network::Network(const std::string& certificate_file, const std::string& key_file, EventRunner runner)
    : loop_(std::make_unique<Loop>(certificate_file, key_file, std::move(runner))) {}

std::uint16_t Network::listen(std::uint16_t port, ProtocolFactory factory) {
  return loop_->listen(port, std::move(factory));
}

void Network::start() {
  loop_->thread = std::thread([this] {
    const auto keep_running = asio::make_work_guard(loop_->io);
    loop_->io.run();
  });
}

Network::~Network() {
  loop_->io.stop();
  if (loop_->thread.joinable()) loop_->thread.join();
}

void Network::post(std::function<void()> event) {
  asio::post(loop_->io, [this, event = std::move(event)] { loop_->run(event); });
}

bool Network::on_own_thread() const { return loop_->io.get_executor().running_in_this_thread(); }

void Network::suspend(std::uint16_t port) {
  Listener& listener = loop_->listeners.at(port);
  if (std::exchange(listener.suspended, true)) return;
  // A child process may have inherited the descriptor. Without the shutdown, its copy would keep listening.
  ::shutdown(listener.acceptor.native_handle(), SHUT_RDWR);
  listener.acceptor.close();
  listener.bind(port);
  for (const auto& known : listener.sockets) {
    if (const auto socket = known.lock()) socket->drop();
  }
}

void Network::resume_all() {
  for (auto& [port, listener] : loop_->listeners) {
    if (!std::exchange(listener.suspended, false)) continue;
    listener.acceptor.listen();
    loop_->accept(listener);
  }
}

}  // namespace starsink::sandbox
