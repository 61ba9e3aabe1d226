#include "sources/kafka/cluster_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace starsink::sources::kafka {
namespace {

constexpr Duration kFirstContactLimit{14'000};
constexpr Duration kLookAgainAfter{500};
constexpr Duration kLongestInterval{300'000};

Duration refresh_interval(const Consumer& consumer) {
  const auto given = parse_number<int64_t>(consumer.property("topic.metadata.refresh.interval.ms")).value_or(0);
  return given > 0 ? std::min(Duration(given), kLongestInterval) : kLongestInterval;
}

}  // namespace

ClusterWatch::ClusterWatch(Consumer& consumer, const Topics& topics, Duration outage_limit, Consumer::Log log)
    : consumer_(consumer),
      topics_(topics),
      outage_limit_(outage_limit),
      interval_(refresh_interval(consumer)),
      log_(std::move(log)) {}

std::optional<TopicMetadata> ClusterWatch::look() {
  if (failing_since_) throw_if_timed_out();
  const auto start = Clock::now();
  if (start < next_look()) return std::nullopt;

  const auto metadata = consumer_.list_topics();
  last_look_ = Clock::now();
  next_look_ = last_look_ + interval_;
  if (!metadata) {
    if (reachable()) {
      log_(LogLevel::kWarning, fmt::format("{} do not answer; trying for up to {} s (sink.retry.timeout)", brokers(),
                                           outage_limit_.count() / 1000));
    }
    if (!failing_since_) failing_since_ = start;
    return std::nullopt;
  }
  if (has_answered_ && failing_since_) log_(LogLevel::kInfo, brokers() + " answer again");
  failing_since_.reset();
  has_answered_ = true;
  return topics_.within(*metadata);
}

Clock::time_point ClusterWatch::next_look() const {
  return failing_since_ || consumer_.connection_errors().all_down ? last_look_ + kLookAgainAfter : next_look_;
}

void ClusterWatch::throw_if_timed_out() const {
  const ConnectionErrors& connection_errors = consumer_.connection_errors();
  const auto failed_for = std::chrono::duration_cast<Duration>(Clock::now() - *failing_since_);
  const bool out_of_time = failed_for >= (has_answered_ ? outage_limit_ : std::min(outage_limit_, kFirstContactLimit));
  // A broker that restarts can break off a sound login, so one that has worked before gets the whole time.
  if (connection_errors.denied && (out_of_time || !has_answered_)) {
    throw Error(ErrorKind::kDenied, fmt::format("{} refused the login: {}. Check security.protocol and sasl.* in "
                                                "source.properties",
                                                brokers(), connection_errors.cause));
  }
  if (!out_of_time) return;
  throw Error(ErrorKind::kUnavailable,
              fmt::format("{} did not answer for {} s: {}. Check bootstrap.servers and security.protocol in "
                          "source.properties, and the addresses that the brokers advertise",
                          brokers(), failed_for.count() / 1000,
                          connection_errors.cause.empty() ? "timed out" : connection_errors.cause));
}

std::string ClusterWatch::brokers() const {
  return "the Kafka brokers at " + printable(consumer_.property("metadata.broker.list"));
}

std::optional<Error> metadata_problem(const config::KafkaSettings& settings, const TopicMetadata& metadata) {
  const auto found = metadata.topics.find(settings.transaction_topic);
  if (found == metadata.topics.end() || found->second <= 1) return std::nullopt;
  return Error(ErrorKind::kConfig,
               fmt::format("source.transaction-topic '{}' has {} partitions, so the order of its transactions is lost; "
                           "it needs exactly one",
                           printable(found->first), found->second));
}

std::vector<std::string> missing_topics(const config::KafkaSettings& settings, const TopicMetadata& metadata) {
  std::vector<std::string> names = settings.topics;
  if (!settings.transaction_topic.empty()) names.push_back(settings.transaction_topic);
  std::vector<std::string> lines;
  for (const std::string& name : names) {
    if (metadata.topics.contains(name)) continue;
    lines.push_back(fmt::format("Kafka has no topic '{}' that this account may see", printable(name)));
  }
  if (!settings.topic_pattern.empty() && metadata.topics.size() == metadata.topics.count(settings.transaction_topic)) {
    lines.push_back(
        fmt::format("source.topic-pattern '{}' matches no topic's whole name", printable(settings.topic_pattern)));
  }
  return lines;
}

}  // namespace starsink::sources::kafka
