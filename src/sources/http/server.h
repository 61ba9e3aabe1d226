#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "sources/http/message.h"
#include "starsink/hooks.h"

namespace starsink::sources::http {

/// What a server asks of its owner. All run on the network thread, so none may block.
struct Handlers {
  /// Sees a request's head. A reply ends the request there, and its body is never stored.
  std::function<std::optional<Reply>(const Request&)> screen;
  /// Gets each whole request that `screen` let through.
  std::function<void(Request, Respond)> take;
  /// Optional: hears of every reply. The path is empty if the request was unreadable.
  std::function<void(std::string_view path, int status)> on_reply;
  std::function<void(LogLevel, std::string_view)> log;
};

/// An HTTP/1.1 server on one thread of its own, with bounds on time, connections and memory.
class Server {
 public:
  /// Listens and serves; `option` names the address in messages. Throws kConfig if it cannot.
  Server(const config::HttpSettings& settings, std::string_view option, Handlers handlers);
  /// Sends the replies that were given, waiting two seconds at most, and closes every connection.
  ~Server();

  /// Such as "http://127.0.0.1:8470", with the port that was really taken.
  [[nodiscard]] const std::string& url() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

/// Whether only this machine can reach the address. Throws kConfig if the host does not resolve.
bool is_loopback(const config::Address& address, std::string_view option);

/// Throws kConfig if TLS is asked for, and the certificate or key cannot be used.
void check_tls_files(const config::HttpSettings& settings);

}  // namespace starsink::sources::http
