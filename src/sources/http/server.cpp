#include "sources/http/server.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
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
#include <thread>
#include <utility>
#include <vector>

#include "base/text.h"
#include "sources/http/codec.h"
#include "starsink/error.h"

namespace starsink::sources::http {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr std::chrono::milliseconds kAcceptPause{100};
constexpr std::chrono::seconds kLastRepliesLimit{2};
constexpr std::chrono::minutes kWarningInterval{1};
constexpr size_t kMinBodyBudget = 16 << 20;
constexpr rlim_t kDescriptorsForTheSink = 1024;

/// Prefers an IPv4 address, because every client that connects to "localhost" tries IPv4.
Tcp::endpoint resolve_endpoint(const config::Address& address, std::string_view option) {
  asio::io_context io;
  ErrorCode error;
  const auto found = Tcp::resolver(io).resolve(address.host, std::to_string(address.port),
                                               Tcp::resolver::passive | Tcp::resolver::numeric_service, error);
  if (error || found.empty()) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: cannot resolve '{}': {}; give an address of this machine", option,
                                                printable(address.host), error.message()));
  }
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint();
  }
  return found.begin()->endpoint();
}

std::optional<asio::ssl::context> load_tls(const config::HttpSettings& settings) {
  if (settings.tls_cert_file.empty() && settings.tls_key_file.empty()) return std::nullopt;
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX* native = tls.native_handle();
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  SSL_CTX_set_options(native, SSL_OP_NO_RENEGOTIATION);
  // Without this callback, OpenSSL would prompt on the terminal for an encrypted key's passphrase.
  SSL_CTX_set_default_passwd_cb(native, [](char*, int, int, void*) { return 0; });
  const auto demand = [](int result, const char* option, const std::string& path, const char* content) {
    ERR_clear_error();
    if (result == 1) return;
    throw Error(ErrorKind::kConfig,
                fmt::format("source.tls.{}: cannot use '{}'; it must be a readable PEM file with {}", option,
                            printable(path), content));
  };
  demand(SSL_CTX_use_certificate_chain_file(native, settings.tls_cert_file.c_str()), "cert-file",
         settings.tls_cert_file, "a certificate chain");
  const int loaded = SSL_CTX_use_PrivateKey_file(native, settings.tls_key_file.c_str(), SSL_FILETYPE_PEM);
  demand(loaded == 1 ? SSL_CTX_check_private_key(native) : 0, "key-file", settings.tls_key_file,
         "the certificate's key, and no passphrase");
  return tls;
}

/// Lowers the connection limit so that clients cannot use up the file descriptors that the sink needs.
size_t affordable_connections(size_t wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return wanted;
  return std::min(wanted, limit.rlim_cur - std::min(limit.rlim_cur / 2, kDescriptorsForTheSink));
}

class Connection;

/// Lets other threads post work to the network thread. It may outlive the server, and then drops the work.
class NetworkExecutor {
 public:
  explicit NetworkExecutor(asio::io_context& io) : io_(&io) {}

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

/// The state that a server's connections share. Only the network thread uses it.
struct ServerState {
  config::HttpSettings settings;
  Handlers handlers;
  std::optional<asio::ssl::context> tls;
  std::shared_ptr<NetworkExecutor> executor;
  std::set<std::shared_ptr<Connection>> connections;
  size_t body_budget = 0;  ///< How many more bytes the bodies that are being received may use, in total.
  bool closing = false;
};

/// One client's connection. It reads a request, waits for the reply and sends it, and only then reads the next request.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(ServerState& server, Tcp::socket socket)
      : server_(server), socket_(std::move(socket)), timer_(socket_.get_executor()) {}

  void start() {
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    if (!server_.tls) return await_request();
    enter(Phase::kIdle, server_.settings.request_timeout);
    tls_.emplace(socket_, *server_.tls);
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
    server_.connections.erase(shared_from_this());
  }

  [[nodiscard]] bool replying() const { return phase_ == Phase::kReplying; }

