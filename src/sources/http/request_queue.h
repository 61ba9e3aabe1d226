#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "sources/http/message.h"
#include "sources/http/request_stream.h"

namespace starsink::sources::http {

/// A received request, on its way to a lane.
struct Submission {
  std::string partition;  ///< The name under which its position is stored; empty if it has none.
  uint64_t position = 0;
  std::string body;
  bool gzip = false;
  Respond respond;
};

/// What the workers of one source share under exactly-once.
class PartitionClaims {
 public:
  /// Every process claims this partition, so a newer one takes the job from an older one.
  static constexpr const char* kJobPartition = "http";

  explicit PartitionClaims(size_t max_partitions) : free_partitions_(max_partitions) {}

  /// Does nothing once it has succeeded. Blocks, and throws what Writer::claim does.
  void claim_job(Writer& writer);
  [[nodiscard]] bool has_job() const { return has_job_; }
  /// Whether one more named partition fits.
  bool reserve_partition();
  void unreserve_partitions(size_t count) { free_partitions_ += count; }

 private:
  std::mutex job_mutex_;
  std::atomic<bool> has_job_ = false;
  std::atomic<size_t> free_partitions_;
};

/// One lane's queue of requests. `run` makes every call that can block; the other methods are quick, and safe from any
/// thread. A named partition has one request in flight, so its next request is judged by what is really stored.
class RequestQueue : public std::enable_shared_from_this<RequestQueue> {
 public:
  /// `claims` is null under at-least-once.
  RequestQueue(SourceContext& context, size_t subtask, PartitionClaims* claims);

  /// Every request is answered: at once if there is no room, or else by `run`, the sink or `expire`.
  void offer(Submission submission);
  /// Answers the requests that have waited too long, and returns how many still wait.
  size_t expire();
  /// Returns after `close`, with every request answered. Throws the lane's failure.
  void run();
  void close();

 private:
  using Clock = std::chrono::steady_clock;
  struct QueuedRequest : Submission {
    Clock::time_point deadline;
    size_t charge = 0;  ///< Its share of `queued_bytes_`.
  };
  using RequestPtr = std::shared_ptr<QueuedRequest>;
  struct NamedPartition {
    uint64_t stored = 0;
    bool busy = false;
  };

  void work_until_idle(bool wait_for_close);
  RequestPtr next_request(bool wait_for_close);
  void process(const RequestPtr& request);
  std::optional<Reply> claim(const QueuedRequest& request);
  std::optional<Reply> judge_position(const QueuedRequest& request);
  void submit(const RequestPtr& request);
  void conclude(const RequestPtr& request, Reply reply, bool stored);
  /// Answers and forgets the jobs whose deadline is at or before `time`. Needs `mutex_`.
  void give_up(Clock::time_point time, std::string_view reason);

  SourceContext& context_;
  const size_t subtask_;
  Writer& writer_;
  std::optional<RequestStream> stream_;  ///< Exists only during `run`, because the queue outlives the pipeline.
  PartitionClaims* claims_;
  const size_t max_body_size_;
  const size_t max_queued_bytes_;
  const Config::Duration reply_timeout_;
  bool flushed_ = false;  ///< The last flush is over, so nothing more may be submitted. For `run` only.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<RequestPtr> queued_;   ///< In order of arrival, behind a busy partition or not.
  std::list<RequestPtr> started_;  ///< Taken from the queue, and not answered yet.
  size_t queued_bytes_ = 0;
  std::map<std::string, NamedPartition> partitions_;
  bool closed_ = false;
};

/// The reply to a request that comes too late for this process.
Reply shutting_down();

}  // namespace starsink::sources::http
