#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sources/http/message.h"

// Parses HTTP/1.1 requests and serializes replies, with Boost.Beast. No socket is involved.

namespace starsink::sources::http {

/// Parses one request, whose bytes may arrive in pieces of any size.
class RequestParser {
 public:
  static constexpr size_t kMaxHeadBytes = 16 << 10;

  explicit RequestParser(size_t max_body_size);
  ~RequestParser();

  /// Consumes the header, or one piece of the body, and returns how many bytes that was. Returns 0 if it needs more
  /// bytes or has failed.
  size_t put(std::string_view bytes);

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool done() const;
  [[nodiscard]] bool keep_alive() const;
  [[nodiscard]] bool expects_continue() const;
  /// The error reply if the request is malformed or too large. The server must close the connection after sending it.
  [[nodiscard]] const std::optional<Reply>& failure() const;
  Request& request();

 private:
  class Impl;
  std::unique_ptr<Impl> parser_;
};

/// Decompresses a gzip body in place, whether or not the request declared it as gzip. Returns an error reply if the
/// body is corrupt or grows past `limit`. It also refuses zstd and double compression, which would bypass the limit.
std::optional<Reply> decompress_body(std::string& body, bool declared_gzip, size_t limit);

/// The bytes of the interim reply "100 Continue".
std::string serialize_continue();
/// The bytes of `reply`. `method` is the request's, since a reply to HEAD has no body.
std::string serialize_reply(const Reply& reply, std::string_view method, bool keep_alive);

}  // namespace starsink::sources::http
