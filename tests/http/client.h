#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <string_view>
#include <thread>

// The tests' own ends of a connection, on loopback only. They share no code with the server under test.

namespace starsink::test {

using Headers = std::map<std::string, std::string>;

struct Answer {
  int status = 0;   ///< 0 if the connection closed first.
  Headers headers;  ///< Names are in lower case.
  std::string body;

  friend std::ostream& operator<<(std::ostream& out, const Answer& answer) {
    return out << answer.status << ' ' << answer.body;
  }
};

std::string request_head(std::string_view method, std::string_view path, const Headers& headers);
/// A whole `POST /v1/events`.
std::string post_bytes(std::string_view body, Headers headers = {});

class Client {
 public:
  explicit Client(uint16_t port);
  Client(Client&& other) noexcept;
  ~Client();

  Client& send(std::string_view bytes);
  /// Throws if nothing comes within kPatience.
  Answer read();
  /// Whether `read` would find bytes, or the end.
  [[nodiscard]] bool readable() const;
  /// Ends the connection with a reset, as a crashed client's does.
  void vanish();

 private:
  bool receive();

  int socket_;
  std::string input_;
};

/// An HTTP proxy that sends each request, or tunnel, to the named port of 127.0.0.1, whatever the host.
class Proxy {
 public:
  Proxy();
  ~Proxy();

  [[nodiscard]] uint16_t port() const { return port_; }
  [[nodiscard]] int requests() const { return requests_; }
  /// Whether a request came with Proxy-Authorization.
  [[nodiscard]] bool saw_login() const { return saw_login_; }

 private:
  void relay(int client);

  int listener_;
  uint16_t port_ = 0;
  std::atomic<int> requests_ = 0;
  std::atomic<bool> saw_login_ = false;
  std::thread thread_;
};

}  // namespace starsink::test
