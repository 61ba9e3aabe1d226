#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formats/source_times.h"
#include "sources/kafka/partition.h"

namespace starsink::sources::kafka {

/// Samples the times of one partition's records, and keeps each sample until its records are stored.
class RecordTimes {
 public:
  /// Takes a batch that is not empty. A record's time is the one that `read_time` finds in it, or else Kafka's.
  /// `read_time` may be null.
  void add(const RecordBatch& batch, formats::ReadSourceTime read_time, Clock::time_point now);
  /// `stored_end` is the offset below which all records are stored. `has_unread` says whether the broker has more.
  void advance(int64_t stored_end, bool has_unread, UtcTime now);
  /// As of the last `advance`. Nullopt if everything is stored.
  [[nodiscard]] std::optional<UtcTime> oldest_unstored() const { return oldest_unstored_; }

 private:
  struct Sample {
    UtcTime made;
    int64_t end = 0;  ///< The offset after the last record for which it stands.
  };

  std::vector<Sample> samples_;
  Clock::time_point sampled_at_;
  std::optional<UtcTime> oldest_unstored_;
};

}  // namespace starsink::sources::kafka