  /// Closes the connection whose client has made no progress for longest, if that is more than a second. If
  /// `for_bodies` is set, only other connections that hold part of the body budget are candidates. Returns whether it
  /// closed one.
  static bool evict_slowest(ServerState& server, const Connection* for_bodies = nullptr) {
    std::shared_ptr<Connection> slowest;
    auto earliest = Clock::now() - std::chrono::seconds{1};
    for (const auto& other : server.connections) {
      if (other->phase_ == Phase::kWaiting || other->last_progress_ >= earliest) continue;
      if (for_bodies != nullptr && (other->budget_held_ == 0 || other.get() == for_bodies)) continue;
      slowest = other;
      earliest = other->last_progress_;
    }
    if (slowest) slowest->close();
    return slowest != nullptr;
  }

 private:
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
    parser_.emplace(server_.settings.max_body_size);
    enter(Phase::kIdle, server_.settings.idle_timeout);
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
    const bool had_head = parser_->has_head();
    size_t used = 0;
    while (used < filled_ && !parser_->done() && parser_->has_head() == had_head) {
      const size_t count = parser_->put({input_.data() + used, filled_ - used});
      if (count == 0) break;
      used += count;
    }
    filled_ -= used;
    std::memmove(input_.data(), input_.data() + used, filled_);
  }

  void parse() {
    if (phase_ == Phase::kIdle && filled_ > 0) enter(Phase::kReceiving, server_.settings.request_timeout);
    const bool had_head = parser_->has_head();
    feed();
    if (parser_->failure()) return reply(*parser_->failure());
    if (parser_->has_head() != had_head) return screen();
    if (!reserve_body_budget())
      return reply(refusal(429, "too many large bodies are arriving at once; send it again later"));
    parser_->done() ? dispatch() : read();
  }

  void screen() {
    if (const auto answer = server_.handlers.screen(parser_->request())) return reply(*answer);
    if (parser_->expects_continue() && !parser_->done()) return write(serialize_continue(), &Connection::parse);
    parse();
  }

  /// Charges the budget for the bytes that have arrived, not for those that Content-Length announces.
  bool reserve_body_budget() {
    const size_t needed = std::max(parser_->request().body.size(), kFreeBodyBytes) - kFreeBodyBytes - budget_held_;
    while (needed > server_.body_budget) {
      if (!evict_slowest(server_, this)) return false;
    }
    server_.body_budget -= needed;
    budget_held_ += needed;
    return true;
  }

  void release_body() {
    server_.body_budget += std::exchange(budget_held_, 0);
    if (parser_) std::string().swap(parser_->request().body);
  }

  void dispatch() {
    phase_ = Phase::kWaiting;
    Request& read = parser_->request();
    Request request{read.method, read.path, std::move(read.headers), std::move(read.body)};
    release_body();
    server_.handlers.take(std::move(request), [executor = server_.executor, weak = weak_from_this()](Reply answer) {
      executor->post([weak, answer = std::move(answer)] {
        if (const auto self = weak.lock(); self && self->phase_ == Phase::kWaiting) self->reply(answer);
      });
    });
  }

  void reply(const Reply& answer) {
    const Request& request = parser_->request();
    if (server_.handlers.on_reply) server_.handlers.on_reply(request.path, answer.status);
    release_body();
    enter(Phase::kReplying, server_.settings.request_timeout);
    write(serialize_reply(answer, request.method, parser_->keep_alive() && !server_.closing), &Connection::after_reply);
  }

  void after_reply() {
    if (server_.closing) return close();
    if (parser_->keep_alive()) return await_request();
    // Closing with bytes unread would reset the connection, and a client that is still sending would lose the reply.
    enter(Phase::kLingering, server_.settings.request_timeout);
    filled_ = 0;
    if (tls_ && parser_->done()) {
      return tls_->async_shutdown([self = shared_from_this()](const ErrorCode& /*error*/) { self->close(); });
    }
    ErrorCode ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    read();
  }

  ServerState& server_;
  Tcp::socket socket_;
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

}  // namespace

class Server::Listener {
 public:
  Listener(const config::HttpSettings& settings, std::string_view option, Handlers handlers)
      : server_{.settings = settings,
                .handlers = std::move(handlers),
                .tls = load_tls(settings),
                .executor = std::make_shared<NetworkExecutor>(io_),
                .body_budget = std::max(2 * settings.max_body_size, kMinBodyBudget)},
        max_connections_(affordable_connections(settings.max_connections)) {
    listen(resolve_endpoint(settings.listen, option), option);
    await_client();
    thread_ = std::thread([this] { serve(); });
  }

