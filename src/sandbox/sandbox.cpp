#include "starsink/sandbox.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <thread>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "sandbox/net/socket.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

std::optional<asio::ssl::context> tls_context(const Options& options) try {
  if (options.tls_certificate_file.empty() && options.tls_key_file.empty()) return std::nullopt;
  asio::ssl::context context(asio::ssl::context::tls_server);
  context.use_certificate_chain_file(options.tls_certificate_file);
  context.use_private_key_file(options.tls_key_file, asio::ssl::context::pem);
  return context;
} catch (const boost::system::system_error& error) {
  throw Error(fmt::format("the sandbox cannot use the certificate '{}' with the key '{}': {}",
                          options.tls_certificate_file, options.tls_key_file, error.what()));
}

/// Prints an exception, such as that of a full disk, so that it fails one request and does not end the process.
void report_failure(const std::function<void()>& step) try { step(); } catch (const std::exception& error) {
  std::fprintf(stderr, "sandbox: %s\n", error.what());
}

std::string leader_last(std::vector<std::uint16_t> ports, std::string_view scheme, std::string_view separator) {
  std::reverse(ports.begin(), ports.end());
  return join(ports, separator, [&](std::uint16_t port) { return fmt::format("{}127.0.0.1:{}", scheme, port); });
}

}  // namespace

/// Connects the cluster to the network and to the real clock. Only the server's own thread uses the cluster.
class Sandbox::Server {
 public:
  explicit Server(Options options) : cluster(std::move(options)) {
    const Options& fixed = cluster.options();
    for (int i = 0; i <= fixed.followers; ++i) {
      http_ports.push_back(listen_for_http(Node::frontend(i), i == 0 ? fixed.http_port : 0));
      mysql_ports.push_back(listen(i == 0 ? fixed.mysql_port : 0, [this, i](Connection& connection) {
        ++mysql_connections;
        return make_mysql_protocol(connection, cluster, i);
      }));
    }
    for (int i = 0; i < Node::kBackends; ++i) backend_ports.push_back(listen_for_http(Node::backend(i), 0));
    thread_ = std::thread([this] {
      const auto keep_running = asio::make_work_guard(io_);
      io_.run();
    });
  }

  ~Server() {
    io_.stop();
    thread_.join();
  }

  /// Runs `action` on the server's thread, waits for it, and rethrows its exception.
  void synchronously(const std::function<void()>& action) {
    if (io_.get_executor().running_in_this_thread()) return action();
    const auto packaged = std::make_shared<std::packaged_task<void()>>(action);
    auto done = packaged->get_future();
    asio::post(io_, [this, packaged] { run(std::ref(*packaged)); });
    done.get();
  }

  void stop_listening(std::optional<int> frontend) {
    for (auto& [port, listener] : listeners_) {
      if (!frontend || port == http_ports.at(*frontend) || port == mysql_ports.at(*frontend)) listener.suspend();
    }
  }

  void resume_listening() {
    for (auto& [port, listener] : listeners_) {
      if (!std::exchange(listener.suspended, false)) continue;
      listener.acceptor.listen();
      accept(listener);
    }
  }

  Cluster cluster;
  std::optional<asio::ssl::context> tls = tls_context(cluster.options());
  std::vector<std::uint16_t> http_ports;
  std::vector<std::uint16_t> mysql_ports;
  std::vector<std::uint16_t> backend_ports;
  std::uint64_t http_connections = 0;
  std::uint64_t mysql_connections = 0;
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();

 private:
  std::uint16_t listen_for_http(Node node, std::uint16_t wanted_port) {
    const std::uint16_t port = listen(wanted_port, [this, node](Connection& connection) {
      ++http_connections;
      return make_http_protocol(connection, cluster, node);
    });
    cluster.set_http_port(node, port);
    return port;
  }

