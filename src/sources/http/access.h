#pragma once

#include <array>
#include <optional>

#include "config/settings.h"
#include "sources/http/message.h"

namespace starsink::sources::http {

/// Who may write. It keeps only a digest of the token.
class Access {
 public:
  /// Throws kConfig if the token cannot be read, or if the address needs one and there is none.
  explicit Access(const config::HttpSettings& settings);

  /// The refusal of a request that may not write. The time taken says nothing about the token.
  [[nodiscard]] std::optional<Reply> deny(const Request& request) const;

  using Digest = std::array<unsigned char, 32>;

 private:
  std::optional<Digest> token_;
};

}  // namespace starsink::sources::http
