#include "transport/sql_worker.h"

#include <condition_variable>
#include <mutex>
#include <optional>

#include "transport/quiet_thread.h"
#include "transport/sql_session.h"

namespace starsink::transport {

struct SqlWorker::Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<SqlRequest> request;  ///< Set until it is answered.
  std::function<void(SqlReply)> answer;
  bool closed = false;

  void serve(const SqlOptions& options) {
    std::optional<SqlSession> session;
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return closed || request; });
      if (closed) return;
      lock.unlock();
      SqlReply reply;
      try {
        if (!session) session.emplace(options);
        reply = session->run(*request);
      } catch (const std::exception& error) {
        reply = {.reach = Reach::kUnanswered, .error = error.what()};
      }
      lock.lock();
      request.reset();
      if (!closed) answer(std::move(reply));
    }
  }
};

SqlWorker::SqlWorker(SqlOptions options, std::function<void(SqlReply)> answer) : mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->answer = std::move(answer);
  thread_ = start_quiet_thread([mailbox = mailbox_, options = std::move(options)] { mailbox->serve(options); });
}

SqlWorker::~SqlWorker() {
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->closed = true;
  const bool busy = mailbox_->request.has_value();
  lock.unlock();
  mailbox_->changed.notify_one();
  if (busy) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void SqlWorker::start(SqlRequest request) {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->request = std::move(request);
  mailbox_->changed.notify_one();
}

}  // namespace starsink::transport
