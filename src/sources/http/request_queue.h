#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "sources/http/message.h"
#include "sources/http/request_stream.h"

namespace starsink::sources::http {

/// A request with rows, from its arrival until it is answered.
struct QueuedRequest {
  std::string partition;  ///< The name under which its position is stored; empty if it has none.
  uint64_t position = 0;
  std::string body;
  BodyCharge charge;
  bool gzip = false;
  Respond respond;
  std::chrono::steady_clock::time_point deadline;  ///< The queue sets it.
};

/// The state that a source's request queues share.
class PartitionClaims {
 public:
  /// Under exactly-once every process claims this partition, so that a newer process fences an older one.
  static constexpr const char* kJobPartition = "http";

  explicit PartitionClaims(const config::Settings& settings)
      : exactly_once_(is_exactly_once(settings)), free_partitions_(settings.source.http.max_partitions) {}

  /// Whether a request can be taken only after `claim_job`.
  [[nodiscard]] bool needs_job(const QueuedRequest& request) const {
    return !has_job_ && (exactly_once_ || !request.partition.empty());
  }
  /// Claims kJobPartition under exactly-once, unless that has succeeded before. It blocks, and throws kConfig if the
  /// database that keeps positions is not known.
  void claim_job(Writer& writer);
  /// Counts one more named partition. Returns false if there are `source.max-partitions` already.
  bool reserve_partition();
  void unreserve_partitions(size_t count) { free_partitions_ += count; }

 private:
  const bool exactly_once_;
  std::mutex job_mutex_;
  std::atomic<bool> has_job_ = false;
  std::atomic<size_t> free_partitions_;
};

/// Queues one subtask's requests, and writes them. `run` makes every call that can block; any thread may call the other
/// methods. A named partition has only one request in flight, so that the next is checked against a stored position.
class RequestQueue {
 public:
  RequestQueue(SourceContext& context, size_t subtask, PartitionClaims& claims);

  /// Every request gets a reply: at once if the queue is full, and otherwise from `run`, the sink or `expire`.
  void offer(QueuedRequest request);
  /// Answers the requests that have waited too long, and returns how many still wait.
  size_t expire();
  /// Writes requests until `close` is called or the subtask fails. It answers them all, and returns the failure.
  std::optional<Error> run();
  void close();

 private:
  using Clock = std::chrono::steady_clock;
  using RequestPtr = std::shared_ptr<QueuedRequest>;
  struct NamedPartition {
    uint64_t stored = 0;
    bool busy = false;
  };

  void work_until_closed();
  /// Waits for a request that may start. Returns null if there is none and the queue is closed.
  RequestPtr next_request();
  void process(const RequestPtr& request);
  std::optional<Reply> claim(const QueuedRequest& request);
  std::optional<Reply> check_position(const QueuedRequest& request);
  void submit(const RequestPtr& request);
  void conclude(const RequestPtr& request, Reply reply, bool stored);
  /// Answers and removes the requests whose deadline is at or before `time`. The caller holds `mutex_`.
  void give_up(Clock::time_point time, std::string_view reason);

  SourceContext& context_;
  const size_t subtask_;
  Writer& writer_;
  std::optional<RequestStream> stream_;  ///< Exists only during `run`, because the queue outlives the pipeline.
  PartitionClaims& claims_;
  const size_t max_body_size_;
  const size_t max_queued_bytes_;
  const Config::Duration reply_timeout_;
  bool flushed_ = false;  ///< The final flush has ended, so nothing more may be written. Only `run` uses it.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<RequestPtr> queued_;   ///< In order of arrival. A request stays here while its partition is busy.
  std::list<RequestPtr> started_;  ///< Taken from the queue, and not answered yet.
  size_t queued_bytes_ = 0;
  std::map<std::string, NamedPartition> partitions_;
  bool closed_ = false;
};

}  // namespace starsink::sources::http
