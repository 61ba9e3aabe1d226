#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sources/kafka/consumer.h"
#include "sources/kafka/forwarder.h"
#include "sources/kafka/record_times.h"
#include "sources/kafka/sequencer.h"
#include "sources/kafka/subtask_thread.h"

namespace starsink::sources::kafka {

/// The partitions that this process owns. It carries out rebalances, passes records to the subtasks' threads, and
/// commits offsets to the group. It runs on the consumer's thread, and only `finish` waits for the sink.
class Assignment final : Sequencer::Output {
 public:
  /// Starts a thread for each of the first `subtasks` subtasks.
  Assignment(SourceContext& context, Consumer& consumer, std::unique_ptr<Forwarder> forwarder, size_t subtasks);

  /// Keeps the first metadata, by which it recognises the partitions that are created later.
  void note_metadata(const TopicMetadata& metadata);
  /// Passes on the records, and queues the rebalance. Throws kBadData if an offset is out of range, or a topic is not
  /// the one that was read before.
  void dispatch(PollResult result);
  /// Passes on the records that have waited for a statement's turn, and returns whether any still wait.
  bool advance_records();
  /// Continues the oldest queued rebalance without waiting for the subtasks. Returns true if that completed it.
  bool advance_rebalance();
  /// Pauses the partitions whose records the forwarder cannot take at present, and resumes the others.
  void apply_backpressure();
  /// Commits the offsets that have become visible.
  void report_progress();
  /// It needs no answer from the brokers unless `reachable` is set.
  void report_lag(bool reachable);
  /// For a dry run: whether the records that the partitions had at their start have all been passed on.
  [[nodiscard]] bool has_passed_all() const;
  /// For a dry run: waits until the subtasks have written what they were given, and tells an inspection what is left.
  /// Returns where each unfinished partition stands, such as "log-0 from offset 7".
  std::vector<std::string> finish_passed();
  /// Stops reading, waits until every ended transaction is visible, and commits the offsets.
  void finish();
  /// Calls the forwarder on the thread of subtask 0.
  std::future<void> post_step(std::function<void(Forwarder&)> work);
  /// Throws the first error of a subtask's thread.
  void throw_if_failed() const;

  [[nodiscard]] bool rebalancing() const { return !rebalances_.empty(); }
  /// Whether the last poll returned records.
  [[nodiscard]] bool receiving() const { return receiving_; }
  /// Whether fetching is paused because a subtask is full.
  [[nodiscard]] bool waits_for_subtask() const { return waits_for_subtask_; }
  /// Whether every record that was received is visible, and its offset is committed.
  [[nodiscard]] bool at_rest() const;
  [[nodiscard]] TopicPartitions partitions() const;
  /// Whether all records of this single-partition topic have been passed on.
  [[nodiscard]] bool caught_up(const std::string& topic) const;

 private:
  struct FetchState {
    std::shared_ptr<OwnedPartition> owned;
    bool started = false;
    bool paused = false;
    bool held_back = false;      ///< It is paused only because of `OwnedPartition::ahead`.
    bool reports_drain = false;  ///< The forwarder waits to hear that the partition has been read to its end.
    int64_t start = kEarliest;
    int64_t first = kEarliest;    ///< The offset of the first record that was received.
    int64_t next = kEarliest;     ///< The offset after the last record that was received.
    int64_t fetched = kEarliest;  ///< Like `next`, but also counts the records that are read again before `start`.
    int64_t committed = -1;
    int64_t end = 0;     ///< In a dry run, where the partition ended at its start.
    int64_t handed = 0;  ///< In a dry run, the offset after the last record that was passed on.
    int64_t passed = 0;  ///< The group's offset, if at-least-once has taken it beyond the stored one.
    /// The fingerprint that the record before `start` must have, until the first records have come; otherwise 0.
    uint64_t expected = 0;
    RecordTimes times;

    /// The offset that may be committed to the group. It is negative if there is none.
    [[nodiscard]] int64_t safe_offset() const;
    [[nodiscard]] bool active() const { return started && owned->assigned; }
  };

  [[nodiscard]] bool is_sequenced(const TopicPartition& partition) const {
    return sequencer_ && partition.topic != settings_.source.kafka.transaction_topic;
  }
  void deliver(FetchState& state, RecordBatch batch);
  Sequencer::Fetching fetching(const TopicPartition& partition) override;
  void pass(const TopicPartition& partition, RecordBatch records) override;
  void pass_statement(const TopicPartition& partition, RecordBatch record, std::set<std::string> in_step) override;
  bool settle() override;
  /// Queues work on the partition's subtask. The work is dropped if the partition is no longer being read by then.
  void post(const FetchState& state, std::function<void(OwnedPartition&)> work, size_t bytes);
  void open(const TopicPartitions& partitions);
  bool start(const TopicPartitions& partitions);
  /// Returns the offsets to fetch from: before the start where stored records are to be compared, dated or recalled.
  /// Returns nullopt if the brokers did not answer. Throws kBadData if a keyless table's position lies beyond its
  /// partition's end, where it would skip new records.
  std::optional<Offsets> plan_fetches(const Offsets& starts);
  /// For a dry run. Returns false if the brokers did not answer. Throws kBadData if a start is out of range.
  bool plan_ends(const Offsets& starts);
  /// Tells the forwarder if the group has offsets for the rows, but none for their transaction topic. Returns false if
  /// the brokers did not answer.
  bool join_transaction_topic(const Offsets& starts, const Offsets& committed);
  void close(const TopicPartitions& partitions);
  void forget(const TopicPartitions& partitions);
  void commit(const TopicPartitions& partitions, bool last);
  void report_drained();
  /// Calls `RecordStream::idle` for each partition that has no more records, and may be delaying a delete.
  void report_idle();
  [[noreturn]] void throw_out_of_range(const FetchState& state, int64_t offset);
  [[noreturn]] void throw_other_topic(const TopicPartition& partition, const std::string& sign) const;
  [[nodiscard]] TopicPartitions partitions_where(const std::function<bool(const FetchState&)>& test) const;

  const config::Settings& settings_;
  SourceContext& context_;
  Consumer& consumer_;
  const std::unique_ptr<Forwarder> forwarder_;
  std::deque<SubtaskThread> threads_;  ///< Declared after the forwarder, because their work uses it.

  std::map<TopicPartition, FetchState> states_;
  std::optional<Sequencer> sequencer_;      ///< Unset if the records have no order.
  std::vector<std::future<void>> flushes_;  ///< See `settle`.
  std::deque<Rebalance> rebalances_;
  std::optional<std::vector<std::future<void>>> steps_;  ///< The subtasks' work for the rebalance in progress.
  std::optional<TopicMetadata> first_metadata_;
  Offsets remembered_;
  bool receiving_ = false;
  bool waits_for_subtask_ = false;
  int failed_commits_ = 0;
  std::optional<Clock::time_point> stuck_since_;  ///< Since when the queries for start offsets have failed.
  Clock::time_point next_start_;
  Clock::time_point next_commit_;
  Clock::time_point next_end_lookup_;
};

}  // namespace starsink::sources::kafka
