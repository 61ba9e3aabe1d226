#pragma once

#include <chrono>
#include <csignal>
#include <optional>

namespace starsink::cli {

/// Blocks SIGTERM and SIGINT for the rest of the process's life, so that `wait` can receive them. Construct it before
/// any other thread starts, and call `wait` on one thread only.
class Signals {
 public:
  /// Blocks SIGHUP too. A `Signals` that is constructed later receives it, even one that came in between.
  static void hold_hangups();
  /// Whether a SIGTERM or SIGINT has come, be it received or not. Any thread may call it.
  static bool stop_has_come();
  /// Ends the current or the next `wait`. Any thread may call it.
  static void wake();

  Signals();

  /// Returns the signal that arrived, or nothing after `timeout` or a `wake`. It also returns nothing for a stop that
  /// repeats the last one at once: GNU `timeout` signals both a process and its group, and means one stop.
  std::optional<int> wait(std::chrono::milliseconds timeout);

 private:
  sigset_t taken_{};
  int last_signal_ = 0;
  std::chrono::steady_clock::time_point last_signal_at_;
};

}  // namespace starsink::cli
