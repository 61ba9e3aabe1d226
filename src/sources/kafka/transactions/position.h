#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::sources::kafka {

/// The offsets from `begin` up to, and not including, `end`.
struct OffsetRange {
  int64_t begin = 0;
  int64_t end = 0;
  uint64_t fingerprint = 0;  ///< Of the record before `end`, or 0 if that is not known.

  /// Grows to the end of another range, which overlaps this one or follows it directly.
  void extend(const OffsetRange& other) {
    if (other.end > end || (other.end == end && other.fingerprint != 0)) *this = {begin, other.end, other.fingerprint};
  }
};

/// The offsets of one partition that have been processed. It has holes where a row still waits for its transaction.
class OffsetSet {
 public:
  void add(OffsetRange range);
  [[nodiscard]] bool contains(int64_t offset) const;
  /// Returns the end of the first range, which is where reading resumes. Returns nullopt if the set is empty.
  [[nodiscard]] std::optional<int64_t> resume() const;
  [[nodiscard]] bool has_holes() const { return ranges_.size() > 1; }
  /// The fingerprint of the record before `resume`, or 0.
  [[nodiscard]] uint64_t fingerprint() const { return ranges_.empty() ? 0 : ranges_.begin()->second.fingerprint; }
  /// By their begin. Adjacent ranges are merged.
  [[nodiscard]] const std::map<int64_t, OffsetRange>& ranges() const { return ranges_; }

 private:
  std::map<int64_t, OffsetRange> ranges_;
};

/// The position of all topics together, as it is stored in a note.
struct TopicsPosition {
  struct PartitionPosition {
    OffsetSet done;
    std::optional<std::chrono::sys_seconds> retired_at;
  };

  std::map<std::string, PartitionPosition> partitions;  ///< By `TopicPartition::name`.
  std::deque<std::string> recent;  ///< The ids of the last transactions, which Debezium may send again.

  /// Throws kConfig if it is too long for a note.
  [[nodiscard]] std::string note() const;
  /// Throws kConfig on a newer format or a damaged note.
  static TopicsPosition parse(std::string_view note);
};

}  // namespace starsink::sources::kafka