  /// Starts listening and returns the port, which the system chooses if `port` is 0.
  std::uint16_t listen(std::uint16_t port, ProtocolFactory factory) try {
    Listener listener{tcp::acceptor(io_), std::move(factory)};
    listener.bind(port);
    port = listener.acceptor.local_endpoint().port();
    listener.acceptor.listen();
    accept(listeners_.emplace(port, std::move(listener)).first->second);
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
      const auto socket = std::make_shared<Socket>(std::move(accepted), tls ? &*tls : nullptr,
                                                   [this](const auto& event) { run(event); });
      std::erase_if(listener.sockets, [](const auto& known) { return known.expired(); });
      listener.sockets.push_back(socket);
      run([&] { socket->open(listener.factory); });
    });
  }

  /// Brings the cluster's clock up to date, runs `event`, and sets the real timer for the cluster's next one.
  void run(const std::function<void()>& event) {
    Clock& clock = cluster.clock();
    report_failure(
        [&] { clock.advance_to(std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - started)); });
    report_failure(event);
    const auto next = clock.next_due();
    if (!next) return;
    const auto due = std::chrono::steady_clock::now() + (*next - clock.now());
    if (timer_is_set_ && timer_.expiry() <= due) return;
    timer_is_set_ = true;
    timer_.expires_at(due);
    timer_.async_wait([this](const ErrorCode& cancelled) {
      if (cancelled) return;
      timer_is_set_ = false;
      run([] {});
    });
  }

  asio::io_context io_{1};  ///< Declared after `cluster`, because the sockets that it destroys refer to the cluster.
  std::map<std::uint16_t, Listener> listeners_;
  asio::steady_timer timer_{io_};
  bool timer_is_set_ = false;
  std::thread thread_;
};

Sandbox::Sandbox(Options options) : server_(std::make_unique<Server>(std::move(options))) {}

// The commit hook may call back into this object, so it must be removed before server_ is destroyed.
Sandbox::~Sandbox() { on_commit(nullptr); }

std::uint16_t Sandbox::http_port(int frontend) const { return server_->http_ports.at(frontend); }
std::uint16_t Sandbox::mysql_port(int frontend) const { return server_->mysql_ports.at(frontend); }
std::uint16_t Sandbox::backend_port(int backend) const { return server_->backend_ports.at(backend); }
std::string Sandbox::load_url() const { return leader_last(server_->http_ports, server_->tls ? "https://" : "", ";"); }
std::string Sandbox::jdbc_url() const { return "jdbc:mysql://" + leader_last(server_->mysql_ports, "", ","); }

QueryResult Sandbox::query(std::string_view sql) {
  QueryResult result;
  server_->synchronously([&] { result = server_->cluster.query(sql); });
  return result;
}

void Sandbox::on_commit(std::function<void(const Commit&)> hook) {
  server_->synchronously([&] { server_->cluster.transactions().on_visible = std::move(hook); });
}

void Sandbox::configure(const std::function<void(Options&)>& change) {
  server_->synchronously([&] { server_->cluster.configure(change); });
}

void Sandbox::inject(std::string_view fault) {
  server_->synchronously([&] { server_->cluster.faults().add(fault); });
}

void Sandbox::clear_faults() {
  server_->synchronously([&] { server_->cluster.faults().clear(); });
}

void Sandbox::release() {
  server_->synchronously([&] { server_->cluster.release_held(); });
}

void Sandbox::purge_tasks() {
  server_->synchronously([&] { server_->cluster.purge_tasks(); });
}

void Sandbox::purge_transactions() {
  server_->synchronously([&] { server_->cluster.transactions().purge(); });
}

void Sandbox::restart_leader() {
  server_->synchronously([&] { server_->cluster.restart_leader(); });
}

void Sandbox::advance_clock(std::chrono::milliseconds by) {
  server_->synchronously([&] {
    server_->started -= by;
    server_->cluster.clock().advance_to(server_->cluster.clock().now() + by);
  });
}

void Sandbox::stop_listening(std::optional<int> frontend) {
  server_->synchronously([&] { server_->stop_listening(frontend); });
}

void Sandbox::resume_listening() {
  server_->synchronously([&] { server_->resume_listening(); });
}

Stats Sandbox::stats() const {
  Stats stats;
  server_->synchronously([&] {
    stats = server_->cluster.stats();
    stats.http_connections = server_->http_connections;
    stats.mysql_connections = server_->mysql_connections;
  });
  return stats;
}

std::vector<LoggedRequest> Sandbox::requests(RequestKind kind) const {
  std::vector<LoggedRequest> found;
  server_->synchronously([&] {
    for (const auto& entry : server_->cluster.log()) {
      if (kind == RequestKind::kAny || entry.kind == kind) found.push_back(entry);
    }
  });
  return found;
}

void Sandbox::clear_requests() {
  server_->synchronously([&] { server_->cluster.log().clear(); });
}

}  // namespace starsink::sandbox
