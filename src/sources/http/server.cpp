#include "sources/http/server.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "base/text.h"
#include "sources/http/connection.h"
#include "starsink/error.h"

namespace starsink::sources::http {
namespace {

constexpr std::chrono::milliseconds kAcceptPause{100};
constexpr std::chrono::seconds kLastRepliesLimit{2};
constexpr std::chrono::minutes kWarningInterval{1};
constexpr size_t kMinBodyRoom = 16 << 20;
constexpr rlim_t kDescriptorsForTheSink = 1024;

/// IPv4 comes first, since clients of "localhost" all try it.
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
  // OpenSSL would ask the terminal for a passphrase.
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

/// Clients never get the descriptors that the sink needs.
size_t affordable_connections(size_t wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return wanted;
  return std::min(wanted, limit.rlim_cur - std::min(limit.rlim_cur / 2, kDescriptorsForTheSink));
}

}  // namespace

class Server::Listener {
 public:
  Listener(const config::HttpSettings& settings, std::string_view option, Handlers handlers)
      : commons_{.settings = settings,
                 .handlers = std::move(handlers),
                 .tls = load_tls(settings),
                 .mailbox = std::make_shared<Mailbox>(io_),
                 .body_room = std::max(2 * settings.max_body_size, kMinBodyRoom)},
        max_connections_(affordable_connections(settings.max_connections)) {
    listen(resolve_endpoint(settings.listen, option), option);
    await_client();
    thread_ = std::thread([this] { serve(); });
  }

  ~Listener() {
    commons_.mailbox->post([this] { stop_serving(); });
    commons_.mailbox->close();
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
      url = fmt::format("{}://{}:{}", commons_.tls ? "https" : "http", host, acceptor_.local_endpoint().port());
    } catch (const boost::system::system_error& error) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("{}: cannot listen on {}:{}: {}; choose another address, or stop what holds it", option,
                              host, endpoint.port(), error.code().message()));
    }
  }

  void serve() {
    while (!commons_.closing) run_guarded([this] { io_.run(); });
    io_.restart();
    run_guarded([this] { io_.run_for(kLastRepliesLimit); });
    while (!commons_.connections.empty()) std::shared_ptr(*commons_.connections.begin())->close();
    io_.restart();
    io_.poll();
  }

  /// The connection whose handler threw is left to its timer.
  void run_guarded(const std::function<void()>& run) const {
    try {
      run();
    } catch (const boost::system::system_error& error) {
      commons_.handlers.log(LogLevel::kError, fmt::format("{}: a request failed: {}", url, error.what()));
    }
  }

  void stop_serving() {
    commons_.closing = true;
    ErrorCode ignored;
    acceptor_.close(ignored);
    pause_.cancel();
    for (const auto& connection : std::vector(commons_.connections.begin(), commons_.connections.end())) {
      if (!connection->replying()) connection->close();
    }
    io_.stop();
  }

  void await_client() {
    acceptor_.async_wait(Tcp::acceptor::wait_read, [this](const ErrorCode& /*error*/) {
      if (!commons_.closing) accept();
    });
  }

  void accept() {
    if (commons_.connections.size() >= max_connections_ && !Connection::evict_slowest(commons_)) {
      return pause(fmt::format("all {} connections are busy; raise source.max-connections, or the limit on open files",
                               max_connections_));
    }
    ErrorCode error;
    Tcp::socket socket = acceptor_.accept(error);
    if (error && error != asio::error::would_block && error != asio::error::connection_aborted) {
      Connection::evict_slowest(commons_);
      return pause(fmt::format("accepting failed: {}; check the limit on open files", error.message()));
    }
    await_client();
    if (error) return;
    const auto connection = std::make_shared<Connection>(commons_, std::move(socket));
    commons_.connections.insert(connection);
    connection->start();
  }

  /// The client stays in the kernel's queue. Trying again at once would spin.
  void pause(std::string_view reason) {
    if (const auto now = Connection::Clock::now(); now >= next_warning_) {
      next_warning_ = now + kWarningInterval;
      commons_.handlers.log(LogLevel::kWarning, fmt::format("{}: new clients must wait: {}", url, reason));
    }
    pause_.expires_after(kAcceptPause);
    pause_.async_wait([this](const ErrorCode& /*error*/) {
      if (!commons_.closing) await_client();
    });
  }

  asio::io_context io_{1};
  Commons commons_;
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
