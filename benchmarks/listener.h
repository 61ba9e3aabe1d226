#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

namespace starsink::bench {

struct Request {
  std::string target;
  std::map<std::string, std::string> headers;  ///< Names are in lower case.
  size_t body_size = 0;

  [[nodiscard]] std::string header(const std::string& name) const;
};

/// The server's side of an HTTP connection. Calls block, and throw once the client has gone.
class Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {}

  Request read_head();
  /// Reads from 1 to `limit` bytes of a body. If `out` is null, the kernel discards them without copying.
  size_t read_body(size_t limit, std::string* out);
  void write(std::string_view text) const;

 private:
  void await_bytes(size_t count) const;
  size_t receive(char* out, size_t limit) const;

  int socket_;
  std::string unread_;
};

/// Listens on a free port of 127.0.0.1, and serves each connection on a thread of its own.
class Listener {
 public:
  /// Answers a request, and returns whether the connection stays open.
  using Handler = std::function<bool(Connection&, const Request&)>;

  explicit Listener(Handler handler);
  ~Listener();

  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

 private:
  struct Client {
    Client(int accepted, const Handler& handler);
    ~Client();

    int socket;
    std::atomic<bool> finished = false;
    std::thread thread;
  };

  void accept_clients() const;

  Handler handler_;
  int socket_;
  uint16_t port_ = 0;
  std::thread acceptor_;
};

}  // namespace starsink::bench
