#include "sources/kafka/subtask_thread.h"

#include <utility>

#include "starsink/error.h"

namespace starsink::sources::kafka {

SubtaskThread::SubtaskThread(std::function<void()> wake)
    : wake_(std::move(wake)), thread_([this](const std::stop_token& closing) { serve(closing); }) {}

void SubtaskThread::post(std::function<void()> work, size_t bytes, std::optional<std::promise<void>> done) {
  const std::lock_guard lock(mutex_);
  bytes_ += bytes;
  queue_.push_back({std::move(work), bytes, std::move(done)});
  has_work_.notify_one();
}

std::future<void> SubtaskThread::post_step(std::function<void()> work) {
  std::promise<void> done;
  std::future<void> step = done.get_future();
  post(std::move(work), 0, std::move(done));
  return step;
}

bool SubtaskThread::stays_full(Duration time) {
  std::unique_lock lock(mutex_);
  if (!full_) full_ = !has_room_.wait_for(lock, time, [this] { return bytes_ < kCapacityBytes; });
  return full_;
}

void SubtaskThread::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void SubtaskThread::serve(const std::stop_token& closing) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!has_work_.wait(lock, closing, [this] { return !queue_.empty(); })) return;
    QueuedWork next = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();

    std::exception_ptr failure;
    try {
      next.work();
    } catch (const Error&) {
      failure = std::current_exception();
    }

    lock.lock();
    if (!failure_) failure_ = failure;
    bytes_ -= next.bytes;
    const bool drained = full_ && bytes_ <= kCapacityBytes / 2;
    if (drained) full_ = false;
    lock.unlock();

    has_room_.notify_one();
    if (next.done) next.done->set_value();
    if (next.done || failure || drained) wake_();
  }
}

}  // namespace starsink::sources::kafka
