// A TLS handshake that is cut off, as by an FE that restarts, is retried.

#include <fmt/format.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <utility>

#include "http/sidecar.h"

namespace starsink::test {
namespace {

/// Relays connections to a port on loopback. On demand it closes them all, and the next one at its TLS ClientHello.
class CuttingRelay {
 public:
  explicit CuttingRelay(uint16_t target) : target_(target) {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, generic, size) != 0 || listen(listener_, 16) != 0 ||
        getsockname(listener_, generic, &size) != 0)
      throw std::runtime_error("the relay cannot listen");
    port = ntohs(address.sin_port);
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }

  void cut() { cutting_ = closing_ = true; }
  [[nodiscard]] bool has_closed() const { return !closing_; }
  [[nodiscard]] bool has_cut() const { return !cutting_; }

  uint16_t port = 0;

 private:
  static sockaddr_in loopback(uint16_t number) {
    return {.sin_family = AF_INET, .sin_port = htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  }

  /// After the listener, `sockets` has each client followed by its server.
  void serve(const std::stop_token& stop) {
    std::vector<pollfd> sockets{{listener_, POLLIN}};
    while (!stop.stop_requested()) {
      poll(sockets.data(), sockets.size(), 10);
      const bool closes_all = closing_;
      for (size_t i = 1; i < sockets.size(); i += 2) {
        if (sockets[i].fd < 0 || (!closes_all && copy(sockets[i], sockets[i + 1]) && copy(sockets[i + 1], sockets[i])))
          continue;
        close(std::exchange(sockets[i].fd, -1));
        close(std::exchange(sockets[i + 1].fd, -1));
      }
      if (closes_all) closing_ = false;
      if (sockets[0].revents == 0) continue;
      sockets.push_back({accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC), POLLIN});
      sockets.push_back({socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), POLLIN});
      const sockaddr_in server = loopback(target_);
      EXPECT_EQ(connect(sockets.back().fd, reinterpret_cast<const sockaddr*>(&server), sizeof(server)), 0);
    }
    for (const pollfd& each : sockets) {
      if (each.fd >= 0) close(each.fd);
    }
  }

  /// Returns false if the connection is to end.
  bool copy(const pollfd& from, const pollfd& to) {
    if (from.revents == 0) return true;
    std::array<char, 16'384> buffer{};
    const ssize_t size = read(from.fd, buffer.data(), buffer.size());
    if (size <= 0) return false;
    const bool is_handshake = std::string_view(buffer.data(), size).find("\x16\x03\x01") != std::string_view::npos;
    if (is_handshake && cutting_.exchange(false)) return false;
    return send(to.fd, buffer.data(), size, MSG_NOSIGNAL) == size;
  }

  const uint16_t target_;
  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::atomic<bool> closing_ = false;
  std::atomic<bool> cutting_ = false;
  std::jthread thread_;
};

using CutHandshakes = SidecarTest;

TEST_F(CutHandshakes, AreRetriedOnBothPorts) {
  make_certificate("server");
  open_server({.tls_certificate_file = files_.path("server.pem"), .tls_key_file = files_.path("server.key")});
  CuttingRelay sql(box().mysql_port());
  CuttingRelay http(box().http_port());
  sink_["jdbc-url"] = fmt::format("jdbc:mysql://127.0.0.1:{}?useSSL=true", sql.port);
  sink_["load-url"] = fmt::format("https://127.0.0.1:{}", http.port);
  sink_["sink.tls.ca-file"] = "server.pem";
  sql.cut();
  ASSERT_TRUE(wait_until([&] { return sql.has_closed(); }));
  EXPECT_EQ(run_process(command()).exit_code, 69) << "a service manager may restart it";
  Sidecar sidecar = start();
  int id = 0;
  EXPECT_THAT(sidecar.post(event("log", ++id)), Is(200));
  for (CuttingRelay* relay : {&sql, &http}) {
    relay->cut();
    ASSERT_TRUE(wait_until([&] { return relay->has_closed(); }));
    EXPECT_THAT(sidecar.post(event("log", ++id)), Is(200)) << sidecar.err();
    EXPECT_TRUE(relay->has_cut());
  }
  EXPECT_EQ(ids("log"), "1 2 3");
  EXPECT_EQ(sidecar.terminate(), 0);
}

}  // namespace
}  // namespace starsink::test
