#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/settings.h"
#include "formats/debezium/peek.h"
#include "sources/kafka/partition.h"
#include "sources/kafka/transactions/position.h"
#include "sources/kafka/transactions/read_tables.h"

namespace starsink::sources::kafka {

/// Puts Debezium's source transactions together from their topics, and releases them whole, in the order of their END
/// records. It has no clock, thread or socket.
///
/// Rows wait in memory. Past the limit, the next transaction's rows go out as they come, for the sink to hold or
/// spill, and partitions that have run ahead of it are not wanted.
class Assembler {
 public:
  class Output {
   public:
    virtual ~Output() = default;
    virtual void write(const TopicPartition& partition, const RecordBatch::Message& record) = 0;
    /// Ends the transaction, which may be empty. `progress` covers it.
    virtual void end(const TopicsPosition& progress) = 0;
    virtual void warn(const std::string& message) = 0;
  };

  Assembler(const config::Settings& settings, size_t memory_limit, TopicsPosition stored, Output& output);

  /// Makes ready for a partition's records, and returns the offset that they must start at, if it knows one.
  std::optional<int64_t> open(const TopicPartition& partition);
  /// Throws kBadData on a malformed record of the transaction topic.
  void add(const TopicPartition& partition, const RecordBatch& batch);
  /// Throws kBadData if a transaction has waited too long. `caught_up` if the transaction topic has no more records.
  void wait(Duration elapsed, bool caught_up);
  /// Marks the partitions that are not `listed`, and forgets and returns those marked for longer than the retention.
  std::vector<std::string> retire(const std::function<bool(const std::string&)>& listed, std::chrono::sys_seconds now);

  [[nodiscard]] bool wants(const TopicPartition& partition) const;
  [[nodiscard]] size_t memory() const { return row_bytes_ + end_bytes_; }

 private:
  struct Cursor {
    TopicPartition partition;
    OffsetSet* done = nullptr;
    std::optional<int64_t> next;
    bool after_row = false;  ///< Its last record belonged to a transaction.
    std::string last_id;     ///< The transaction that its last waiting record belongs to, or follows.
    uint64_t last_order = 0;
  };
  struct WaitingRecord {
    Cursor* cursor = nullptr;
    OffsetRange range;
    int64_t offset = 0;
    uint64_t order = 0;
    std::string key;
    std::string value;
  };
  struct Transaction {
    std::vector<WaitingRecord> records;
    OffsetSet orders;  ///< The `total_order` values seen.
    std::map<std::string, uint64_t> counts;
    Duration last_arrival{};
    std::string first_place;
  };
  struct EndRecord {
    Cursor* cursor = nullptr;
    OffsetRange range;
    int64_t offset = 0;
    formats::DebeziumPeek peek;
    std::optional<Duration> first_since;  ///< When it became the next to release.
  };

  void add_end(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record);
  void add_data(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record);
  void add_row(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record,
               const formats::DebeziumPeek& peek);
  void add_tombstone(Cursor& cursor, OffsetRange range);
  void add_standalone(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record);
  void hold(Transaction& transaction, Cursor& cursor, OffsetRange range, const RecordBatch::Message& record);
  void pass_over(Cursor& cursor, OffsetRange range);

  void release();
  void write_out(Transaction& transaction);
  void remember(const std::string& id, std::set<std::string> left_out);
  void end_transaction();
  /// The awaited tables that lack rows, in words; empty if the transaction is complete.
  std::string shortfall(const EndRecord& end);
  [[noreturn]] void throw_timed_out(const std::string& what) const;

  const config::Settings& settings_;
  const size_t memory_limit_;
  Output& output_;
  TopicsPosition progress_;
  ReadTables tables_;

  std::map<TopicPartition, Cursor> cursors_;
  std::unordered_map<std::string, Transaction> transactions_;
  std::deque<EndRecord> ends_;
  /// The latest released transactions, each with the tables that it did not wait for.
  std::unordered_map<std::string, std::set<std::string>> released_;
  std::deque<std::string> released_order_;
  size_t row_bytes_ = 0;
  size_t end_bytes_ = 0;
  bool streaming_ = false;  ///< Part of the next transaction has gone out.
  bool unsaved_ = false;    ///< `progress_` has changed since the last end.
  Duration now_{};
};

}  // namespace starsink::sources::kafka
