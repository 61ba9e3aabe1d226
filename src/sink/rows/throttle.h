#pragma once

#include <algorithm>
#include <mutex>

#include "transport/io.h"

namespace starsink::sink {

/// Limits events to one per `gap` on average, and allows a burst of them ahead of that rate. It is thread-safe.
class Throttle {
 public:
  explicit Throttle(transport::Duration gap) : gap_(gap) {}

  /// Reserves the next turn, and returns how long the caller must wait for it.
  transport::Duration book(transport::Instant now, int burst) {
    const std::lock_guard lock(mutex_);
    const auto wait = wait_at(now, burst);
    next_ = std::max(next_, now) + gap_;
    return wait;
  }

  /// Takes a turn only if that needs no wait.
  bool try_take(transport::Instant now, int burst) {
    const std::lock_guard lock(mutex_);
    if (wait_at(now, burst) > transport::Duration::zero()) return false;
    next_ = std::max(next_, now) + gap_;
    return true;
  }

 private:
  [[nodiscard]] transport::Duration wait_at(transport::Instant now, int burst) const {
    return std::max(std::chrono::ceil<transport::Duration>(next_ - now) - burst * gap_, transport::Duration::zero());
  }

  const transport::Duration gap_;
  std::mutex mutex_;
  transport::Instant next_;
};

}  // namespace starsink::sink
