#include "sink/worker.h"

#include "starrocks/addresses.h"
#include "transport/quiet_thread.h"

namespace starsink::sink {
namespace {

// A promise is shared so that work which is dropped, when the subtask stops, breaks it and wakes its caller.
using Promise = std::shared_ptr<std::promise<void>>;

Task<> fulfil(Promise promise, const std::function<Task<>(Committer&)>& work, Committer& committer) {
  std::exception_ptr error;
  try {
    co_await work(committer);
  } catch (...) {
    error = std::current_exception();
  }
  // If the work has failed the subtask, that must show before its caller goes on.
  committer.pump();
  if (error) {
    promise->set_exception(std::move(error));
  } else {
    promise->set_value();
  }
}

}  // namespace

Worker::Worker(Context& context)
    : log_(context.config.buffer_size, [this] { post([this] { committer_->pump(); }); }),
      loop_(std::make_unique<transport::EventLoop>(starrocks::http_options(context.config),
                                                   starrocks::sql_options(context.config))),
      committer_(std::make_unique<Committer>(*loop_, context, log_)) {
  thread_ = transport::start_quiet_thread([this, loop = loop_.get()] {
    try {
      while (running_) loop->run_once();
    } catch (const std::exception& error) {
      log_.fail({ErrorKind::kIo, std::string("a subtask failed: ") + error.what()});
    }
    std::unique_lock lock(mutex_);
    auto ended = std::move(loop_);
    lock.unlock();
    ended.reset();
    committer_.reset();
  });
}

Worker::~Worker() { stop({ErrorKind::kUsage, "the sink is closed"}); }

void Worker::stop(const Error& reason) {
  log_.fail(reason);
  std::call_once(stopped_, [this] {
    post([this] { running_ = false; });
    thread_.join();
  });
}

void Worker::post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (loop_) loop_->post(std::move(work));
}

void Worker::run(const std::function<Task<>(Committer&)>& work) {
  log_.throw_if_failed();
  auto promise = std::make_shared<std::promise<void>>();
  auto ended = promise->get_future();
  post([this, &work, owned = std::move(promise)] { committer_->spawn(fulfil(owned, work, *committer_)); });
  ended.wait();
  log_.throw_if_failed();
  ended.get();
}

std::future<void> Worker::start_flush() {
  auto promise = std::make_shared<std::promise<void>>();
  auto ended = promise->get_future();
  post([this, owned = std::move(promise)] {
    committer_->flush([owned](const Error* /*in_the_log*/) { owned->set_value(); });
  });
  return ended;
}

void Worker::request_flush() {
  post([this] { committer_->flush({}); });
}

void Worker::flush() {
  start_flush().wait();
  log_.throw_if_failed();
}

}  // namespace starsink::sink
