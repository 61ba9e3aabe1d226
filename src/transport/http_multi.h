#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "transport/io.h"

namespace starsink::transport {

struct HttpOptions {
  Duration connect_timeout{};
  size_t max_in_flight = 1;
  std::string proxy;
  std::string ca_file;
  bool verify_tls = true;
};

/// Runs concurrent HTTP requests on libcurl's multi interface, and reuses connections. Only `wake` is thread-safe.
class HttpMulti {
 public:
  explicit HttpMulti(HttpOptions options);
  ~HttpMulti();

  void send(const HttpRequest& request, std::function<void(HttpReply)> done);
  /// Waits up to `limit` for network activity or `wake`. Then it advances the transfers, and runs the callbacks of
  /// those that have ended.
  void poll(Duration limit);
  void wake();

 private:
  struct Transfer;
  void start_queued();

  HttpOptions options_;
  void* multi_;
  std::deque<std::unique_ptr<Transfer>> queued_;
  std::unordered_map<void*, std::unique_ptr<Transfer>> active_;
};

}  // namespace starsink::transport
