#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <memory>
#include <system_error>
#include <thread>

#include "base/resources.h"

namespace starsink::transport {

/// Starts a thread with asynchronous signals blocked. Signals are for the program to handle, and a write to a closed
/// socket must not raise SIGPIPE in it. Throws kExhausted if it cannot.
inline std::thread start_quiet_thread(std::function<void()> work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const auto restore = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> restorer(&before, restore);
  try {
    return std::thread(std::move(work));
  } catch (const std::system_error&) {
    throw exhausted(Resource::kThreads);
  }
}

}  // namespace starsink::transport
