#include "sources/kafka/subtask_thread.h"

#include <utility>

#include "starsink/error.h"

namespace starsink::sources::kafka {

SubtaskThread::SubtaskThread(size_t capacity, std::function<void()> wake)
    : capacity_(capacity), wake_(std::move(wake)), thread_([this] { serve(); }) {}

SubtaskThread::~SubtaskThread() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void SubtaskThread::post(std::function<void()> task, size_t bytes) { push({std::move(task), bytes}); }

std::future<void> SubtaskThread::post_step(std::function<void()> task) {
  std::promise<void> done;
  std::future<void> step = done.get_future();
  push({std::move(task), 0, std::move(done)});
  return step;
}

void SubtaskThread::push(Task task) {
  const std::lock_guard lock(mutex_);
  bytes_ += task.bytes;
  tasks_.push_back(std::move(task));
  has_work_.notify_one();
}

bool SubtaskThread::stays_full(Duration time) {
  std::unique_lock lock(mutex_);
  if (!full_) full_ = !has_room_.wait_for(lock, time, [this] { return bytes_ < capacity_; });
  return full_;
}

void SubtaskThread::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void SubtaskThread::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    run(task);
  }
}

void SubtaskThread::run(Task& task) {
  std::exception_ptr failure;
  try {
    task.work();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  bool drained = false;
  {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = failure;
    bytes_ -= task.bytes;
    drained = full_ && bytes_ <= capacity_ / 2;
    if (drained) full_ = false;
  }
  has_room_.notify_one();
  if (task.done) task.done->set_value();
  if (task.done || failure || drained) wake_();
}

}  // namespace starsink::sources::kafka
