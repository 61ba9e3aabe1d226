#pragma once

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::sources::kafka {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

struct TopicPartition {
  std::string topic;
  int32_t number = 0;

  /// As Kafka's own tools write it, and as its position is stored: "orders-3".
  [[nodiscard]] std::string name() const { return topic + "-" + std::to_string(number); }
  auto operator<=>(const TopicPartition&) const = default;
};

using Partitions = std::vector<TopicPartition>;
/// Each is the offset of the next record to read.
using Offsets = std::map<TopicPartition, int64_t>;

// Kafka's own stand-ins for an offset.
inline constexpr int64_t kLatest = -1;
inline constexpr int64_t kEarliest = -2;

/// Copies of one partition's records, in order.
class RecordBatch {
 public:
  struct Message {
    int64_t offset = 0;
    std::string_view key;
    std::string_view value;  ///< Empty for a tombstone.
  };

  /// Ignores a record that is not past the last one.
  void add(const Message& entry) {
    if (!places_.empty() && entry.offset <= places_.back().offset) return;
    places_.push_back({entry.offset, bytes_.size(), entry.key.size(), entry.value.size()});
    bytes_.append(entry.key).append(entry.value);
  }

  [[nodiscard]] size_t size() const { return places_.size(); }
  [[nodiscard]] size_t memory() const { return bytes_.capacity() + places_.capacity() * sizeof(Place); }
  Message operator[](size_t index) const {
    const Place& place = places_[index];
    const std::string_view rest = std::string_view(bytes_).substr(place.start);
    return {place.offset, rest.substr(0, place.key_size), rest.substr(place.key_size, place.value_size)};
  }

 private:
  struct Place {
    int64_t offset;
    size_t start;
    size_t key_size;
    size_t value_size;
  };

  std::string bytes_;
  std::vector<Place> places_;
};

/// Words for a record's place in messages.
inline std::string describe_record(const TopicPartition& partition, int64_t offset) {
  return partition.name() + " offset " + std::to_string(offset);
}

}  // namespace starsink::sources::kafka
