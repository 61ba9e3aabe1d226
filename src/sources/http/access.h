#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "sources/http/message.h"

namespace starsink::sources::http {

/// Decides which requests may write rows.
class Access {
 public:
  using Digest = std::array<unsigned char, 32>;

  /// Reads the tokens, and tells each to `on_token`. Throws kConfig if they cannot be read, or if the address needs a
  /// token and there is none.
  Access(const config::HttpSettings& settings, const std::function<void(const std::string&)>& on_token);

  /// Returns an error reply if the request may not write rows. It compares tokens in constant time.
  [[nodiscard]] std::optional<Reply> problem(const Request& request) const;

 private:
  std::vector<Digest> tokens_;
};

}  // namespace starsink::sources::http
