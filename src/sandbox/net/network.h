#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "sandbox/clock.h"

namespace starsink::sandbox {

/// One accepted connection. After it has closed, calls do nothing.
class Connection {
 public:
  virtual ~Connection() = default;
  virtual void send(std::string bytes) = 0;
  /// Closes the connection after all pending output has been written.
  virtual void finish() = 0;
  /// Closes the connection at once.
  virtual void drop() = 0;
  /// Switches to TLS. `received` holds the bytes of the handshake that have already been read.
  virtual void start_tls(std::string received) = 0;
  /// Calls Protocol::receive again after the current event, even if no new bytes have arrived.
  virtual void wake() = 0;
};

/// The protocol handler of one connection. The connection owns it.
class Protocol {
 public:
  virtual ~Protocol() = default;
  /// Consumes what it can from the front of `input`. The first call comes before any byte has arrived.
  virtual void receive(std::string& input) = 0;
  virtual void closed() {}
};

using ProtocolFactory = std::function<std::shared_ptr<Protocol>(Connection&)>;

/// Listens on ports of 127.0.0.1 and serves their connections on one thread. While that thread runs, other threads may
/// call only `post` and `on_own_thread`.
class Network {
 public:
  /// Runs one event on the network's thread. It returns the delay after which it wants to be called again, even if
  /// there is no event, or nothing if it has no timer.
  using EventRunner = std::function<std::optional<Duration>(const std::function<void()>& event)>;

  /// The PEM files are optional. Throws Error if they are given and cannot be used.
  Network(const std::string& certificate_file, const std::string& key_file, EventRunner runner);
  ~Network();

  /// Starts listening and returns the port, which the system chooses if `port` is 0. Throws Error if it cannot listen.
  std::uint16_t listen(std::uint16_t port, ProtocolFactory factory);
  void start();
  void post(std::function<void()> event);
  bool on_own_thread() const;

  /// Closes the port's connections and refuses new ones. The port stays reserved for `resume_all`.
  void suspend(std::uint16_t port);
  void resume_all();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace starsink::sandbox
