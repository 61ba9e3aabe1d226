#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>

#include "config/settings.h"
#include "sources/kafka/partition.h"

namespace starsink::sources::kafka {

/// What is known of where partitions stand.
struct StartFacts {
  Offsets stored;      ///< By the sink, under exactly-once.
  Offsets committed;   ///< By the group.
  Offsets remembered;  ///< By this process, whose last commit to the group may have failed.
  /// Those that appeared while the process ran. All their records are later than its start.
  std::set<TopicPartition> appeared;
  /// As `Consumer::offsets_at`.
  std::function<std::optional<Offsets>(const Partitions&, int64_t time)> offsets_at;
};

/// An offset or kEarliest for each partition; nothing if the brokers left a question open.
std::optional<Offsets> choose_starts(const config::Settings& settings, const Partitions& partitions,
                                     const StartFacts& facts);

}  // namespace starsink::sources::kafka
