#include "cli/runner/watchdog.h"

#include <algorithm>
#include <cstdlib>
#include <future>
#include <optional>
#include <utility>

namespace starsink::cli {

Watchdog::Watchdog(Console& console, std::chrono::milliseconds limit, Error overdue)
    : console_(console), limit_(limit), overdue_(std::move(overdue)), thread_([this] { watch(); }) {}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  Signals::wake();
  thread_.join();
}

Watchdog::Events Watchdog::wait(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return woken_; });
  woken_ = false;
  return std::exchange(events_, {});
}

void Watchdog::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Watchdog::set_overdue_error(const Error& error) {
  const std::scoped_lock lock(mutex_);
  overdue_ = error;
}

void Watchdog::watch() {
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> deadline;
  while (true) {
    const Clock::duration left = deadline ? *deadline - Clock::now() : std::chrono::hours(1);
    const auto signal = signals_.wait(std::chrono::ceil<std::chrono::milliseconds>(std::max(left, Clock::duration())));
    const bool stop = signal && *signal != SIGHUP;

    const std::scoped_lock lock(mutex_);
    if (closing_) return;
    if (stop && deadline)
      exit_saying(128 + *signal, "a second signal: exiting at once, with rows that were read but may not be stored");
    if (deadline && Clock::now() >= *deadline) exit_saying(overdue_.exit_code(), overdue_.what());
    if (!signal) continue;
    if (stop) deadline = Clock::now() + limit_;
    (stop ? events_.stop : events_.hangup) = true;
    woken_ = true;
    changed_.notify_one();
  }
}

void Watchdog::exit_saying(int exit_code, const char* message) {
  constexpr std::chrono::milliseconds kTimeToLog{500};
  std::future<void> logged;
  try {
    logged = std::async(std::launch::async, [&] { console_.log(LogLevel::kError, message); });
    logged.wait_for(kTimeToLog);
  } catch (const std::exception&) {
    // With no thread to log from, the exit code must do.
  }
  std::_Exit(exit_code);
}

}  // namespace starsink::cli
