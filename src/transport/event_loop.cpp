#include "transport/event_loop.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace starsink::transport {

EventLoop::EventLoop(const Config& config, SqlOptions sql) : http_(config), sql_options_(std::move(sql)) {
  std::random_device entropy;
  std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
  random_.seed(seed);
}

void EventLoop::run_once() {
  constexpr Duration kLongestWait{60'000};
  const Duration until_due =
      timers_.empty() ? kLongestWait : std::chrono::ceil<Duration>(timers_.begin()->first - now());
  http_.poll(std::clamp(until_due, Duration::zero(), kLongestWait));

  std::unique_lock lock(mutex_);
  const auto posted = std::exchange(posted_, {});
  lock.unlock();
  for (const auto& work : posted) work();

  for (const Instant time = now(); !timers_.empty() && timers_.begin()->first <= time;) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

void EventLoop::post(std::function<void()> work) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(work));
  const bool first = posted_.size() == 1;
  lock.unlock();
  if (first) http_.wake();
}

void EventLoop::send(const HttpRequest& request, std::function<void(HttpReply)> done) {
  http_.send(request, std::move(done));
}

void EventLoop::send(const SqlRequest& request, std::function<void(SqlReply)> done) {
  queries_.push_back({&request, std::move(done)});
  if (queries_.size() == 1) start_query();
}

void EventLoop::start_query() {
  if (!sql_worker_) {
    sql_worker_.emplace(sql_options_, [this, generation = sql_generation_](SqlReply answer) {
      post([this, generation, reply = std::move(answer)]() mutable {
        if (generation != sql_generation_) return;
        timers_.erase(query_deadline_);
        finish_query(std::move(reply));
      });
    });
  }
  const Duration timeout = queries_.front().request->timeout;
  query_deadline_ = timers_.emplace(now() + timeout, [this, timeout] {
    ++sql_generation_;
    sql_worker_.reset();
    const std::string hosts = join(sql_options_.hosts, ", ");
    std::rotate(sql_options_.hosts.begin(), sql_options_.hosts.begin() + 1, sql_options_.hosts.end());
    finish_query({.reach = Reach::kUnanswered, .error = fmt::format("{}: no answer in {} ms", hosts, timeout.count())});
  });
  sql_worker_->start(*queries_.front().request);
}

void EventLoop::finish_query(SqlReply reply) {
  const auto done = std::move(queries_.front().done);
  queries_.pop_front();
  if (!queries_.empty()) start_query();
  done(std::move(reply));
}

void EventLoop::after(Duration delay, std::function<void()> done) { timers_.emplace(now() + delay, std::move(done)); }

WallTime EventLoop::wall_time() { return std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now()); }

}  // namespace starsink::transport
