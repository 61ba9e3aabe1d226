#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sandbox/cluster.h"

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

std::shared_ptr<Protocol> make_http_protocol(Connection& connection, Cluster& cluster, Node node);
std::shared_ptr<Protocol> make_mysql_protocol(Connection& connection, Cluster& cluster, int frontend);

}  // namespace starsink::sandbox
