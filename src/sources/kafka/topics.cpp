#include "sources/kafka/topics.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace starsink::sources::kafka {
namespace {

constexpr Duration kFirstContactLimit{14'000};
constexpr Duration kRefreshRetryDelay{500};
constexpr Duration kLongestInterval{300'000};

Duration refresh_interval(const Consumer& consumer) {
  const auto given = parse_number<int64_t>(consumer.property("topic.metadata.refresh.interval.ms")).value_or(0);
  return given > 0 ? std::min(Duration(given), kLongestInterval) : kLongestInterval;
}

}  // namespace

Topics::Topics(const config::KafkaSettings& settings) : named_(settings.topics.begin(), settings.topics.end()) {
  if (!settings.transaction_topic.empty()) named_.insert(settings.transaction_topic);
  try {
    if (!settings.topic_pattern.empty()) pattern_.emplace(settings.topic_pattern);
  } catch (const Error& error) {
    throw Error(ErrorKind::kConfig, fmt::format("source.topic-pattern '{}' is not a regular expression: {}",
                                                printable(settings.topic_pattern), error.what()));
  }
}

bool Topics::covers(std::string_view topic) const {
  // A pattern never matches the internal topics of Kafka and its tools, whose names start with two underscores.
  return named_.contains(topic) || (pattern_ && !topic.starts_with("__") && pattern_->match(topic));
}

TopicWatch::TopicWatch(Consumer& consumer, const config::Settings& settings, Consumer::Log log)
    : consumer_(consumer),
      topics_(settings.source.kafka),
      outage_limit_(settings.sink.retry_timeout),
      interval_(refresh_interval(consumer)),
      log_(std::move(log)) {}

std::optional<TopicMetadata> TopicWatch::refresh() {
  if (failing_since_) throw_if_timed_out();
  const auto start = Clock::now();
  if (start < next_refresh()) return std::nullopt;

  auto metadata = consumer_.list_topics();
  last_refresh_ = Clock::now();
  next_refresh_ = last_refresh_ + interval_;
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
  std::erase_if(metadata->topics, [this](const auto& topic) { return !topics_.covers(topic.first); });
  return metadata;
}

Clock::time_point TopicWatch::next_refresh() const {
  return failing_since_ || consumer_.connection_errors().all_down ? last_refresh_ + kRefreshRetryDelay : next_refresh_;
}

void TopicWatch::throw_if_timed_out() const {
  const ConnectionErrors& connection_errors = consumer_.connection_errors();
  const auto failed_for = std::chrono::duration_cast<Duration>(Clock::now() - *failing_since_);
  const bool out_of_time = failed_for >= (has_answered_ ? outage_limit_ : std::min(outage_limit_, kFirstContactLimit));
  // A restarting broker can fail a valid login, so a login that has worked before is retried until the timeout.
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

std::string TopicWatch::brokers() const {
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
