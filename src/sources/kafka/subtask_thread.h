#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "sources/kafka/partition.h"

namespace starsink::sources::kafka {

/// The thread that makes one subtask's blocking calls, in order, so that the consumer's thread can keep polling. Its
/// destructor runs the work that is still queued.
class SubtaskThread {
 public:
  /// The thread calls `wake` when a step has ended, work has failed, or a full queue has drained.
  explicit SubtaskThread(std::function<void()> wake);

  /// Queues work that holds `bytes` of records. It never blocks, so the caller must check `stays_full`.
  void post(std::function<void()> work, size_t bytes, std::optional<std::promise<void>> done = {});
  /// Queues work, and returns a future that becomes ready when the work has succeeded or failed.
  std::future<void> post_step(std::function<void()> work);

  /// Waits up to `time` for room, and returns true if there is none. The queue then counts as full until half of it
  /// has drained.
  bool stays_full(Duration time);
  /// Throws the first error of any work. Later work still runs after an error.
  void throw_if_failed() const;

 private:
  static constexpr size_t kCapacityBytes = size_t{2} << 20;

  struct QueuedWork {
    std::function<void()> work;
    size_t bytes = 0;
    std::optional<std::promise<void>> done;
  };

  void serve(const std::stop_token& closing);

  const std::function<void()> wake_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable has_room_;
  std::deque<QueuedWork> queue_;
  size_t bytes_ = 0;
  bool full_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

inline bool is_done(const std::future<void>& step) { return step.wait_for(Duration(0)) == std::future_status::ready; }

}  // namespace starsink::sources::kafka
