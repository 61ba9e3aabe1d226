#pragma once

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <optional>

namespace starsink::cli {

/// Takes SIGTERM and SIGINT as events, for good. Make it before any thread, and wait in the thread that made it.
class Signals {
 public:
  Signals();

  /// The signal that came, or nothing after `timeout` or a `wake`.
  std::optional<int> wait(std::chrono::milliseconds timeout);
  /// Ends the present or the next wait. Safe from any thread.
  void wake() const;

 private:
  sigset_t taken_{};
  pthread_t waiter_;
};

}  // namespace starsink::cli
