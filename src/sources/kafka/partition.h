#pragma once

#include <charconv>
#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/stable_hash.h"
#include "base/text.h"

namespace starsink::sources::kafka {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

struct TopicPartition {
  std::string topic;
  int32_t number = 0;

  /// The name in Kafka's notation, such as "orders-3". The partition's position is stored under it.
  [[nodiscard]] std::string name() const { return topic + "-" + std::to_string(number); }
  auto operator<=>(const TopicPartition&) const = default;
};

using TopicPartitions = std::vector<TopicPartition>;
/// Each is the offset of the next record to read.
using Offsets = std::map<TopicPartition, int64_t>;

// Kafka's special offsets for the end and the start of a partition.
inline constexpr int64_t kLatest = -1;
inline constexpr int64_t kEarliest = -2;

/// The topics and partitions in the cluster's metadata.
struct TopicMetadata {
  /// Each topic's number of partitions; 0 if the topic exists, but the brokers cannot list its partitions at present.
  std::map<std::string, int32_t, std::less<>> topics;

  /// Whether the partition with this `TopicPartition::name` may exist.
  [[nodiscard]] bool has(std::string_view partition_name) const {
    const size_t dash = partition_name.rfind('-');
    if (dash == std::string_view::npos) return false;
    const auto topic = topics.find(partition_name.substr(0, dash));
    const auto number = parse_number<int32_t>(partition_name.substr(dash + 1));
    return topic != topics.end() && number && (topic->second == 0 || *number < topic->second);
  }

  [[nodiscard]] TopicPartitions partitions() const {
    TopicPartitions all;
    for (const auto& [topic, count] : topics) {
      for (int32_t number = 0; number < count; ++number) all.push_back({topic, number});
    }
    return all;
  }

  bool operator==(const TopicMetadata&) const = default;
};

/// Copies of one partition's records, in order.
class RecordBatch {
 public:
  struct Message {
    int64_t offset = 0;
    std::string_view key;
    std::string_view value;  ///< Empty for a tombstone.
    int64_t time_ms = -1;    ///< Kafka's timestamp, or -1 for none.

    /// Tells the record from another at its offset, in a topic that was made anew. It is stored with positions, as at
    /// most fifteen hex digits, which fit into a std::string without allocating.
    [[nodiscard]] uint64_t fingerprint() const { return stable_hash(value.empty() ? key : value) >> 4; }
  };

  /// Ignores a record whose offset is not above that of the previous record.
  void add(const Message& record) {
    if (!slices_.empty() && record.offset <= slices_.back().offset) return;
    slices_.push_back({record.offset, bytes_.size(), record.key.size(), record.value.size(), record.time_ms});
    bytes_.append(record.key).append(record.value);
  }

  void drop_before(int64_t offset) {
    std::erase_if(slices_, [offset](const MessageSlice& slice) { return slice.offset < offset; });
  }

  [[nodiscard]] size_t size() const { return slices_.size(); }
  [[nodiscard]] size_t memory() const { return bytes_.capacity() + slices_.capacity() * sizeof(MessageSlice); }
  Message operator[](size_t index) const {
    const MessageSlice& slice = slices_[index];
    const std::string_view rest = std::string_view(bytes_).substr(slice.start);
    return {slice.offset, rest.substr(0, slice.key_size), rest.substr(slice.key_size, slice.value_size), slice.time_ms};
  }

 private:
  struct MessageSlice {
    int64_t offset;
    size_t start;
    size_t key_size;
    size_t value_size;
    int64_t time_ms;
  };

  std::string bytes_;
  std::vector<MessageSlice> slices_;
};

/// Reads a stored `RecordBatch::Message::fingerprint`. Returns 0, which stands for none, if the text is not one.
inline uint64_t parse_fingerprint(std::string_view hex) {
  uint64_t fingerprint = 0;
  return std::from_chars(hex.begin(), hex.end(), fingerprint, 16).ptr == hex.end() ? fingerprint : 0;
}

inline std::string describe_record(const TopicPartition& partition, int64_t offset) {
  return partition.name() + " offset " + std::to_string(offset);
}

}  // namespace starsink::sources::kafka
