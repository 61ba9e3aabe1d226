#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/config.h"
#include "starsink/error.h"
#include "starsink/export.h"
#include "starsink/hooks.h"
#include "starsink/writer.h"

namespace starsink {

/// A table that gets no more changes, while the others do. Only starsink's own sources park tables.
struct ParkedTable {
  TableName table;
  std::string reason;  ///< The message of the error that has parked it.
  std::chrono::sys_seconds since;
};

/// Totals since the sink was opened.
struct Stats {
  struct Table {
    uint64_t rows = 0;       ///< Committed rows, including those that a later row with the same key replaced.
    uint64_t rows_sent = 0;  ///< The rows that were sent, after only the last row of each key was kept.
    uint64_t bytes = 0;
  };
  std::map<std::string, Table> tables;      ///< By "database.table".
  std::map<std::string, uint64_t> retries;  ///< By cause: network, server, busy, timeout or unconfirmed.
  uint64_t commits = 0;                     ///< StarRocks transactions that became visible.
  /// Source transactions for which `Hooks::on_rejected` returned kSkip or kRefuse.
  uint64_t rejected_transactions = 0;
  /// Source transactions that exactly-once left out, because their partition had already reached their position.
  uint64_t skipped_transactions = 0;
  uint64_t spilled_bytes = 0;
  size_t buffered_bytes = 0;        ///< The current value, not a total.
  bool retrying = false;            ///< Whether a subtask is retrying after a failure at this moment.
  std::vector<ParkedTable> parked;  ///< In the order in which they were parked.
};

/// Writes rows into StarRocks through `Config::parallelism` subtasks. Each subtask commits independently of the others,
/// and has a writer, a buffer and two threads: one commits, and the other runs the SQL statements, which block. Every
/// call except `close` is thread-safe.
class STARSINK_API Sink {
 public:
  /// Checks the settings, the credentials and, in multi-table mode, the server's version. Gives up on an unreachable
  /// server within 15 seconds.
  static Sink open(Config config, Hooks hooks = {});

  Sink(Sink&& other) noexcept;
  Sink& operator=(Sink&&) = delete;
  /// Closes the sink, and reports to `Hooks::log` a failure that no call has thrown yet. If that hook is missing or
  /// throws, the destructor throws the failure, unless another exception is in flight. A destructor that throws inside
  /// a smart pointer terminates the program, so call `close` yourself.
  ~Sink() noexcept(false);

  [[nodiscard]] size_t parallelism() const;
  /// Throws kUsage unless `subtask` is below `parallelism`.
  Writer& writer(size_t subtask);
  /// Chooses a writer by a hash of `key`. At a given parallelism, the choice is the same in every process and release.
  Writer& writer_for(std::string_view key);

  /// Runs `Writer::flush` on all subtasks at once. If the timeout expires, it throws kUnavailable, and the sink goes on
  /// committing the rows. If a subtask has failed by then, it throws that failure instead, and so does `close`.
  void flush(Timeout timeout = {});
  /// Flushes and stops the sink. Call it when no thread is writing. A source transaction that is still open is not
  /// stored, and makes the call throw kBadData. If the timeout expires, the sink stops as after `cancel`, and the call
  /// throws kUnavailable. Afterwards, calls that write or flush throw kUsage, or the subtask's earlier failure. A
  /// second `close` has the same result as the first.
  void close(Timeout timeout = {});
  /// Stops the sink without waiting for commits. Blocked and later calls throw kUnavailable. Rows that have not been
  /// acknowledged may or may not be stored; see `Error::may_have_committed`.
  void cancel();

  [[nodiscard]] Stats stats() const;

 private:
  struct [[gnu::visibility("hidden")]] State;
  explicit Sink(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace starsink
