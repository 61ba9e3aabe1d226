#include "sources/kafka/progress_database.h"

#include <functional>
#include <memory>
#include <set>

#include "sources/kafka/cluster_watch.h"
#include "sources/record_stream.h"

namespace starsink::sources::kafka {
namespace {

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

/// Returns once the database is known, the records cannot tell it, or the source is stopping.
void search_records(SourceContext& context, const std::atomic<bool>& stopping) {
  const config::Settings& settings = context.settings();
  TargetFinder finder(context);
  const Consumer::Log log = std::bind_front(&SourceContext::log, &context);
  const Topics topics(settings.source.kafka);
  Consumer consumer(settings, log);
  ClusterWatch watch(consumer, topics, settings.sink.retry_timeout, log);
  std::set<TopicPartition> assigned;
  size_t records = 0;
  bool unreadable = false;
  while (!stopping) {
    if (const auto metadata = watch.look()) assign_new_partitions(consumer, *metadata, assigned);
    context.set_ready(watch.reachable());
    const PollResult result = consumer.poll(kSearchPoll);
    if (records > kMostSearchedRecords || (unreadable && result.batches.empty())) return;
    for (const auto& [partition, batch] : result.batches) {
      for (size_t index = 0; index < batch.size(); ++index, ++records) {
        unreadable = !finder.read(batch[index].value) || unreadable;
        if (context.writer(0).knows_progress_database()) return;
      }
    }
  }
}

}  // namespace

void await_progress_database(SourceContext& context, const std::atomic<bool>& stopping) {
  Writer& writer = context.writer(0);
  if (!is_exactly_once(context.settings()) || writer.knows_progress_database()) return;
  // With "latest", the start offset would lie beyond the records that the search has waited for.
  if (context.settings().source.kafka.startup_mode != config::StartupMode::kLatest) search_records(context, stopping);
  // Any claim throws the writer's explanation while the database is unknown.
  if (!stopping && !writer.knows_progress_database()) writer.claim_all({});
}

}  // namespace starsink::sources::kafka
