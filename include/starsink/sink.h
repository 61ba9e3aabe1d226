#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "starsink/config.h"
#include "starsink/error.h"
#include "starsink/export.h"
#include "starsink/hooks.h"
#include "starsink/writer.h"

namespace starsink {

/// Totals since the sink was opened.
struct Stats {
  struct Table {
    uint64_t rows = 0;       ///< Written and committed, counting those that a later row of the same key replaced.
    uint64_t rows_sent = 0;  ///< After keeping one row per key.
    uint64_t bytes = 0;
  };
  std::map<std::string, Table> tables;      ///< By "database.table".
  std::map<std::string, uint64_t> retries;  ///< By cause: network, server, busy, timeout or unconfirmed.
  uint64_t commits = 0;                     ///< Labels that became visible.
  uint64_t rejected_transactions = 0;
  uint64_t spilled_bytes = 0;
  size_t buffered_bytes = 0;  ///< Right now.
  bool retrying = false;      ///< Right now: some subtask is waiting out a failure.
};

/// Writes rows into StarRocks through `Config::parallelism` subtasks, each with a writer, a buffer and a thread that
/// commits. Subtasks commit independently. Safe to call from any thread, but for `close`.
class STARSINK_API Sink {
 public:
  /// Checks the settings, the credentials and, in multi-table mode, the server's version. Gives up on an unreachable
  /// server within 15 seconds.
  static Sink open(Config config, Hooks hooks = {});

  Sink(Sink&& other) noexcept;
  Sink& operator=(Sink&&) = delete;
  /// Closes the sink. A failure that no call has thrown yet goes to `Hooks::log`; if there is none, it is thrown from
  /// here, unless another exception is under way. Inside a smart pointer that ends the program, so call `close`
  /// yourself.
  ~Sink() noexcept(false);

  [[nodiscard]] size_t parallelism() const;
  Writer& writer(size_t subtask);
  /// The same key gets the same subtask every time, in every process and release, at the same parallelism.
  Writer& writer_for(std::string_view key);

  /// `Writer::flush` on all subtasks at once.
  void flush();
  /// Flushes and stops, once no thread is writing. An open source transaction is not stored, and is thrown as kBadData.
  void close();
  /// Stops without waiting. Blocked and later calls throw kUnavailable, and unacknowledged rows may be lost.
  void cancel();

  [[nodiscard]] Stats stats() const;

 private:
  struct [[gnu::visibility("hidden")]] State;
  explicit Sink(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace starsink
