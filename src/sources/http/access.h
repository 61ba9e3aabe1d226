#pragma once

#include <array>
#include <optional>

#include "config/settings.h"
#include "sources/http/message.h"

namespace starsink::sources::http {

/// Decides which requests may write rows. It keeps only a digest of the bearer token.
class Access {
 public:
  /// Throws kConfig if the token cannot be read, or if the address needs one and there is none.
  explicit Access(const config::HttpSettings& settings);

  /// Returns an error reply if the request may not write. It compares tokens in constant time.
  [[nodiscard]] std::optional<Reply> deny(const Request& request) const;

  using Digest = std::array<unsigned char, 32>;

 private:
  std::optional<Digest> token_;
};

}  // namespace starsink::sources::http
