#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/regex.h"
#include "config/settings.h"
#include "sources/kafka/partition.h"

namespace starsink::sources::kafka {

/// The topics and partitions in the cluster's metadata.
struct TopicMetadata {
  /// Each topic's number of partitions; 0 if the topic exists, but the brokers cannot list its partitions at present.
  std::map<std::string, int32_t, std::less<>> topics;

  /// Whether the partition with this `TopicPartition::name` may exist.
  [[nodiscard]] bool has(std::string_view partition_name) const;
  [[nodiscard]] Partitions partitions() const;
  bool operator==(const TopicMetadata&) const = default;
};

/// The topics that a pipeline reads, its transaction topic included. Safe to share between threads.
class Topics {
 public:
  /// Throws kConfig on a malformed pattern.
  explicit Topics(const config::KafkaSettings& settings);

  [[nodiscard]] bool covers(std::string_view topic) const;
  /// Returns `cluster` without the topics that the pipeline does not read.
  [[nodiscard]] TopicMetadata within(TopicMetadata cluster) const;
  /// The topics that the settings name explicitly. They need not exist.
  [[nodiscard]] const std::set<std::string, std::less<>>& named() const { return named_; }

 private:
  std::set<std::string, std::less<>> named_;
  /// starsink matches topic names itself, because librdkafka's regex dialect depends on how it was built, and because
  /// librdkafka does not report which topics matched.
  std::optional<Regex> pattern_;
};

}  // namespace starsink::sources::kafka
