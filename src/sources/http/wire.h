#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sources/http/message.h"

// HTTP/1.1 as bytes. No socket is involved.

namespace starsink::sources::http {

/// Reads one request, however its bytes are cut up.
class RequestReader {
 public:
  static constexpr size_t kMaxHeadBytes = 16 << 10;

  explicit RequestReader(size_t max_body_size);
  ~RequestReader();

  /// Takes the head, or one piece of the body, and returns its length: 0 if it needs more bytes or has failed.
  size_t put(std::string_view bytes);

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool done() const;
  [[nodiscard]] bool keep_alive() const;
  [[nodiscard]] bool expects_continue() const;
  /// The reply to a request that cannot be read. The connection must close after it.
  [[nodiscard]] const std::optional<Reply>& failure() const;
  Request& request();

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

inline constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

/// The reply to a request with this method.
std::string reply_bytes(const Reply& reply, std::string_view method, bool keep_alive);

}  // namespace starsink::sources::http
