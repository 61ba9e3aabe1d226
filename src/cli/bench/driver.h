#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <vector>

#include "cli/bench/rows.h"
#include "starsink/writer.h"

namespace starsink::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline constexpr uint32_t kRowsPerTransaction = 10;

struct Workload {
  std::vector<TableName> tables;
  size_t row_size = 200;
  uint32_t partitions = 1;
  double rate = 0;         ///< Rows per second; 0 means no limit.
  bool positions = false;  ///< Claims the partitions and gives each transaction a position, for exactly-once.
};

/// Writes generated rows. It interleaves the source partitions row by row, and each partition writes to the tables in
/// turn. The partitions' transactions are staggered, so that they end at different rows.
class Driver {
 public:
  /// The tables must exist. Each driver of one sink needs a `stream` of its own.
  Driver(Writer& writer, const Workload& workload, size_t stream = 0);

  /// Writes for `duration`, up to `limit` rows, or until `stop`; then flushes, and returns how many rows it wrote.
  uint64_t run(Seconds duration, uint64_t limit = std::numeric_limits<uint64_t>::max());
  /// Any thread may call it.
  void stop() { stopped_ = true; }

 private:
  struct SourcePartition {
    Partition partition;
    uint32_t rows_left = 0;  ///< In its current transaction.
    size_t table = 0;
  };

  void write(uint64_t count);
  void end_transaction(const SourcePartition& source);

  Writer& writer_;
  Workload workload_;
  Rows rows_;
  std::vector<Table> tables_;
  std::vector<SourcePartition> sources_;
  size_t turn_ = 0;
  uint64_t offset_ = 0;
  std::atomic<bool> stopped_ = false;
};

/// The CPU time of all this process's threads so far.
Seconds cpu_time();
/// The smallest value that `share` of `values` do not exceed; 0 if there are none.
double percentile(const std::vector<double>& values, double share);

}  // namespace starsink::bench
