#include "sources/kafka/start.h"

#include <algorithm>

#include "sources/source.h"

namespace starsink::sources::kafka {
namespace {

using config::StartupMode;

std::optional<int64_t> offset_of(const Offsets& offsets, const TopicPartition& partition) {
  const auto found = offsets.find(partition);
  return found == offsets.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> resumed_at(const config::Settings& settings, const TopicPartition& partition,
                                  const StartFacts& facts) {
  if (const auto stored = offset_of(facts.stored, partition)) return stored;
  const auto committed = offset_of(facts.committed, partition);
  if (!is_exactly_once(settings)) return std::max(committed, offset_of(facts.remembered, partition));
  // With no stored position the partition is new. Only "latest" moves with time, so the group must hold its place.
  const StartupMode mode = settings.source.kafka.startup_mode;
  return mode == StartupMode::kGroupOffsets || mode == StartupMode::kLatest ? committed : std::nullopt;
}

}  // namespace

std::optional<Offsets> choose_starts(const config::Settings& settings, const Partitions& partitions,
                                     const StartFacts& facts) {
  const config::KafkaSettings& kafka = settings.source.kafka;
  Offsets starts;
  Partitions to_look_up;
  for (const auto& partition : partitions) {
    const auto resumed = resumed_at(settings, partition, facts);
    starts[partition] = resumed.value_or(kEarliest);
    const bool latest = kafka.startup_mode == StartupMode::kLatest && !facts.appeared.contains(partition);
    if (!resumed && (latest || kafka.startup_mode == StartupMode::kTimestamp)) to_look_up.push_back(partition);
  }
  if (to_look_up.empty()) return starts;

  // The ends come first, so that a record that arrives between the two questions is not passed over.
  const auto ends = facts.offsets_at(to_look_up, kLatest);
  const auto timed = kafka.startup_timestamp_ms ? facts.offsets_at(to_look_up, *kafka.startup_timestamp_ms) : ends;
  if (!ends || !timed) return std::nullopt;
  for (const auto& partition : to_look_up)
    starts[partition] = offset_of(*timed, partition).value_or(ends->at(partition));
  return starts;
}

}  // namespace starsink::sources::kafka
