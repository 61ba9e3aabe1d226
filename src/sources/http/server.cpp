#include "sources/http/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <thread>
#include <utility>

#include "base/resources.h"
#include "base/text.h"
#include "sources/http/connection.h"
#include "starsink/error.h"

namespace starsink::sources::http {
namespace {

constexpr std::chrono::milliseconds kAcceptPause{100};
constexpr std::chrono::seconds kLastRepliesLimit{2};
constexpr std::chrono::minutes kWarningInterval{1};
constexpr size_t kMinBodyBudget = 16 << 20;

/// Prefers an IPv4 address, because every client that connects to "localhost" tries IPv4.
Tcp::endpoint resolve_endpoint(const config::Address& address, std::string_view option) {
  asio::io_context io;
  ErrorCode error;
  const auto found = Tcp::resolver(io).resolve(address.host, std::to_string(address.port),
                                               Tcp::resolver::passive | Tcp::resolver::numeric_service, error);
  if (error || found.empty()) {
    if (lacks_descriptors()) throw exhausted(Resource::kDescriptors, option);
    throw Error(ErrorKind::kConfig, fmt::format("{}: cannot resolve '{}': {}; give an address of this machine", option,
                                                printable(address.host), error.message()));
  }
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint();
  }
  return found.begin()->endpoint();
}

std::string authority_text(const Tcp::endpoint& endpoint) {
  const std::string ip = endpoint.address().to_string();
  return fmt::format("{}:{}", endpoint.address().is_v6() ? '[' + ip + ']' : ip, endpoint.port());
}

Error cannot_listen(const Tcp::endpoint& endpoint, std::string_view option, const ErrorCode& cause) {
  return {ErrorKind::kConfig, fmt::format("{}: cannot listen on {}: {}; choose another address, or stop what holds it",
                                          option, authority_text(endpoint), cause.message())};
}

}  // namespace

class Server::Listener {
 public:
  Listener(const config::HttpSettings& settings, std::string_view option, Handlers handlers,
           std::shared_ptr<Certificate> certificate)
      : connections_{.settings = settings,
                     .handlers = std::move(handlers),
                     .certificate = std::move(certificate),
                     .body_budget = std::max(2 * settings.max_body_size, kMinBodyBudget)},
        max_connections_(settings.max_connections) {
    listen(resolve_endpoint(settings.listen, option), option);
    await_client();
    thread_ = std::thread([this] { serve(); });
  }

  ~Listener() {
    asio::post(io_, [this] { stop_serving(); });
    thread_.join();
  }

  void use_certificate(std::shared_ptr<Certificate> certificate) {
    asio::post(io_, [this, next = std::move(certificate)] { connections_.certificate = next; });
  }

  std::string url;

 private:
  void listen(const Tcp::endpoint& endpoint, std::string_view option) {
    try {
      acceptor_ = Tcp::acceptor(io_, endpoint, /*reuse_addr=*/true);
      acceptor_.non_blocking(true);
      url = fmt::format("{}://{}", connections_.certificate ? "https" : "http",
                        authority_text(acceptor_.local_endpoint()));
    } catch (const boost::system::system_error& error) {
      throw_if_lacking(error.code().value(), option);
      throw cannot_listen(endpoint, option, error.code());
    }
  }

  void serve() {
    io_.run();
    io_.restart();
    io_.run_for(kLastRepliesLimit);
    connections_.close_all(/*spare_replying=*/false);
    io_.restart();
    io_.poll();
  }

  void stop_serving() {
    connections_.closing = true;
    ErrorCode ignored;
    acceptor_.close(ignored);
    pause_.cancel();
    connections_.close_all(/*spare_replying=*/true);
    io_.stop();
  }

  void await_client() {
    acceptor_.async_wait(Tcp::acceptor::wait_read, [this](const ErrorCode& /*error*/) {
      if (!connections_.closing) accept();
    });
  }

