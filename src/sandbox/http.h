#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace starsink::sandbox {

/// An FE or a BE. FE 0 is the leader.
struct Node {
  bool is_backend = false;
  int index = 0;

  static constexpr int kBackends = 2;
  static Node frontend(int index = 0) { return {false, index}; }
  static Node backend(int index) { return {true, index}; }
  auto operator<=>(const Node&) const = default;
};

/// HTTP headers, by their names in lower case.
using Headers = std::map<std::string, std::string>;

inline std::string header_value(const Headers& headers, const std::string& name, const std::string& otherwise = "") {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : otherwise;
}

struct HttpRequest {
  std::string method;
  std::string target;  ///< Path and query.
  Headers headers;
  std::string body;
  /// Set when a BE admits a load. While the token exists, the BE refuses other loads of that table in that transaction.
  std::shared_ptr<void> busy_token;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string location;  ///< Set only with status 307.
  bool close = false;    ///< If true, the server closes the connection after this reply.
};

/// Receives a request's reply exactly once, possibly later. With nullopt, the connection closes without a reply.
using Responder = std::function<void(std::optional<HttpResponse>)>;

}  // namespace starsink::sandbox