  ~Listener() {
    server_.executor->post([this] { stop_serving(); });
    server_.executor->close();
    thread_.join();
  }

  std::string url;

 private:
  void listen(const Tcp::endpoint& endpoint, std::string_view option) {
    const std::string ip = endpoint.address().to_string();
    const std::string host = endpoint.address().is_v6() ? '[' + ip + ']' : ip;
    try {
      acceptor_ = Tcp::acceptor(io_, endpoint, /*reuse_addr=*/true);
      acceptor_.non_blocking(true);
      url = fmt::format("{}://{}:{}", server_.tls ? "https" : "http", host, acceptor_.local_endpoint().port());
    } catch (const boost::system::system_error& error) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("{}: cannot listen on {}:{}: {}; choose another address, or stop what holds it", option,
                              host, endpoint.port(), error.code().message()));
    }
  }

  void serve() {
    while (!server_.closing) run_guarded([this] { io_.run(); });
    io_.restart();
    run_guarded([this] { io_.run_for(kLastRepliesLimit); });
    while (!server_.connections.empty()) std::shared_ptr(*server_.connections.begin())->close();
    io_.restart();
    io_.poll();
  }

  /// Logs an exception from a handler. That handler's connection closes when its timer expires.
  void run_guarded(const std::function<void()>& run) const {
    try {
      run();
    } catch (const boost::system::system_error& error) {
      server_.handlers.log(LogLevel::kError, fmt::format("{}: a request failed: {}", url, error.what()));
    }
  }

  void stop_serving() {
    server_.closing = true;
    ErrorCode ignored;
    acceptor_.close(ignored);
    pause_.cancel();
    for (const auto& connection : std::vector(server_.connections.begin(), server_.connections.end())) {
      if (!connection->replying()) connection->close();
    }
    io_.stop();
  }

  void await_client() {
    acceptor_.async_wait(Tcp::acceptor::wait_read, [this](const ErrorCode& /*error*/) {
      if (!server_.closing) accept();
    });
  }

  void accept() {
    if (server_.connections.size() >= max_connections_ && !Connection::evict_slowest(server_)) {
      return pause(fmt::format("all {} connections are busy; raise source.max-connections, or the limit on open files",
                               max_connections_));
    }
    ErrorCode error;
    Tcp::socket socket = acceptor_.accept(error);
    if (error && error != asio::error::would_block && error != asio::error::connection_aborted) {
      Connection::evict_slowest(server_);
      return pause(fmt::format("accepting failed: {}; check the limit on open files", error.message()));
    }
    await_client();
    if (error) return;
    const auto connection = std::make_shared<Connection>(server_, std::move(socket));
    server_.connections.insert(connection);
    connection->start();
  }

  /// Stops accepting for a moment, because an immediate retry would spin. New clients wait in the kernel's backlog.
  void pause(std::string_view reason) {
    if (const auto now = Connection::Clock::now(); now >= next_warning_) {
      next_warning_ = now + kWarningInterval;
      server_.handlers.log(LogLevel::kWarning, fmt::format("{}: new clients must wait: {}", url, reason));
    }
    pause_.expires_after(kAcceptPause);
    pause_.async_wait([this](const ErrorCode& /*error*/) {
      if (!server_.closing) await_client();
    });
  }

  asio::io_context io_{1};
  ServerState server_;
  size_t max_connections_;
  Tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  Connection::Clock::time_point next_warning_;
  std::thread thread_;
};

Server::Server(const config::HttpSettings& settings, std::string_view option, Handlers handlers)
    : listener_(std::make_unique<Listener>(settings, option, std::move(handlers))) {}

Server::~Server() = default;

const std::string& Server::url() const { return listener_->url; }

bool is_loopback(const config::Address& address, std::string_view option) {
  return resolve_endpoint(address, option).address().is_loopback();
}

void check_tls_files(const config::HttpSettings& settings) { load_tls(settings); }

}  // namespace starsink::sources::http
