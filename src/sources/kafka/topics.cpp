#include "sources/kafka/topics.h"

#include <fmt/format.h>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::sources::kafka {

bool TopicMetadata::has(std::string_view partition_name) const {
  const size_t dash = partition_name.rfind('-');
  if (dash == std::string_view::npos) return false;
  const auto topic = topics.find(partition_name.substr(0, dash));
  const auto number = parse_number<int32_t>(partition_name.substr(dash + 1));
  return topic != topics.end() && number && (topic->second == 0 || *number < topic->second);
}

Partitions TopicMetadata::partitions() const {
  Partitions all;
  for (const auto& [topic, count] : topics) {
    for (int32_t number = 0; number < count; ++number) all.push_back({topic, number});
  }
  return all;
}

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

TopicMetadata Topics::within(TopicMetadata cluster) const {
  std::erase_if(cluster.topics, [this](const auto& topic) { return !covers(topic.first); });
  return cluster;
}

}  // namespace starsink::sources::kafka
