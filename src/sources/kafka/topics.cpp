#include "sources/kafka/topics.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>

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

/// Matched here, not by librdkafka, whose dialect depends on its build and which does not say what matched.
struct Topics::Pattern {
  explicit Pattern(const std::string& text) {
    int error = 0;
    PCRE2_SIZE place = 0;
    code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), PCRE2_ANCHORED | PCRE2_ENDANCHORED,
                             &error, &place, nullptr));
    if (code) return;
    std::array<PCRE2_UCHAR, 256> reason{};
    pcre2_get_error_message(error, reason.data(), reason.size());
    throw Error(ErrorKind::kConfig, fmt::format("source.topic-pattern '{}' is not a regular expression: {}",
                                                printable(text), reinterpret_cast<const char*>(reason.data())));
  }

  [[nodiscard]] bool matches(std::string_view topic) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                    pcre2_match_data_free);
    const auto* subject = reinterpret_cast<PCRE2_SPTR>(topic.data());
    return pcre2_match(code.get(), subject, topic.size(), 0, 0, match.get(), nullptr) >= 0;
  }

  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
};

Topics::Topics(const config::KafkaSettings& settings) : named_(settings.topics.begin(), settings.topics.end()) {
  if (!settings.transaction_topic.empty()) named_.insert(settings.transaction_topic);
  if (!settings.topic_pattern.empty()) pattern_ = std::make_shared<Pattern>(settings.topic_pattern);
}

bool Topics::covers(std::string_view topic) const {
  // Kafka's own topics, and those of its tools, start with two underscores.
  return named_.contains(topic) || (pattern_ && !topic.starts_with("__") && pattern_->matches(topic));
}

TopicMetadata Topics::within(TopicMetadata cluster) const {
  std::erase_if(cluster.topics, [this](const auto& topic) { return !covers(topic.first); });
  return cluster;
}

}  // namespace starsink::sources::kafka
