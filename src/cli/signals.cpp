#include "cli/signals.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

namespace starsink::cli {
namespace {

bool holds_hangups = false;
std::atomic<bool> received_stop = false;

}  // namespace

void Signals::hold_hangups() {
  sigset_t hangup;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &hangup, nullptr);
  holds_hangups = true;
}

bool Signals::stop_has_come() {
  sigset_t pending;
  sigpending(&pending);
  return received_stop || sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1;
}

void Signals::wake() { kill(getpid(), SIGUSR1); }

Signals::Signals() {
  sigemptyset(&taken_);
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) sigaddset(&taken_, number);
  if (holds_hangups) sigaddset(&taken_, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &taken_, nullptr);
}

std::optional<int> Signals::wait(std::chrono::milliseconds timeout) {
  const timespec limit{timeout.count() / 1000, timeout.count() % 1000 * 1'000'000};
  const int number = sigtimedwait(&taken_, nullptr, &limit);
  if (number == SIGHUP) return number;
  if (number != SIGTERM && number != SIGINT) return std::nullopt;
  received_stop = true;
  constexpr std::chrono::milliseconds kSameStop{500};
  const auto now = std::chrono::steady_clock::now();
  if (number == last_signal_ && now - last_signal_at_ < kSameStop) return std::nullopt;
  last_signal_at_ = now;
  return last_signal_ = number;
}

}  // namespace starsink::cli
