#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sources/kafka/partition.h"
#include "sources/record_stream.h"

namespace starsink::sources::kafka {

/// One spell of reading a partition, from its assignment to its revocation. The consumer's thread and the lane's
/// share it.
struct OwnedPartition {
  TopicPartition partition;
  size_t subtask = 0;
  /// Once false, queued records are dropped: whoever is next reads them again.
  std::atomic<bool> reading = true;
  /// False once the group has taken the partition away, and never true again.
  std::atomic<bool> assigned = true;
  /// The reader has enough of this partition for now.
  std::atomic<bool> ahead = false;
  /// Where the sink's own state says to resume. Set by `Forwarder::open`.
  std::optional<int64_t> stored;
  /// The offset up to which all is visible: 0 for the one at which reading started, -1 for none. The consumer's thread
  /// may call it, except during `Forwarder::open` and `Forwarder::close`, which set it.
  std::function<int64_t()> visible = [] { return 0; };
  std::unique_ptr<RecordStream> stream;
};

using OwnedPartitions = std::vector<std::shared_ptr<OwnedPartition>>;

/// Takes records to the lanes. Its calls may block, and all but `lane_of` are made on the thread of the lane concerned.
class Forwarder {
 public:
  virtual ~Forwarder() = default;

  virtual size_t subtask_of(const TopicPartition& partition) = 0;
  /// The partitions share a lane.
  virtual void open(const OwnedPartitions& gained) = 0;
  virtual void write(OwnedPartition& owned, const RecordBatch& batch) = 0;
  /// Commits what has ended. It follows every `open`, even one that failed.
  virtual void close(OwnedPartition& owned) = 0;

  // On lane 0.

  /// Retires the stored positions of partitions that `listed` does not know by their names.
  virtual void retire(const std::function<bool(const std::string&)>& listed) = 0;
  /// Time has passed in which records could arrive; `caught_up` if the transaction topic has no more.
  virtual void wait(Duration /*elapsed*/, bool /*caught_up*/) {}
};

/// All Kafka partitions are one sink partition, whose transactions Debezium's transaction topic marks. `wake` tells
/// the consumer's thread that a `OwnedPartition::ahead` has changed.
std::unique_ptr<Forwarder> make_transaction_forwarder(const config::Settings& settings, SourceContext& context,
                                                      std::function<void()> wake);

}  // namespace starsink::sources::kafka
