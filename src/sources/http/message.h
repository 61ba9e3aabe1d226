#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::sources::http {

struct Request {
  std::string method;
  std::string path;  ///< Without the query.
  /// Names are in lower case. The values of a repeated header are joined by commas.
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;

  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const {
    const auto found = headers.find(name);
    if (found == headers.end()) return std::nullopt;
    return found->second;
  }
};

struct Reply {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::map<std::string, std::string> headers;
};

/// Sends a request's reply. Call it once, from any thread; it never blocks, and does nothing if the client or the
/// server is gone.
using Respond = std::function<void(Reply)>;

/// A reply that says why none of the request was stored. 429 and 503 get a Retry-After.
Reply refusal(int status, std::string_view reason);
/// A 503 for a request whose rows may be stored, now or later.
Reply unknown_outcome(std::string_view reason);
Reply body_too_large(size_t limit);
Reply wrong_method(std::string allowed);
/// Adds a number to the JSON object that is the reply's body.
Reply with_field(Reply reply, std::string_view name, uint64_t value);

/// How the HTTP source shares its port with the monitor. Both are optional, and run on the network thread.
struct Monitoring {
  /// The reply to a request for one of the monitor's paths, or nullopt.
  std::function<std::optional<Reply>(const Request&)> page;
  /// Hears the status of each reply to /v1/events.
  std::function<void(int status)> on_reply;
};

}  // namespace starsink::sources::http
