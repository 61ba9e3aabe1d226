#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/regex.h"
#include "config/settings.h"
#include "sources/kafka/consumer.h"
#include "starsink/error.h"

namespace starsink::sources::kafka {

/// The topics that a pipeline reads, its transaction topic included. Safe to share between threads.
class Topics {
 public:
  /// Throws kConfig on a malformed pattern.
  explicit Topics(const config::KafkaSettings& settings);

  [[nodiscard]] bool covers(std::string_view topic) const;

 private:
  std::set<std::string, std::less<>> named_;
  /// starsink matches topic names itself, because librdkafka's regex dialect depends on how it was built, and because
  /// librdkafka does not report which topics matched.
  std::optional<Regex> pattern_;
};

/// Refreshes the metadata of the pipeline's topics periodically, which also shows whether the brokers are reachable.
class TopicWatch {
 public:
  TopicWatch(Consumer& consumer, const config::Settings& settings, Consumer::Log log);

  /// Returns the metadata if a refresh was due and succeeded. Throws kUnavailable or kDenied once refreshes have failed
  /// for `sink.retry.timeout`. Poll the consumer between calls, because it learns of connection errors only then.
  std::optional<TopicMetadata> refresh();
  void refresh_soon() { next_refresh_ = {}; }
  [[nodiscard]] Clock::time_point next_refresh() const;
  [[nodiscard]] bool reachable() const { return has_answered_ && !failing_since_; }

 private:
  void throw_if_timed_out() const;
  [[nodiscard]] std::string brokers() const;

  Consumer& consumer_;
  const Topics topics_;
  const Duration outage_limit_;
  const Duration interval_;
  const Consumer::Log log_;
  Clock::time_point last_refresh_;
  Clock::time_point next_refresh_;
  std::optional<Clock::time_point> failing_since_;
  bool has_answered_ = false;
};

/// Returns an error if the transaction topic has more than one partition.
std::optional<Error> metadata_problem(const config::KafkaSettings& settings, const TopicMetadata& metadata);
/// Returns a message for each configured topic that does not exist, and for a pattern that matches no topic.
std::vector<std::string> missing_topics(const config::KafkaSettings& settings, const TopicMetadata& metadata);

}  // namespace starsink::sources::kafka
