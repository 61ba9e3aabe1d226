#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "sources/http/message.h"
#include "starsink/hooks.h"

namespace starsink::sources::http {

/// The callbacks through which a server passes on requests. All run on the network thread, so none may block.
struct Handlers {
  /// Called once a request's header has arrived. If it returns a reply, the server sends that and discards the body.
  std::function<std::optional<Reply>(const Request&)> screen;
  /// Called with each complete request for which `screen` returned no reply.
  std::function<void(Request, Respond)> take;
  /// Optional. Called for every reply. The client is "address:port". The path is empty if the request could not be
  /// parsed.
  std::function<void(std::string_view client, std::string_view path, const Reply&)> on_reply;
  std::function<void(LogLevel, std::string_view)> log;
};

/// A certificate chain and its key, in memory.
struct Certificate;

/// Returns null if TLS is not configured. Throws kConfig if the certificate or key cannot be used.
std::shared_ptr<Certificate> load_certificate(const config::HttpSettings& settings);

/// An HTTP/1.1 server on one thread of its own, with bounds on time, connections and memory.
class Server {
 public:
  /// Starts to listen and serve, or throws kConfig. `option` is the option that gave the address, for messages.
  /// With a certificate, it speaks TLS.
  Server(const config::HttpSettings& settings, std::string_view option, Handlers handlers,
         std::shared_ptr<Certificate> certificate = nullptr);
  /// Spends up to two seconds on sending the replies that are ready, and then closes every connection.
  ~Server();

  /// The base URL, such as "http://127.0.0.1:8470". If port 0 was configured, it has the port that the kernel chose.
  [[nodiscard]] const std::string& url() const;

  /// Makes new connections use this certificate. Any thread may call it.
  void use_certificate(std::shared_ptr<Certificate> certificate);

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

/// Whether only this machine can reach the address. Throws kConfig if the host does not resolve.
bool is_loopback(const config::Address& address, std::string_view option);

/// Binds the address for a moment, without listening. If something else listens there, it returns the "host:port" at
/// which this machine reaches that. Throws kConfig if the address cannot be had for another reason.
std::optional<std::string> try_address(const config::Address& address, std::string_view option);

}  // namespace starsink::sources::http
