#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <memory>
#include <thread>

namespace starsink::transport {

/// Starts a thread with asynchronous signals blocked. Signals are for the program to handle, and a write to a closed
/// socket must not raise SIGPIPE in it.
inline std::thread start_quiet_thread(std::function<void()> work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const auto restore = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> restorer(&before, restore);
  return std::thread(std::move(work));
}

}  // namespace starsink::transport
