#include "starsink/sandbox.h"

#include <fmt/format.h>

#include <cstdio>
#include <future>

#include "sandbox/net/protocols.h"
#include "sandbox/text.h"

namespace starsink::sandbox {

/// Connects the cluster to the network and to the real clock. Only the network's thread uses the cluster.
class Sandbox::Server {
 public:
  explicit Server(Options options)
      : cluster(std::move(options)),
        network(cluster.options().tls_certificate_file, cluster.options().tls_key_file,
                [this](const auto& event) { return run(event); }) {
    const Options& fixed = cluster.options();
    for (int i = 0; i <= fixed.followers; ++i) {
      http_ports.push_back(listen_for_http(Node::frontend(i), i == 0 ? fixed.http_port : 0));
      mysql_ports.push_back(network.listen(i == 0 ? fixed.mysql_port : 0, [this, i](Connection& connection) {
        ++mysql_connections;
        return speak_mysql(connection, cluster, i);
      }));
    }
    for (int i = 0; i < Node::kBackends; ++i) backend_ports.push_back(listen_for_http(Node::backend(i), 0));
    network.start();
  }

  /// Runs `action` on the network's thread, waits for it, and rethrows its exception.
  void synchronously(const std::function<void()>& action) {
    if (network.on_own_thread()) return action();
    const auto packaged = std::make_shared<std::packaged_task<void()>>(action);
    auto done = packaged->get_future();
    network.post([packaged] { (*packaged)(); });
    done.get();
  }

  Cluster cluster;
  const bool tls = !cluster.options().tls_certificate_file.empty();
  std::vector<std::uint16_t> http_ports;
  std::vector<std::uint16_t> mysql_ports;
  std::vector<std::uint16_t> backend_ports;
  std::uint64_t http_connections = 0;
  std::uint64_t mysql_connections = 0;
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  Network network;  ///< Declared last, so that its thread stops before the other members are destroyed.

 private:
  std::uint16_t listen_for_http(Node node, std::uint16_t wanted_port) {
    const std::uint16_t port = network.listen(wanted_port, [this, node](Connection& connection) {
      ++http_connections;
      return speak_http(connection, cluster, node);
    });
    cluster.set_http_port(node, port);
    return port;
  }

  std::optional<Duration> run(const std::function<void()>& event) {
    Clock& clock = cluster.clock();
    report_failure(
        [&] { clock.advance_to(std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - started)); });
    report_failure(event);
    const auto due = clock.next_due();
    return due ? std::optional(*due - clock.now()) : std::nullopt;
  }

  /// Prints an exception, such as that of a full disk, so that it fails one request and does not end the process.
  static void report_failure(const std::function<void()>& step) try { step(); } catch (const std::exception& error) {
    std::fprintf(stderr, "sandbox: %s\n", error.what());
  }
};

namespace {

std::string leader_last(const std::vector<std::uint16_t>& ports, std::string_view scheme, std::string_view separator) {
  std::vector<std::string> addresses;
  for (auto port = ports.rbegin(); port != ports.rend(); ++port)
    addresses.push_back(fmt::format("{}127.0.0.1:{}", scheme, *port));
  return join(addresses, separator);
}

}  // namespace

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
  server_->synchronously([&] {
    if (frontend) {
      server_->network.suspend(http_port(*frontend));
      return server_->network.suspend(mysql_port(*frontend));
    }
    for (const auto& ports : {server_->http_ports, server_->mysql_ports, server_->backend_ports}) {
      for (const std::uint16_t port : ports) server_->network.suspend(port);
    }
  });
}

void Sandbox::resume_listening() {
  server_->synchronously([&] { server_->network.resume_all(); });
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
