#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/descriptor.h"

namespace starsink::sources::file {

/// Unwinds the reading thread once `Waiter::stop` has been called.
struct Stopped {};

/// Lets the reading thread wait for input. Every wait throws Stopped as soon as `stop` is called.
class Waiter {
 public:
  Waiter();

  /// Safe from any thread.
  void stop();
  void throw_if_stopped() const {
    if (stopped_.load(std::memory_order_relaxed)) throw Stopped{};
  }
  /// `check` runs about once a second during a wait, and may throw to end it.
  void while_idle(std::function<void()> check) { idle_check_ = std::move(check); }

  void wait_until_readable(int descriptor);
  /// Returns when something that is watched has changed, or soon after `deadline`. If nothing has happened but writes
  /// to watched files, and the deadline has not passed, it returns the handles of those files.
  std::optional<std::set<int>> wait_for_change(std::chrono::steady_clock::time_point deadline);

  /// Watching only shortens `wait_for_change`, so a failure to watch is no error. Returns a handle for `unwatch`.
  int watch_file(const std::string& path);
  void watch_directory(const std::string& path);
  void unwatch(int handle);

 private:
  bool poll_one_second(int descriptor);
  int add_watch(const char* path, uint32_t events);

  std::atomic<bool> stopped_{false};
  Descriptor wake_;
  Descriptor changes_;
  bool lacks_watches_ = false;  ///< The system has refused a watch, so some changes go unreported.
  std::function<void()> idle_check_;
};

}  // namespace starsink::sources::file
