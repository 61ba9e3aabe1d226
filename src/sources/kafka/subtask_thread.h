#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>

#include "sources/kafka/partition.h"

namespace starsink::sources::kafka {

/// A lane's thread. It makes the calls that may block, in order, so that the consumer's thread can go on polling.
class SubtaskThread {
 public:
  /// `wake` tells the consumer's thread that a step is done, a task has failed, or a full queue has drained.
  SubtaskThread(size_t capacity, std::function<void()> wake);
  /// Runs the tasks that are left.
  ~SubtaskThread();

  /// Queues a task that holds `bytes` of records. Never blocks: the caller keeps to the capacity.
  void post(std::function<void()> task, size_t bytes);
  /// Queues a task whose end the caller wants to know of, whether it fails or not.
  std::future<void> post_step(std::function<void()> task);

  /// Whether the queue has filled up and stayed so for `patience`. It then counts as full until half has drained.
  bool stays_full(Duration time);
  /// Throws what the first task to fail threw. Later tasks run all the same.
  void throw_if_failed() const;

 private:
  struct Task {
    std::function<void()> work;
    size_t bytes = 0;
    std::optional<std::promise<void>> done;
  };

  void push(Task task);
  void serve();
  void run(Task& task);

  const size_t capacity_;
  const std::function<void()> wake_;
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<Task> tasks_;
  size_t bytes_ = 0;
  bool full_ = false;
  bool closing_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

inline bool is_done(const std::future<void>& step) { return step.wait_for(Duration(0)) == std::future_status::ready; }

}  // namespace starsink::sources::kafka
