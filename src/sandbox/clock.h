#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <optional>

namespace starsink::sandbox {

using Duration = std::chrono::milliseconds;

/// A simulated clock with timers. Time passes only in `advance_to`.
class Clock {
 public:
  /// The time since the cluster started.
  Duration now() const { return now_; }
  /// Runs `action` after `delay`, or before returning if the delay is not positive.
  void after(Duration delay, std::function<void()> action) {
    if (delay <= Duration::zero()) return action();
    timers_.emplace(now_ + delay, std::move(action));
  }
  /// Moves the clock to `time`, and runs the timers that are due by then, in order.
  void advance_to(Duration time) {
    while (!timers_.empty() && timers_.begin()->first <= time) {
      const auto timer = timers_.extract(timers_.begin());
      now_ = timer.key();
      timer.mapped()();
    }
    now_ = std::max(now_, time);
  }
  std::optional<Duration> next_due() const {
    return timers_.empty() ? std::nullopt : std::optional(timers_.begin()->first);
  }

 private:
  Duration now_{0};
  std::multimap<Duration, std::function<void()>> timers_;
};

}  // namespace starsink::sandbox
