#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <stop_token>

#include "sources/kafka/partition.h"
#include "sources/source.h"

namespace starsink::sources::kafka {

/// Under exactly-once, the stored positions must be read before any record is consumed, and they are in the target
/// database. If the pipeline file does not name that database, this waits for a record whose table does. It joins no
/// group and stores nothing. Throws kConfig if the records name no table. Returns false if the source has been
/// stopped, or if a dry run finds no such record.
bool await_progress_database(SourceContext& context, const std::stop_token& stop);

/// The inputs for choosing the offsets at which newly assigned partitions start.
struct StartFacts {
  Offsets stored;      ///< The positions in StarRocks, under exactly-once.
  Offsets committed;   ///< The group's offsets.
  Offsets remembered;  ///< How far this process got when it last owned the partition. Its commit may have failed.
  /// The partitions that were created while the process ran. Even mode "latest" reads these from their start.
  std::set<TopicPartition> appeared;
  /// As `Consumer::offsets_at`.
  std::function<std::optional<Offsets>(const TopicPartitions&, int64_t time)> offsets_at;
};

/// Returns an offset or kEarliest for each partition, or nullopt if the brokers did not answer a query.
std::optional<Offsets> choose_starts(const config::Settings& settings, const TopicPartitions& partitions,
                                     const StartFacts& facts);

}  // namespace starsink::sources::kafka
