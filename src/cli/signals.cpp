#include "cli/signals.h"

namespace starsink::cli {

Signals::Signals() : waiter_(pthread_self()) {
  sigemptyset(&taken_);
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) sigaddset(&taken_, number);
  pthread_sigmask(SIG_BLOCK, &taken_, nullptr);
}

std::optional<int> Signals::wait(std::chrono::milliseconds timeout) {
  const timespec limit{timeout.count() / 1000, timeout.count() % 1000 * 1'000'000};
  const int number = sigtimedwait(&taken_, nullptr, &limit);
  if (number != SIGTERM && number != SIGINT) return std::nullopt;
  constexpr std::chrono::milliseconds kSameStop{1000};
  const auto now = std::chrono::steady_clock::now();
  if (number == last_signal_ && now - last_signal_at_ < kSameStop) return std::nullopt;
  last_signal_at_ = now;
  return last_signal_ = number;
}

void Signals::wake() const { pthread_kill(waiter_, SIGUSR1); }

}  // namespace starsink::cli
