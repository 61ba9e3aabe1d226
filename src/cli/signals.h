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

  /// Returns the signal that arrived, or nothing after `timeout` or a `wake`.
  std::optional<int> wait(std::chrono::milliseconds timeout);
  /// Ends the current or the next `wait`. Any thread may call it.
  void wake() const;

 private:
  sigset_t taken_{};
  pthread_t waiter_;
};

}  // namespace starsink::cli
