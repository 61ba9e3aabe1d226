#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::sources::http {

/// Keeps a body's bytes charged to the server's budget. Whoever holds the body holds this too, on any thread.
using BodyCharge = std::shared_ptr<void>;

/// Appends to a body that will have at most `limit` bytes. Growing a string copies it, so a large body grows fourfold,
/// in steps that end at the limit. No copy is then larger than a quarter of the limit.
void append_to_body(std::string& body, std::string_view piece, size_t limit);
/// Likewise, for a body that will have `length` bytes. A large one gets all its room at once, which costs no memory
/// until it is filled.
void append_to_announced_body(std::string& body, std::string_view piece, size_t length);

struct Request {
  std::string method;
  std::string path;  ///< Unescaped, and without the query.
  /// Names are in lower case. The values of a repeated header are joined by commas.
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  BodyCharge charge;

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

  // For the log and the metrics. Neither is sent.

  std::string reason;  ///< Why the request failed, made printable. Empty if it did not.
  std::string table;   ///< See `Error::table`.
};

/// Sends a request's reply. Call it once, from any thread; it never blocks, and does nothing if the client or the
/// server is gone.
using Respond = std::function<void(Reply)>;

/// An error reply for a request of which nothing was stored. Statuses 429 and 503 get a Retry-After header.
Reply refusal(int status, std::string_view reason);
/// A 503 for a request whose rows may be stored, now or later.
Reply unknown_outcome(std::string_view reason);
Reply body_too_large(size_t limit);
Reply wrong_method(std::string allowed);
Reply position_gap(uint64_t position, uint64_t expected);

/// Decompresses a gzip body in place, whether or not the request declared it as gzip. Returns an error reply if the
/// body is corrupt or grows past `limit`. It also refuses zstd and double compression, which would bypass the limit.
std::optional<Reply> decompress_body(std::string& body, bool declared_gzip, size_t limit);

/// How the HTTP source shares its port with the monitor. Both are optional, and run on the network thread.
struct Monitoring {
  /// The reply to a request for one of the monitor's paths, or nullopt.
  std::function<std::optional<Reply>(const Request&)> page;
  /// Called with each reply to /v1/events.
  std::function<void(const Reply&)> on_reply;
};

}  // namespace starsink::sources::http
