#pragma once

#include <optional>
#include <string>

#include "sources/kafka/consumer.h"
#include "sources/kafka/topics.h"
#include "starsink/error.h"

namespace starsink::sources::kafka {

/// Reads the cluster's metadata now and then, and so also learns whether the brokers answer.
class ClusterWatch {
 public:
  /// Once the brokers have answered, they may be away for up to `outage_limit`.
  ClusterWatch(Consumer& consumer, const Topics& topics, Duration outage_limit, Consumer::Log log);

  /// The pipeline's topics, if it was time to ask and the brokers answered. Throws kUnavailable or kDenied when they
  /// have failed for too long. Poll the consumer between calls, so that it hears of the cause.
  std::optional<TopicMetadata> look();
  void look_soon() { next_look_ = {}; }
  [[nodiscard]] Clock::time_point next_look() const;
  [[nodiscard]] bool reachable() const { return has_answered_ && !failing_since_; }

 private:
  void throw_if_timed_out() const;
  [[nodiscard]] std::string brokers() const;

  Consumer& consumer_;
  const Topics& topics_;
  const Duration outage_limit_;
  const Duration interval_;
  const Consumer::Log log_;
  Clock::time_point last_look_;
  Clock::time_point next_look_;
  std::optional<Clock::time_point> failing_since_;
  bool has_answered_ = false;
};

/// What in `listing` keeps the pipeline from running at all.
std::optional<Error> metadata_problem(const config::KafkaSettings& settings, const TopicMetadata& metadata);
/// A line for each named topic, or for a pattern, that `listing` lacks.
std::vector<std::string> missing_topics(const config::KafkaSettings& settings, const TopicMetadata& metadata);

}  // namespace starsink::sources::kafka
