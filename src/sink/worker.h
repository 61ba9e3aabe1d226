#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "sink/commit/committer.h"
#include "transport/event_loop.h"

namespace starsink::sink {

/// A committer on a thread of its own, and the ways in from other threads.
class Worker {
 public:
  explicit Worker(Context& context);
  ~Worker();

  RowLog& log() { return log_; }

  /// Runs a task on the subtask's thread, and blocks until it ends. Throws what it throws.
  void run(const std::function<Task<>(Committer&)>& work);
  template <typename Result>
  Result ask(const std::function<Task<Result>(Committer&)>& work) {
    std::optional<Result> result;
    run([&](Committer& committer) -> Task<> { result.emplace(co_await work(committer)); });
    return std::move(result).value();
  }

  /// Starts a flush. Once the future is ready, `RowLog::throw_if_failed` has the result.
  std::future<void> start_flush();
  void request_flush();
  void flush();

  /// Ends the thread at once, and makes later and blocked calls throw `reason`, unless there is an earlier failure.
  void stop(const Error& reason);

 private:
  void post(std::function<void()> work);

  RowLog log_;
  std::mutex mutex_;
  std::unique_ptr<transport::EventLoop> loop_;  // Guarded by mutex_; null once stopped.
  std::unique_ptr<Committer> committer_;        // For the thread only.
  bool running_ = true;                         // For the thread only.
  std::once_flag stopped_;
  std::thread thread_;
};

}  // namespace starsink::sink
