#include "sources/kafka/start.h"

#include <algorithm>
#include <memory>

#include "sources/kafka/topics.h"
#include "sources/record_stream.h"

namespace starsink::sources::kafka {
namespace {

using config::StartupMode;

constexpr Duration kSearchPoll{500};
constexpr size_t kMostSearchedRecords = 100'000;

/// Looks up the targets of the tables that records name.
class TargetFinder final : TableScanner {
 public:
  explicit TargetFinder(SourceContext& context)
      : decoder_(formats::make_decoder(ignoring_markers(context.settings()))),
        sink_(context.open({.partition = "kafka/lookup", .bad_rows = BadRows::kRefuse})) {}

  /// Returns false if the record is bad, or cannot be decoded without its key and topic. A bad record is reported
  /// later, when it is consumed.
  bool read(std::string_view value) {
    try {
      decoder_->decode({.text = value}, *this);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadData && error.kind() != ErrorKind::kConfig) throw;
      return false;
    }
  }

 private:
  void on_table(const SourceTable& table) override { sink_->look_up_target(table); }
  std::vector<std::string> target_columns(const SourceTable& table) override { return sink_->look_up_target(table); }

  const std::unique_ptr<formats::Decoder> decoder_;
  const std::unique_ptr<ChangeSink> sink_;
};

void assign_new_partitions(Consumer& consumer, const TopicMetadata& metadata, std::set<TopicPartition>& assigned) {
  Offsets starts;
  for (const TopicPartition& partition : metadata.partitions()) {
    if (assigned.insert(partition).second) starts[partition] = kEarliest;
  }
  if (!starts.empty()) consumer.assign(starts);
}

/// Returns when the database is known, when the records cannot name it, or when the source is stopped. Returns false
/// if a dry run has come to the end of the records.
bool search_records(SourceContext& context, const std::stop_token& stop) {
  const config::Settings& settings = context.settings();
  TargetFinder finder(context);
  const Consumer::Log log = std::bind_front(&SourceContext::log, &context);
  Consumer consumer(settings, log);
  TopicWatch watch(consumer, settings, log);
  std::set<TopicPartition> assigned;
  size_t records = 0;
  bool unreadable = false;
  while (!stop.stop_requested()) {
    if (const auto metadata = watch.refresh()) assign_new_partitions(consumer, *metadata, assigned);
    context.set_ready(watch.reachable());
    const PollResult result = consumer.poll(kSearchPoll);
    if (records > kMostSearchedRecords || (unreadable && result.batches.empty())) return true;
    const auto is_at_end = [&](const TopicPartition& partition) { return consumer.unread(partition, 0) == 0; };
    if (settings.sink.dry_run && watch.reachable() && result.batches.empty() &&
        std::ranges::all_of(assigned, is_at_end))
      return false;
    for (const auto& [partition, batch] : result.batches) {
      for (size_t index = 0; index < batch.size(); ++index, ++records) {
        unreadable = !finder.read(batch[index].value) || unreadable;
        if (context.writer(0).knows_progress_database()) return true;
      }
    }
  }
  return true;
}

std::optional<int64_t> offset_of(const Offsets& offsets, const TopicPartition& partition) {
  const auto found = offsets.find(partition);
  return found == offsets.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> resumed_at(const config::Settings& settings, const TopicPartition& partition,
                                  const StartFacts& facts) {
  if (const auto stored = offset_of(facts.stored, partition)) return stored;
  const auto committed = offset_of(facts.committed, partition);
  if (!is_exactly_once(settings)) return std::max(committed, offset_of(facts.remembered, partition));
  // A partition with no stored position starts where the mode says. The end of the partition moves, so in mode
  // "latest" the group's offset records where it was at the first start.
  const StartupMode mode = settings.source.kafka.startup_mode;
  return mode == StartupMode::kGroupOffsets || mode == StartupMode::kLatest ? committed : std::nullopt;
}

}  // namespace

bool await_progress_database(SourceContext& context, const std::stop_token& stop) {
  Writer& writer = context.writer(0);
  if (!is_exactly_once(context.settings()) || writer.knows_progress_database()) return !stop.stop_requested();
  // With "latest", the start offset would lie beyond the records that the search has waited for.
  if (context.settings().source.kafka.startup_mode != StartupMode::kLatest && !search_records(context, stop))
    return false;
  // Any claim throws the writer's explanation while the database is unknown.
  if (!stop.stop_requested() && !writer.knows_progress_database()) writer.claim_all({});
  return !stop.stop_requested();
}

std::optional<Offsets> choose_starts(const config::Settings& settings, const TopicPartitions& partitions,
                                     const StartFacts& facts) {
  const config::KafkaSettings& kafka = settings.source.kafka;
  Offsets starts;
  TopicPartitions to_look_up;
  for (const auto& partition : partitions) {
    const auto resumed = resumed_at(settings, partition, facts);
    starts[partition] = resumed.value_or(kEarliest);
    const bool latest = kafka.startup_mode == StartupMode::kLatest && !facts.appeared.contains(partition);
    if (!resumed && (latest || kafka.startup_mode == StartupMode::kTimestamp)) to_look_up.push_back(partition);
  }
  if (to_look_up.empty()) return starts;

  // The end offsets are queried first, so that a record that arrives between the two queries is not skipped.
  const auto ends = facts.offsets_at(to_look_up, kLatest);
  const auto timed = kafka.startup_timestamp_ms ? facts.offsets_at(to_look_up, *kafka.startup_timestamp_ms) : ends;
  if (!ends || !timed) return std::nullopt;
  for (const auto& partition : to_look_up) {
    starts[partition] = offset_of(*timed, partition).value_or(ends->at(partition));
  }
  return starts;
}

}  // namespace starsink::sources::kafka
