#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>

namespace starsink::sandbox {

using Duration = std::chrono::milliseconds;

/// Time that moves only when told to, and the actions that wait for it.
class Clock {
 public:
  /// Since the cluster started.
  Duration now() const { return now_; }
  /// With no delay, runs `action` at once.
  void after(Duration delay, std::function<void()> action) {
    if (delay <= Duration::zero()) return action();
    timers_.emplace(now_ + delay, std::move(action));
  }
  /// Runs the actions that are due by `time`, in order.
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
