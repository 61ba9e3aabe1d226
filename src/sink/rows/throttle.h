#pragma once

#include <algorithm>
#include <mutex>

#include "transport/io.h"

namespace starsink::sink {

/// Spaces events `gap` apart in the long run, while letting them run ahead by a burst. Safe from any thread.
class Throttle {
 public:
  explicit Throttle(transport::Duration gap) : gap_(gap) {}

  /// Books the next turn, and says how long to wait for it.
  transport::Duration book(transport::Instant now, int burst) {
    const std::lock_guard lock(mutex_);
    const auto wait = wait_at(now, burst);
    next_ = std::max(next_, now) + gap_;
    return wait;
  }

  /// Takes a turn only if there is one now.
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
