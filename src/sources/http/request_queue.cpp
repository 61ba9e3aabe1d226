#include "sources/http/request_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/assertion.h"
#include "base/job_fault.h"
#include "base/text.h"

namespace starsink::sources::http {
namespace {

constexpr size_t kMinQueueBytes = 1 << 20;
constexpr size_t kRequestOverhead = 512;
constexpr const char* kNoDatabaseYet = "no request has named the database that keeps positions yet; set sink.database";

Reply success(std::string_view outcome, uint64_t position) {
  if (position == 0) return {200, fmt::format(R"({{"outcome":"{}"}})", outcome)};
  return {200, fmt::format(R"({{"outcome":"{}","position":{}}})", outcome, position)};
}

Reply shutting_down() { return refusal(503, "starsink is shutting down; send the request again later"); }

/// A request's share of the queue's size limit.
size_t charge_for(const QueuedRequest& request) { return request.body.size() + kRequestOverhead; }

/// Requests commit whole, so one that any table has is stored, even if a crash came before its number was.
uint64_t last_request(const StoredPositions& stored) {
  uint64_t last = stored.position ? stored.position->offset : 0;
  for (const TablePosition& table : stored.tables) last = std::max(last, table.position.offset);
  return last;
}

/// A client may drop a request that gets a 4xx, so none is given for a fault that is not the request's.
int status_for(const Error& error) {
  if (is_job_fault(error)) return 503;
  if (error.kind() == ErrorKind::kBadData || error.kind() == ErrorKind::kConfig) return 400;
  return error.kind() == ErrorKind::kDenied ? 403 : 503;
}

/// The reply to an error because of which nothing of the request was stored.
Reply refusal_for(const Error& error) {
  Reply reply = refusal(status_for(error), error.what());
  reply.table = error.table();
  return reply;
}

}  // namespace

void PartitionClaims::claim_job(Writer& writer) {
  const std::lock_guard lock(job_mutex_);
  if (!writer.knows_progress_database()) throw Error(ErrorKind::kConfig, kNoDatabaseYet);
  if (!has_job_ && exactly_once_) writer.resume({kJobPartition}, {.check_targets = false});
  has_job_ = true;
}

bool PartitionClaims::reserve_partition() {
  size_t left = free_partitions_;
  while (left > 0 && !free_partitions_.compare_exchange_weak(left, left - 1)) {
  }
  return left > 0;
}

RequestQueue::RequestQueue(SourceContext& context, size_t subtask, PartitionClaims& claims)
    : context_(context),
      subtask_(subtask),
      writer_(context.writer(subtask)),
      claims_(claims),
      max_body_size_(context.settings().source.http.max_body_size),
      max_queued_bytes_(std::max(context.settings().sink.buffer_size / 2, kMinQueueBytes)),
      reply_timeout_(context.settings().sink.flush_interval + context.settings().source.http.reply_timeout) {}

void RequestQueue::offer(QueuedRequest request) {
  const size_t charge = charge_for(request);
  const bool buffer_full = writer_.buffer_use() >= 1;
  const std::lock_guard lock(mutex_);
  if (closed_) return request.respond(shutting_down());
  if (buffer_full || (!queued_.empty() && queued_bytes_ + charge > max_queued_bytes_)) {
    return request.respond(refusal(429, "the buffer is full; send the request again later"));
  }
  request.deadline = Clock::now() + reply_timeout_;
  queued_.push_back(std::make_shared<QueuedRequest>(std::move(request)));
  queued_bytes_ += charge;
  changed_.notify_one();
}

size_t RequestQueue::expire() {
  const std::lock_guard lock(mutex_);
  give_up(Clock::now(), "StarRocks has not confirmed the request within source.reply-timeout");
  return queued_.size() + started_.size();
}

void RequestQueue::give_up(Clock::time_point time, std::string_view reason) {
  queued_.remove_if([&](const RequestPtr& request) {
    if (request->deadline > time) return false;
    queued_bytes_ -= charge_for(*request);
    request->respond(refusal(503, fmt::format("{}; send it again later", reason)));
    return true;
  });
  started_.remove_if([&](const RequestPtr& request) {
    if (request->deadline > time) return false;
    request->respond(unknown_outcome(fmt::format("{}; its rows may yet be stored", reason)));
    return true;
  });
}

void RequestQueue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

std::optional<Error> RequestQueue::run() {
  std::optional<Error> failure;
  try {
    stream_.emplace(context_, subtask_);
    work_until_closed();
    writer_.flush();
    flushed_ = true;
    work_until_closed();  // This answers resent requests that waited for the flush.
  } catch (const Error& error) {
    failure = error;
  }
  stream_.reset();
  const std::lock_guard lock(mutex_);
  closed_ = true;
  give_up(Clock::time_point::max(), "starsink stopped before StarRocks confirmed the request");
  return failure;
}

void RequestQueue::work_until_closed() {
  while (const RequestPtr request = next_request()) {
    try {
      process(request);
    } catch (const Error& error) {
      writer_.throw_if_failed();
      conclude(request, refusal_for(error), false);
    }
    std::string().swap(request->body);
    request->charge.reset();
  }
}

RequestQueue::RequestPtr RequestQueue::next_request() {
  const auto may_start = [this](const RequestPtr& request) {
    const auto partition = partitions_.find(request->partition);
    return partition == partitions_.end() || !partition->second.busy;
  };
  std::unique_lock lock(mutex_);
  auto next = queued_.end();
  changed_.wait(lock, [&] {
    next = std::ranges::find_if(queued_, may_start);
    return next != queued_.end() || closed_;
  });
  if (next == queued_.end()) return nullptr;
  queued_bytes_ -= charge_for(**next);
  started_.splice(started_.end(), queued_, next);
  return started_.back();
}

void RequestQueue::process(const RequestPtr& request) {
  auto answer = decompress_body(request->body, request->gzip, max_body_size_);
  if (!answer) answer = claim(*request);
  if (!answer && !request->partition.empty()) answer = check_position(*request);
  if (!answer && flushed_) answer = shutting_down();
  answer ? conclude(request, std::move(*answer), false) : submit(request);
}

std::optional<Reply> RequestQueue::claim(const QueuedRequest& request) {
  if (claims_.needs_job(request)) {
    if (trim(request.body).empty()) {
      if (request.partition.empty()) return success("stored", 0);
      return refusal(400, kNoDatabaseYet);
    }
    stream_->rehearse(request.body);  // Looking up its tables names the progress database.
    claims_.claim_job(writer_);
  }
  std::unique_lock lock(mutex_);
  if (request.partition.empty() || partitions_.contains(request.partition)) return std::nullopt;
  if (!claims_.reserve_partition()) {
    return refusal(429, "there are source.max-partitions named partitions already; reuse a name, or raise the option");
  }
  // A claim takes several round trips, so all the new names in the queue share one.
  std::vector<std::string> names{request.partition};
  for (const RequestPtr& other : queued_) {
    const std::string& name = other->partition;
    const bool is_new = !name.empty() && !partitions_.contains(name) && std::ranges::find(names, name) == names.end();
    if (is_new && claims_.reserve_partition()) names.push_back(name);
  }
  lock.unlock();
  try {
    // No client can send a dropped table's rows again, so such a table must not stop the job.
    const auto stored = writer_.resume(names, {.check_targets = false, .either_semantic = true});
    lock.lock();
    for (size_t i = 0; i < names.size(); ++i) partitions_[names[i]].stored = last_request(stored[i]);
  } catch (const Error&) {
    claims_.unreserve_partitions(names.size());
    throw;
  }
  return std::nullopt;
}

std::optional<Reply> RequestQueue::check_position(const QueuedRequest& request) {
  const std::lock_guard lock(mutex_);
  const uint64_t stored = partitions_.at(request.partition).stored;
  if (request.position <= stored) return success("already-stored", request.position);
  if (request.position == stored + 1) return std::nullopt;
  return position_gap(request.position, stored + 1);
}

void RequestQueue::submit(const RequestPtr& request) {
  std::optional<Position> position;
  if (!request->partition.empty()) {
    position = Position{request->position};
    const std::lock_guard lock(mutex_);
    NamedPartition& partition = partitions_.at(request->partition);
    STARSINK_ASSERT(!partition.busy && request->position == partition.stored + 1);
    partition.busy = true;
  }
  stream_->submit(request->partition, request->body, std::move(position), [this, request](const Error* error) {
    if (error == nullptr) return conclude(request, success("stored", request->position), true);
    const bool rejected = error->kind() == ErrorKind::kBadData;
    conclude(request, rejected ? refusal_for(*error) : unknown_outcome(error->what()), false);
  });
}

void RequestQueue::conclude(const RequestPtr& request, Reply reply, bool stored) {
  const std::lock_guard lock(mutex_);
  if (const auto partition = partitions_.find(request->partition); partition != partitions_.end()) {
    // A gap here would make the client's missing request look stored.
    STARSINK_ASSERT(!stored || request->position == partition->second.stored + 1);
    if (stored) partition->second.stored = request->position;
    partition->second.busy = false;
    changed_.notify_one();
  }
  if (const auto waiting = std::ranges::find(started_, request); waiting != started_.end()) {
    request->respond(std::move(reply));
    started_.erase(waiting);
  }
}

}  // namespace starsink::sources::http
