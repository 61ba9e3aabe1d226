#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "sources/kafka/forwarder.h"

namespace starsink::sources::kafka {

/// The records of one Kafka partition. The format ends the transactions, and a position is the offset of the next
/// record to read. A record without rows moves the position too. Claim the partition first.
class PartitionStream final : public RecordStream {
 public:
  /// The stream sets `visible` to 0, and then to each position that becomes visible. It must outlive the pipeline.
  PartitionStream(SourceContext& context, const ChangeSinkOptions& options, std::atomic<uint64_t>& visible);

  void forward(const RecordBatch::Message& record, std::string_view topic);

 private:
  struct ReadRecord {
    uint64_t end = 0;
    uint64_t fingerprint = 0;
  };

  [[nodiscard]] uint64_t lowest_position() const override { return offset_; }
  void on_partition(std::string_view name) override;
  bool on_unparsed_row(const Shape& shape, std::string_view text) override;
  bool admit(const Shape& shape) override;
  void divert(const std::string& reason, std::string_view text, formats::BadRecord standing) override;
  void end_at(uint64_t offset, std::optional<uint64_t> log_position) override;

  Destination destination_;
  std::atomic<uint64_t>& visible_;
  uint64_t committed_ = 0;  ///< The position of the last transaction that ended.
  // A transaction ends with the current record, or with the one before.
  ReadRecord current_record_;
  ReadRecord previous_record_;
  // A format may have partitions of its own. One offset covers them all, so transactions that overlap end together.
  std::string inner_partition_ = "0";
  bool inner_is_open_ = false;
  std::set<std::string> others_open_;
};

/// For each partition, the offset up to which all records are visible in StarRocks. The source owns it, because
/// completions write to it for as long as the pipeline exists.
class VisibleOffsets {
 public:
  /// Thread-safe.
  std::atomic<uint64_t>& of(const TopicPartition& partition) {
    const std::lock_guard lock(mutex_);
    return offsets_[partition];
  }

 private:
  std::mutex mutex_;
  std::map<TopicPartition, std::atomic<uint64_t>> offsets_;
};

/// Writes each Kafka partition to a sink partition of its own.
std::unique_ptr<Forwarder> make_partition_forwarder(SourceContext& context, VisibleOffsets& visible);

}  // namespace starsink::sources::kafka
