#include "sources/kafka/database_scout.h"

#include <functional>
#include <optional>
#include <set>

#include "base/text.h"
#include "formats/decoder.h"
#include "sources/kafka/cluster_watch.h"
#include "sources/kafka/reader.h"

namespace starsink::sources::kafka {
namespace {

constexpr Duration kScoutPoll{500};
constexpr size_t kMostScoutedRecords = 100'000;

/// The sink's complaint, for as long as it knows no database.
std::optional<Error> unknown_database(Lane& lane) {
  try {
    lane.retire_unlisted([](const std::string&) { return true; });
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig || !contains(error.what(), "sink.database")) throw;
    return error;
  }
}

/// False if the record cannot be read without its key and topic, or at all. The run proper reports a bad one.
bool rehearse_record(Lane& lane, std::string_view value) {
  try {
    if (!value.empty()) lane.rehearse(formats::strip_confluent_framing(value));
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData && error.kind() != ErrorKind::kConfig) throw;
    return false;
  }
}

void assign_new_partitions(Consumer& consumer, const TopicMetadata& listing, std::set<TopicPartition>& assigned) {
  Offsets starts;
  for (const TopicPartition& partition : listing.partitions()) {
    if (assigned.insert(partition).second) starts[partition] = kEarliest;
  }
  if (!starts.empty()) consumer.assign(starts);
}

}  // namespace

void scout_database(const config::Settings& settings, Host& host, const std::atomic<bool>& stopping) {
  Lane& lane = host.lane(0);
  const auto complaint = is_exactly_once(settings) ? unknown_database(lane) : std::nullopt;
  if (!complaint) return;
  // "Latest" would come to lie past the records that were waited for.
  if (settings.source.kafka.startup_mode == config::StartupMode::kLatest) throw Error(*complaint);

  const Consumer::Log log = std::bind_front(&Host::log, &host);
  const Topics topics(settings.source.kafka);
  Consumer consumer(settings, log);
  ClusterWatch watch(consumer, topics, settings.sink.retry_timeout, log);
  std::set<TopicPartition> assigned;
  size_t records = 0;
  bool unreadable = false;
  while (!stopping) {
    if (const auto listing = watch.look()) assign_new_partitions(consumer, *listing, assigned);
    host.set_ready(watch.reachable());
    const PollResult polled = consumer.poll(kScoutPoll);
    if (records > kMostScoutedRecords || (unreadable && polled.batches.empty())) throw Error(*complaint);
    for (const auto& [partition, batch] : polled.batches) {
      for (size_t index = 0; index < batch.size(); ++index, ++records) {
        unreadable = !rehearse_record(lane, batch[index].value) || unreadable;
        if (!unknown_database(lane)) return;
      }
    }
  }
}

}  // namespace starsink::sources::kafka
