#include "sink/worker.h"

#include "base/exceptions.h"
#include "base/job_fault.h"
#include "sink/protocol/startup.h"
#include "starrocks/addresses.h"
#include "transport/quiet_thread.h"

namespace starsink::sink {
namespace {

constexpr Duration kLookInterval{1000};

// The queued work owns its promise. If the subtask stops and drops the work, the broken promise wakes the caller.
using Promise = std::shared_ptr<std::promise<std::optional<Error>>>;

Task<> fulfil(Promise promise, const std::function<Task<>(Committer&)>& work, Committer& committer) {
  std::optional<Error> error;
  try {
    co_await work(committer);
  } catch (const CallbackError& thrown) {
    committer.note_failure(thrown);
    error = thrown;
  } catch (const Error& thrown) {
    error = thrown;
  } catch (...) {
    error = current_error();
    committer.note_failure(*error);
  }
  // If the work has failed the subtask, the row log must have that failure before the caller goes on.
  committer.pump();
  promise->set_value(std::move(error));
}

}  // namespace

transport::Instant deadline_after(Timeout timeout) {
  return std::chrono::steady_clock::now() + transport::bounded(timeout.value_or(Duration::max()));
}

Error timeout_error() {
  return Error::in_doubt(ErrorKind::kUnavailable,
                         "the timeout expired before the rows were known to be stored; allow more time, or look for "
                         "the cause in the sink's log");
}

Worker::Worker(Context& context)
    : log_(context.config.buffer_size, [this] { post([this] { committer_->pump(); }); }),
      loop_(std::make_unique<transport::EventLoop>(context.config, starrocks::sql_options(context.config))),
      watch_(*loop_, context),
      committer_(std::make_unique<Committer>(watch_, context, log_)) {
  if (context.config.flush_interval > kLookInterval) look_for_rows();
  thread_ = transport::start_quiet_thread([this, loop = loop_.get()] {
    try {
      while (running_) loop->run_once();
    } catch (...) {
      committer_->note_failure(current_error());
      log_.fail(current_error());
    }
    std::unique_lock lock(mutex_);
    auto ended = std::move(loop_);
    lock.unlock();
    ended.reset();
    watch_.forget_requests();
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

void Worker::look_for_rows() {
  watch_.after(kLookInterval, [this] {
    committer_->look_for_rows();
    look_for_rows();
  });
}

void Worker::run(const std::function<Task<>(Committer&)>& work, transport::Instant deadline) {
  log_.throw_if_failed();
  auto promise = std::make_shared<Promise::element_type>();
  auto ended = promise->get_future();
  post([this, &work, owned = std::move(promise)] { committer_->spawn(fulfil(owned, work, *committer_)); });
  const std::optional<Error> error = await(std::move(ended), deadline);
  if (!error) return;
  // The work asks the server questions of starsink's own, which no row can make it refuse.
  if (error->kind() == ErrorKind::kConfig || error->kind() == ErrorKind::kDenied) throw JobFault(*error);
  throw Error(*error);
}

std::string Worker::connect() {
  return ask<std::string>([](Committer& committer) { return connect_to_server(committer.session()); });
}

std::future<FlushResult> Worker::start_flush() {
  auto promise = std::make_shared<std::promise<FlushResult>>();
  auto ended = promise->get_future();
  post([this, owned = std::move(promise)] {
    Committer& committer = *committer_;
    const TxnNumber end = committer.count_ended();
    committer.flush([&committer, owned, end](const Error* /*in_the_log*/) {
      owned->set_value({end, committer.unreported_label()});
    });
  });
  return ended;
}

void Worker::note_reported(const FlushResult& flushed) {
  post([this, end = flushed.end] { committer_->note_reported(end); });
}

void Worker::request_flush() {
  post([this] { committer_->flush({}); });
}

}  // namespace starsink::sink
