#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

#include "starsink/config.h"
#include "transport/io.h"

namespace starsink::transport {

/// Runs concurrent HTTP requests on libcurl's multi interface, and reuses connections. Only `wake` is thread-safe.
class HttpMulti {
 public:
  /// `config` must outlive this object.
  explicit HttpMulti(const Config& config);
  ~HttpMulti();

  void send(const HttpRequest& request, std::function<void(HttpReply)> done);
  /// Waits up to `limit` for network activity or `wake`. Then it advances the transfers, and runs the callbacks of
  /// those that have ended.
  void poll(Duration limit);
  void wake();

 private:
  struct Transfer;
  void start_queued();
  void limit_requests(size_t requests, size_t connections);
  void queue_again_with_fewer(Transfer& failed);

  const Config& config_;
  void* multi_;
  size_t most_active_ = 0;  ///< Below `max_requests_in_flight` for a while after descriptors ran out.
  Instant lowered_until_;
  std::deque<std::unique_ptr<Transfer>> queued_;
  std::unordered_map<void*, std::unique_ptr<Transfer>> active_;
};

}  // namespace starsink::transport
