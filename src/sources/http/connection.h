#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <cstddef>
#include <memory>
#include <set>

#include "sources/http/server.h"

namespace starsink::sources::http {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

class Connection;

struct Certificate {
  asio::ssl::context tls{asio::ssl::context::tls_server};
};

/// A server's open connections, and the state that they share. Only the network thread uses it.
struct Connections {
  /// Starts to serve a client.
  void add(Tcp::socket socket);
  /// Closes the connection whose client has made no progress for longest, if that is more than a second. If
  /// `for_bodies` is set, only other connections that hold part of the body budget are candidates. Returns whether it
  /// closed one.
  bool evict_slowest(const Connection* for_bodies = nullptr);
  void close_all(bool spare_replying);

  /// Each Respond shares it, so that a reply can be posted even after the server is gone. Nothing runs it then.
  std::shared_ptr<asio::io_context> io = std::make_shared<asio::io_context>(1);
  config::HttpSettings settings;
  Handlers handlers;
  std::shared_ptr<Certificate> certificate;  ///< For new connections. Null without TLS.
  std::set<std::shared_ptr<Connection>> open;
  size_t body_budget = 0;  ///< How many bytes all bodies may take, from their arrival until their rows are written.
  /// How many they take. Only the network thread adds to it, but any may end a BodyCharge.
  std::shared_ptr<std::atomic<size_t>> body_bytes = std::make_shared<std::atomic<size_t>>(0);
  bool closing = false;
};

}  // namespace starsink::sources::http
