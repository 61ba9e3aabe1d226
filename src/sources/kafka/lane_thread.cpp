#include "sources/kafka/lane_thread.h"

#include <utility>

namespace starsink::sources::kafka {

LaneThread::LaneThread(size_t capacity, std::function<void()> wake)
    : capacity_(capacity), wake_(std::move(wake)), thread_([this] { serve(); }) {}

LaneThread::~LaneThread() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void LaneThread::post(std::function<void()> task, size_t bytes) { push({std::move(task), bytes}); }

std::future<void> LaneThread::post_step(std::function<void()> task) {
  std::promise<void> done;
  std::future<void> step = done.get_future();
  push({std::move(task), 0, std::move(done)});
  return step;
}

void LaneThread::push(Task task) {
  const std::lock_guard lock(mutex_);
  bytes_ += task.bytes;
  tasks_.push_back(std::move(task));
  has_work_.notify_one();
}

bool LaneThread::stays_full(Duration patience) {
  std::unique_lock lock(mutex_);
  if (!full_) full_ = !has_room_.wait_for(lock, patience, [this] { return bytes_ < capacity_; });
  return full_;
}

void LaneThread::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void LaneThread::serve() {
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

void LaneThread::run(Task& task) {
  std::exception_ptr failure;
  try {
    task.work();
  } catch (...) {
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
