#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "cli/console.h"
#include "cli/signals.h"
#include "starsink/error.h"

namespace starsink::cli {

/// Receives the signals of `run` on a thread that does no input or output, and so cannot be held up by a full pipe or
/// a server. That thread ends the process at a second stop, or when the first has taken too long. It is thread-safe.
class Watchdog {
 public:
  struct Events {
    bool stop = false;    ///< The first SIGTERM or SIGINT.
    bool hangup = false;  ///< One SIGHUP or more.
  };

  /// The process exits with `overdue` once `limit` has passed since the first stop. Construct it before any other
  /// thread starts.
  Watchdog(Console& console, std::chrono::milliseconds limit, Error overdue);
  ~Watchdog();

  /// Returns the events since the last call. If there are none, it waits for one, for `wake`, or until `deadline`.
  Events wait(std::chrono::steady_clock::time_point deadline);
  void wake();
  void set_overdue_error(const Error& error);

 private:
  void watch();
  [[noreturn]] void exit_saying(int exit_code, const char* message);

  Console& console_;
  const std::chrono::milliseconds limit_;
  Signals signals_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Error overdue_;
  Events events_;
  bool woken_ = false;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace starsink::cli
