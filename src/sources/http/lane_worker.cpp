#include "sources/http/lane_worker.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sources/http/unpack.h"

namespace starsink::sources::http {
namespace {

constexpr size_t kMinQueueBytes = 1 << 20;
constexpr size_t kJobOverhead = 512;

Reply success(std::string_view outcome, uint64_t position) {
  Reply reply{200, fmt::format(R"({{"outcome":"{}"}})", outcome)};
  return position == 0 ? reply : with_field(std::move(reply), "position", position);
}

/// For an error that kept a request out of the buffer.
Reply refusal_for(const Error& error) {
  const bool about_the_body = error.kind() == ErrorKind::kBadData || error.kind() == ErrorKind::kConfig;
  return refusal(about_the_body ? 400 : error.kind() == ErrorKind::kDenied ? 403 : 503, error.what());
}

}  // namespace

Reply shutting_down() { return refusal(503, "starsink is shutting down; send the request again later"); }

void PartitionClaims::claim_job(Lane& lane) {
  const std::lock_guard lock(job_mutex_);
  if (!has_job_) lane.claim({kJobPartition});
  has_job_ = true;
}

bool PartitionClaims::take_slot() {
  size_t slots = free_slots_;
  while (slots > 0 && !free_slots_.compare_exchange_weak(slots, slots - 1)) {
  }
  return slots > 0;
}

LaneWorker::LaneWorker(const config::Settings& settings, Lane& lane, PartitionClaims* claims)
    : lane_(lane),
      claims_(claims),
      max_body_size_(settings.source.http.max_body_size),
      max_queued_bytes_(std::max(settings.sink.buffer_size / 2, kMinQueueBytes)),
      patience_(settings.sink.flush_interval + settings.source.http.reply_timeout) {}

void LaneWorker::offer(Submission submission) {
  const size_t charge = submission.body.size() + kJobOverhead;
  const bool buffer_full = lane_.buffer_use() >= 1;
  const std::lock_guard lock(mutex_);
  if (closed_) return submission.respond(shutting_down());
  if (buffer_full || (!queued_.empty() && queued_bytes_ + charge > max_queued_bytes_)) {
    return submission.respond(refusal(429, "the buffer is full; send the request again later"));
  }
  queued_.push_back(
      std::make_shared<QueuedRequest>(QueuedRequest{std::move(submission), Clock::now() + patience_, charge}));
  queued_bytes_ += charge;
  changed_.notify_one();
}

size_t LaneWorker::expire() {
  const std::lock_guard lock(mutex_);
  give_up(Clock::now(), "StarRocks has not confirmed the request within source.reply-timeout");
  return queued_.size() + started_.size();
}

void LaneWorker::give_up(Clock::time_point time, std::string_view reason) {
  queued_.remove_if([&](const RequestPtr& job) {
    if (job->deadline > time) return false;
    queued_bytes_ -= job->charge;
    job->respond(refusal(503, fmt::format("{}; send it again later", reason)));
    return true;
  });
  started_.remove_if([&](const RequestPtr& job) {
    if (job->deadline > time) return false;
    job->respond(unknown_outcome(fmt::format("{}; its rows may yet be stored", reason)));
    return true;
  });
}

void LaneWorker::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

void LaneWorker::run() {
  std::exception_ptr failure;
  try {
    work_until_idle(/*wait_for_close=*/true);
    lane_.flush();
    flushed_ = true;
    work_until_idle(/*wait_for_close=*/false);  // Resends that waited for the flush.
  } catch (...) {
    failure = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  closed_ = true;
  give_up(Clock::time_point::max(), "starsink stopped before StarRocks confirmed the request");
  if (failure) std::rethrow_exception(failure);
}

void LaneWorker::work_until_idle(bool wait_for_close) {
  while (const RequestPtr job = next_job(wait_for_close)) {
    try {
      process(job);
    } catch (const Error& error) {
      lane_.throw_if_failed();
      conclude(job, refusal_for(error), false);
    }
    std::string().swap(job->body);
  }
}

LaneWorker::RequestPtr LaneWorker::next_job(bool wait_for_close) {
  const auto may_start = [this](const RequestPtr& job) {
    const auto partition = partitions_.find(job->partition);
    return partition == partitions_.end() || !partition->second.busy;
  };
  std::unique_lock lock(mutex_);
  auto next = queued_.end();
  changed_.wait(lock, [&] {
    next = std::ranges::find_if(queued_, may_start);
    return next != queued_.end() || closed_ || !wait_for_close;
  });
  if (next == queued_.end()) return nullptr;
  queued_bytes_ -= (*next)->charge;
  started_.splice(started_.end(), queued_, next);
  return started_.back();
}

void LaneWorker::process(const RequestPtr& job) {
  auto answer = unpack(job->body, job->gzip, max_body_size_);
  if (!answer && claims_ != nullptr) answer = claim(*job);
  if (!answer && !job->partition.empty()) answer = judge_position(*job);
  if (!answer && flushed_) answer = shutting_down();
  answer ? conclude(job, std::move(*answer), false) : submit(job);
}

std::optional<Reply> LaneWorker::claim(const QueuedRequest& job) {
  if (!claims_->has_job()) {
    if (trim(job.body).empty()) {
      if (job.partition.empty()) return success("stored", 0);
      return refusal(400, "no request has named the database that keeps positions yet; set sink.database");
    }
    lane_.rehearse(job.body);  // Its tables tell which database holds the claims.
    claims_->claim_job(lane_);
  }
  std::unique_lock lock(mutex_);
  if (job.partition.empty() || partitions_.contains(job.partition)) return std::nullopt;
  if (!claims_->take_slot()) {
    return refusal(429, "there are source.max-partitions named partitions already; reuse a name, or raise the option");
  }
  // A claim takes several round trips, so all the new names in the queue share one.
  std::vector<std::string> names{job.partition};
  for (const RequestPtr& other : queued_) {
    const std::string& name = other->partition;
    const bool is_new = !name.empty() && !partitions_.contains(name) && std::ranges::find(names, name) == names.end();
    if (is_new && claims_->take_slot()) names.push_back(name);
  }
  lock.unlock();
  try {
    const auto positions = lane_.claim(names);
    lock.lock();
    for (size_t i = 0; i < names.size(); ++i) partitions_[names[i]].stored = positions[i].value_or(Position{}).offset;
  } catch (const Error&) {
    claims_->return_slots(names.size());
    throw;
  }
  return std::nullopt;
}

std::optional<Reply> LaneWorker::judge_position(const QueuedRequest& job) {
  const std::lock_guard lock(mutex_);
  const uint64_t stored = partitions_.at(job.partition).stored;
  if (job.position <= stored) return success("already-stored", job.position);
  if (job.position == stored + 1) return std::nullopt;
  Reply reply = refusal(409, fmt::format("position {} leaves a gap; send position {} next", job.position, stored + 1));
  reply.headers["Starsink-Expected-Position"] = std::to_string(stored + 1);
  return with_field(std::move(reply), "expected", stored + 1);
}

void LaneWorker::submit(const RequestPtr& job) {
  std::optional<Position> position;
  if (!job->partition.empty()) {
    position = Position{job->position};
    const std::lock_guard lock(mutex_);
    partitions_.at(job->partition).busy = true;
  }
  lane_.submit(job->partition, job->body, std::move(position), [self = shared_from_this(), job](const Error* error) {
    if (error == nullptr) return self->conclude(job, success("stored", job->position), true);
    const bool rejected = error->kind() == ErrorKind::kBadData;
    self->conclude(job, rejected ? refusal_for(*error) : unknown_outcome(error->what()), false);
  });
}

void LaneWorker::conclude(const RequestPtr& job, Reply reply, bool stored) {
  const std::lock_guard lock(mutex_);
  if (const auto partition = partitions_.find(job->partition); partition != partitions_.end()) {
    if (stored) partition->second.stored = job->position;
    partition->second.busy = false;
    changed_.notify_one();
  }
  if (const auto waiting = std::ranges::find(started_, job); waiting != started_.end()) {
    job->respond(std::move(reply));
    started_.erase(waiting);
  }
}

}  // namespace starsink::sources::http
