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
#include "starsink/hooks.h"

namespace starsink::sources::kafka {

/// A change of this member's partitions. The group waits until the member has called `assign` or `unassign`.
struct Rebalance {
  bool gained = false;
  TopicPartitions partitions;
};

struct PollResult {
  std::map<TopicPartition, RecordBatch> batches;  ///< These records arrived before `rebalance`.
  std::optional<Rebalance> rebalance;
  Offsets out_of_range;  ///< Offsets that the broker does not have. Fetching has stopped at them.
};

/// What has gone wrong with the connections since the brokers last answered.
struct ConnectionErrors {
  std::string cause;
  bool denied = false;
  bool all_down = false;
};

/// Wraps librdkafka's consumer. Only `wake` and `set_login` may be called from another thread. Every call returns
/// within seconds: a query returns nullopt if the brokers do not answer it, and throws kDenied if they refuse access.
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

  /// Without a subscription the consumer joins no group, and the caller chooses its partitions with `assign`.
  void subscribe(const std::set<std::string>& topics);
  /// Waits up to `timeout` for records or a rebalance. Each call returns a bounded number of records.
  PollResult poll(Duration timeout);
  /// Makes the current or next `poll` return.
  void wake();
  /// Makes later SASL logins use the `sasl.username` and `sasl.password` of `settings`, if it has both.
  void set_login(const config::KafkaSettings& settings);

  void assign(const Offsets& starts);
  void unassign(const TopicPartitions& partitions);
  void set_paused(const TopicPartitions& partitions, bool paused);
  /// Makes fetching continue now. After a pause or a full prefetch queue, librdkafka would sleep for up to a second.
  void wake_fetchers(const TopicPartitions& partitions);

  std::optional<TopicMetadata> list_topics();
  /// Returns the group's committed offsets. A partition that has none is left out.
  std::optional<Offsets> committed(const TopicPartitions& partitions);
  /// Returns each partition's first offset at or after `time`, if it has one. `time` is in milliseconds since the
  /// epoch, or is kEarliest or kLatest.
  std::optional<Offsets> offsets_at(const TopicPartitions& partitions, int64_t time);
  /// Returns the reason if it failed.
  std::optional<std::string> commit(const Offsets& offsets);
  /// Returns the distance from `next` to the partition's end as of the last fetch, or nullopt before any fetch.
  [[nodiscard]] std::optional<int64_t> unread(const TopicPartition& partition, int64_t next) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Returns a message for each property that librdkafka refuses. It makes no connection.
std::vector<std::string> property_problems(const config::Settings& settings);

}  // namespace starsink::sources::kafka