  void accept() {
    if (connections_.open.size() >= max_connections_ && !connections_.evict_slowest()) {
      return pause(fmt::format("all {} connections are busy; raise source.max-connections, or the limit on open files",
                               max_connections_));
    }
    ErrorCode error;
    Tcp::socket socket = acceptor_.accept(error);
    if (error && error != asio::error::would_block && error != asio::error::connection_aborted) {
      connections_.evict_slowest();
      return pause(fmt::format("accepting failed: {}; check the limit on open files", error.message()));
    }
    await_client();
    if (!error) connections_.add(std::move(socket));
  }

  /// Stops accepting for a moment, because an immediate retry would spin. New clients wait in the kernel's backlog.
  void pause(std::string_view reason) {
    if (const auto now = std::chrono::steady_clock::now(); now >= next_warning_) {
      next_warning_ = now + kWarningInterval;
      connections_.handlers.log(LogLevel::kWarning, fmt::format("{}: new clients must wait: {}", url, reason));
    }
    pause_.expires_after(kAcceptPause);
    pause_.async_wait([this](const ErrorCode& /*error*/) {
      if (!connections_.closing) await_client();
    });
  }

  Connections connections_;
  asio::io_context& io_ = *connections_.io;
  size_t max_connections_;
  Tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::chrono::steady_clock::time_point next_warning_;
  std::thread thread_;
};

Server::Server(const config::HttpSettings& settings, std::string_view option, Handlers handlers,
               std::shared_ptr<Certificate> certificate) try
    : listener_(std::make_unique<Listener>(settings, option, std::move(handlers), std::move(certificate))) {
} catch (const boost::system::system_error& error) {
  // Asio's event loop takes descriptors too.
  throw_if_lacking(error.code().value(), option);
}

Server::~Server() = default;

const std::string& Server::url() const { return listener_->url; }

void Server::use_certificate(std::shared_ptr<Certificate> certificate) {
  listener_->use_certificate(std::move(certificate));
}

bool is_loopback(const config::Address& address, std::string_view option) {
  return resolve_endpoint(address, option).address().is_loopback();
}

std::optional<std::string> try_address(const config::Address& address, std::string_view option) {
  Tcp::endpoint endpoint = resolve_endpoint(address, option);
  asio::io_context io;
  try {
    Tcp::acceptor acceptor(io, endpoint.protocol());
    acceptor.set_option(Tcp::acceptor::reuse_address(true));
    acceptor.bind(endpoint);
    return std::nullopt;
  } catch (const boost::system::system_error& error) {
    if (error.code() != asio::error::address_in_use) throw cannot_listen(endpoint, option, error.code());
  }
  if (endpoint.address().is_unspecified())
    endpoint.address(asio::ip::make_address(endpoint.address().is_v6() ? "::1" : "127.0.0.1"));
  return authority_text(endpoint);
}

std::shared_ptr<Certificate> load_certificate(const config::HttpSettings& settings) {
  if (settings.tls_cert_file.empty() && settings.tls_key_file.empty()) return nullptr;
  auto certificate = std::make_shared<Certificate>();
  SSL_CTX* native = certificate->tls.native_handle();
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  SSL_CTX_set_options(native, SSL_OP_NO_RENEGOTIATION);
  // Without this callback, OpenSSL would prompt on the terminal for an encrypted key's passphrase.
  SSL_CTX_set_default_passwd_cb(native, [](char*, int, int, void*) { return 0; });
  const auto demand = [](int result, const char* option, const std::string& path, const char* content) {
    ERR_clear_error();
    if (result == 1) return;
    if (lacks_descriptors()) throw exhausted(Resource::kDescriptors, printable(path));
    throw Error(ErrorKind::kConfig,
                fmt::format("source.tls.{}: cannot use '{}'; it must be a readable PEM file with {}", option,
                            printable(path), content));
  };
  demand(SSL_CTX_use_certificate_chain_file(native, settings.tls_cert_file.c_str()), "cert-file",
         settings.tls_cert_file, "a certificate chain");
  const int loaded = SSL_CTX_use_PrivateKey_file(native, settings.tls_key_file.c_str(), SSL_FILETYPE_PEM);
  demand(loaded == 1 ? SSL_CTX_check_private_key(native) : 0, "key-file", settings.tls_key_file,
         "the certificate's key, and no passphrase");
  return certificate;
}

}  // namespace starsink::sources::http
