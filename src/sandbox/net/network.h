#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "sandbox/clock.h"

namespace starsink::sandbox {

/// One accepted connection. Calls after it has closed do nothing.
class Connection {
 public:
  virtual ~Connection() = default;
  virtual void send(std::string bytes) = 0;
  /// Closes once everything sent has gone out.
  virtual void finish() = 0;
  virtual void drop() = 0;
  /// All further bytes are TLS. `received` are those of the handshake that have arrived already.
  virtual void start_tls(std::string received) = 0;
  /// Gives the protocol another `receive`, with no bytes, after the current event.
  virtual void wake() = 0;
};

/// What is spoken on one connection, which owns it.
class Protocol {
 public:
  virtual ~Protocol() = default;
  /// Takes what it can use from the front of `input`. The first call comes before any byte has arrived.
  virtual void receive(std::string& input) = 0;
  virtual void closed() {}
};

using ProtocolFactory = std::function<std::shared_ptr<Protocol>(Connection&)>;

/// Listeners on 127.0.0.1 and their connections, served by one thread. Only `post` may be called from another
/// thread while that one runs.
class Network {
 public:
  /// Runs each event on the network's thread, and returns how soon it wants one even if nothing happens.
  using EventRunner = std::function<std::optional<Duration>(const std::function<void()>& event)>;

  /// Throws Error if the files, when given, cannot be used.
  Network(const std::string& certificate_file, const std::string& key_file, EventRunner runner);
  ~Network();

  /// Returns the port, which the system chooses if `port` is 0. Throws Error.
  std::uint16_t listen(std::uint16_t port, ProtocolFactory factory);
  void start();
  void post(std::function<void()> event);
  bool on_own_thread() const;

  /// Refuses connections to the port, and closes those that it has. The port stays reserved.
  void suspend(std::uint16_t port);
  void resume_all();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace starsink::sandbox
