#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "sink/commit/committer.h"
#include "sink/stall_watch.h"
#include "transport/event_loop.h"

namespace starsink::sink {

/// The moment at which a timeout that starts now expires. Without a timeout, that is decades away.
transport::Instant deadline_after(Timeout timeout);
/// The error for a wait that has reached its deadline.
Error timeout_error();

/// The state of a subtask whose flush has succeeded.
struct FlushResult {
  TxnNumber end = 0;             ///< One past the last source transaction that the flush waited for.
  std::string unreported_label;  ///< See `Committer::unreported_label`.
};

/// Runs one subtask's committer on a thread of its own, and passes it work from other threads.
class Worker {
 public:
  explicit Worker(Context& context);
  ~Worker();

  RowLog& log() { return log_; }
  [[nodiscard]] std::vector<StalledRequest> stalled() const { return watch_.stalled(); }

  /// Runs a task on the subtask's thread, blocks until it ends, and throws the Error that it throws. Any other
  /// exception, and any exception from one of the program's callbacks, also fails the subtask.
  /// If the deadline passes first, `work` must live until `stop` has returned.
  void run(const std::function<Task<>(Committer&)>& work, transport::Instant deadline = deadline_after(std::nullopt));
  /// Like `run`, for a task that returns a value.
  template <typename Result>
  Result ask(const std::function<Task<Result>(Committer&)>& work) {
    std::optional<Result> result;
    run([&](Committer& committer) -> Task<> { result.emplace(co_await work(committer)); });
    return std::move(result).value();
  }

  /// Runs `connect_to_server`, and returns the version that the server reports.
  std::string connect();

  /// Starts a flush. When the future is ready, `RowLog::throw_if_failed` tells whether the flush failed.
  std::future<FlushResult> start_flush();
  /// Call this when the program's call that ran the flush is about to succeed. Until then, an error counts the flushed
  /// rows in `Error::may_have_committed`.
  void note_reported(const FlushResult& flushed);
  /// Starts a flush that nobody waits for.
  void request_flush();
  /// Waits for the result of work on the subtask's thread. Throws the subtask's failure if it has one, and otherwise
  /// `timeout_error` if the deadline passes first.
  template <typename Result>
  Result await(std::future<Result> ended, transport::Instant deadline) const {
    const bool in_time = ended.wait_until(deadline) == std::future_status::ready;
    log_.throw_if_failed();
    if (!in_time) throw timeout_error();
    return ended.get();
  }

  /// Ends the thread without waiting for commits. Blocked and later calls throw `reason`, unless the subtask had
  /// already failed.
  void stop(const Error& reason);

 private:
  void post(std::function<void()> work);
  /// Has the committer read the log every second, so that `RowLog::oldest_row` does not wait for a longer flush
  /// interval.
  void look_for_rows();

  RowLog log_;
  std::mutex mutex_;
  std::unique_ptr<transport::EventLoop> loop_;  // Guarded by mutex_; null once stopped.
  StallWatch watch_;
  std::unique_ptr<Committer> committer_;  // Used only on the subtask's thread.
  bool running_ = true;                   // Used only on the subtask's thread.
  std::once_flag stopped_;
  std::thread thread_;
};

}  // namespace starsink::sink
