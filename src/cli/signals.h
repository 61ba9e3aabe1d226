#pragma once

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <optional>

namespace starsink::cli {

/// Blocks SIGTERM and SIGINT for the rest of the process's life, so that `wait` can receive them. Construct it before
/// any other thread starts, and call `wait` on the thread that constructed it.
class Signals {
 public:
  Signals();

  /// Returns the signal that arrived, or nothing after `timeout` or a `wake`. It also returns nothing for a signal that
  /// repeats the last one at once: GNU `timeout` signals both a process and its group, and means one stop.
  std::optional<int> wait(std::chrono::milliseconds timeout);
  /// Ends the current or the next `wait`. Any thread may call it.
  void wake() const;

 private:
  sigset_t taken_{};
  pthread_t waiter_;
  int last_signal_ = 0;
  std::chrono::steady_clock::time_point last_signal_at_;
};

}  // namespace starsink::cli
