#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "sources/kafka/partition.h"

namespace starsink::sources::kafka {

/// What the cluster's metadata says exists.
struct TopicMetadata {
  /// Each topic's number of partitions; 0 if the topic exists, but the brokers cannot tell more just now.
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
  /// The part of a cluster's listing that it covers.
  [[nodiscard]] TopicMetadata within(TopicMetadata cluster) const;
  /// Those given by name, which need not exist.
  [[nodiscard]] const std::set<std::string, std::less<>>& named() const { return named_; }

 private:
  struct Pattern;

  std::set<std::string, std::less<>> named_;
  std::shared_ptr<const Pattern> pattern_;
};

}  // namespace starsink::sources::kafka
