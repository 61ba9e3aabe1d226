#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

#include "transport/options.h"

namespace starsink::transport {

/// Concurrent HTTP requests on libcurl's multi interface, over reused connections. For one thread, but for `wake`.
class HttpMulti {
 public:
  explicit HttpMulti(HttpOptions options);
  ~HttpMulti();

  void send(const HttpRequest& request, std::function<void(HttpReply)> done);
  /// Waits up to `limit` for the network or for `wake`, then moves the transfers on and runs the callbacks that are
  /// due.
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
