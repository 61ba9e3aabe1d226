#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "sources/kafka/partition.h"
#include "sources/kafka/topics.h"
#include "starsink/hooks.h"

namespace starsink::sources::kafka {

/// A change of this member's partitions. The group waits until `assign` or `unassign` has answered it.
struct Rebalance {
  bool gained = false;
  Partitions partitions;
};

struct PollResult {
  std::map<TopicPartition, RecordBatch> batches;  ///< They came before `rebalance`.
  std::optional<Rebalance> rebalance;
  Offsets out_of_range;  ///< Where reading has stopped.
};

/// What has gone wrong with the connections since the brokers last answered.
struct ConnectionErrors {
  std::string cause;
  bool denied = false;
  bool all_down = false;
};

/// librdkafka's consumer. For one thread, but for `wake`. Every call returns within seconds; a question that the
/// brokers leave open gives nullopt. A refusal by them throws kDenied.
class Consumer {
 public:
  using Log = std::function<void(LogLevel, std::string_view)>;

  /// Starts to connect. Throws kConfig if librdkafka refuses the properties.
  Consumer(const config::Settings& settings, Log log);
  /// Leaves the group.
  ~Consumer();
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;

  [[nodiscard]] std::string property(const char* name) const;
  [[nodiscard]] const ConnectionErrors& connection_errors() const;

  /// Without a subscription the consumer joins no group, and the caller assigns what it likes.
  void subscribe(const std::set<std::string>& topics);
  /// Waits up to `timeout` for something to happen, and takes a bounded share of the records that have arrived.
  PollResult poll(Duration timeout);
  /// Makes the current or next `poll` return.
  void wake();

  void assign(const Offsets& starts);
  void unassign(const Partitions& partitions);
  void set_paused(const Partitions& partitions, bool paused);
  /// Makes fetching go on now. After a pause or a full prefetch queue, librdkafka would sleep for up to a second.
  void prompt(const Partitions& partitions);

  std::optional<TopicMetadata> list_topics();
  /// The group's offsets, less the partitions that have none.
  std::optional<Offsets> committed(const Partitions& partitions);
  /// Each first offset at or after a time in milliseconds, if there is one; or kEarliest's, or kLatest's.
  std::optional<Offsets> offsets_at(const Partitions& partitions, int64_t time);
  /// Returns the reason if it failed.
  std::optional<std::string> commit(const Offsets& offsets);
  /// How many offsets lay beyond the last record taken, at the last fetch.
  [[nodiscard]] std::optional<int64_t> unread(const TopicPartition& partition, int64_t next) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The properties that librdkafka refuses. Connects to nothing.
std::vector<std::string> property_problems(const config::Settings& settings);

}  // namespace starsink::sources::kafka
