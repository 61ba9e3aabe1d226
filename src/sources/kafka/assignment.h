#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/settings.h"
#include "sources/kafka/consumer.h"
#include "sources/kafka/forwarder.h"
#include "sources/kafka/subtask_thread.h"

namespace starsink::sources::kafka {

/// The partitions that this process holds: takes them on and gives them up, hands their records to the lanes, and
/// commits their offsets. For the consumer's thread, and only `finish` waits for the sink.
class Assignment {
 public:
  Assignment(const config::Settings& settings, SourceContext& context, Consumer& consumer, Forwarder& forwarder,
             std::deque<SubtaskThread>& threads);

  /// Notes which partitions exist, to tell those that appear later.
  void note(const TopicMetadata& metadata);
  /// Throws kBadData if an offset is out of range.
  void take(PollResult result);
  /// Moves rebalances on as far as the lanes have come, and returns whether one has ended.
  bool advance();
  /// Pauses the partitions that cannot be taken just now, and resumes the others.
  void regulate();
  /// Commits the offsets that have become visible, and reports lag.
  void follow();
  /// Stops reading, waits until all that has ended is visible, and commits its offsets.
  void finish();

  [[nodiscard]] bool rebalancing() const { return !rebalances_.empty(); }
  /// Whether every record taken is visible, and the group knows.
  [[nodiscard]] bool at_rest() const;
  [[nodiscard]] Partitions partitions() const;
  /// Whether the topic's records have all been handed to a lane.
  [[nodiscard]] bool caught_up(const std::string& topic) const;

 private:
  struct FetchState {
    std::shared_ptr<OwnedPartition> owned;
    bool started = false;
    bool paused = false;
    int64_t start = kEarliest;
    int64_t first = kEarliest;  ///< The first record taken.
    int64_t next = kEarliest;   ///< Just past the last record taken.
    int64_t committed = -1;

    [[nodiscard]] int64_t safe_offset() const;
    [[nodiscard]] bool active() const { return started && owned->assigned; }
  };

  void deliver(FetchState& state, RecordBatch batch);
  /// Queues work for the partition on its lane. It is dropped once the partition is no longer being read.
  void post(const FetchState& state, std::function<void(OwnedPartition&)> work, size_t bytes);
  void open(const Partitions& partitions);
  bool start(const Partitions& partitions);
  void close(const Partitions& partitions);
  void forget(const Partitions& partitions);
  void commit(const Partitions& partitions, bool last);
  void report_lag();
  /// Tells the streams that have had all their records, and may be holding one back.
  void report_idle();
  [[noreturn]] void throw_out_of_range(const FetchState& state, int64_t offset);
  [[nodiscard]] Partitions partitions_where(const std::function<bool(const FetchState&)>& test) const;

  const config::Settings& settings_;
  SourceContext& context_;
  Consumer& consumer_;
  Forwarder& forwarder_;
  std::deque<SubtaskThread>& threads_;

  std::map<TopicPartition, FetchState> states_;
  std::deque<Rebalance> rebalances_;
  std::optional<std::vector<std::future<void>>> steps_;  ///< The lanes' part in the first rebalance, once begun.
  std::optional<TopicMetadata> first_metadata_;
  Offsets remembered_;
  bool flowing_ = false;  ///< Records have come since the consumer was last prompted.
  int failed_commits_ = 0;
  std::optional<Clock::time_point> stuck_since_;  ///< The brokers have not said where new partitions start.
  Clock::time_point next_start_;
  Clock::time_point next_commit_;
  Clock::time_point next_end_lookup_;
};

}  // namespace starsink::sources::kafka
