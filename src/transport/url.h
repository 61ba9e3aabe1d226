#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace starsink::transport {

/// The parts of a URL, as libcurl parses it.
struct Url {
  std::string scheme;  ///< In lower case.
  std::string host;    ///< An IPv6 address keeps its brackets.
  std::string port;    ///< Empty if the URL gives none.
  std::string target;  ///< The path and the query.
  bool has_credentials = false;

  /// Parses a URL, or "host:port", which gets the scheme http. Returns nullopt if it is malformed or has no host.
  static std::optional<Url> parse(std::string_view text);

  [[nodiscard]] std::string authority() const { return port.empty() ? host : host + ':' + port; }
  [[nodiscard]] std::string origin() const { return scheme + "://" + authority(); }
};

/// Escapes text for use as one path segment or query value.
std::string percent_encoded(const std::string& text);

}  // namespace starsink::transport
