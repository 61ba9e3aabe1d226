#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "config/table_settings.h"
#include "sink/rows/parked_tables.h"
#include "sink/rows/shared_table.h"
#include "sink/rows/table_budget.h"
#include "sink/rows/throttle.h"
#include "starrocks/client.h"
#include "starrocks/version.h"
#include "starsink/sink.h"

namespace starsink::sink {

/// The state that a sink's subtasks share. It is thread-safe, and is not used on the per-row path.
class Context {
 public:
  Context(Config settings, Hooks host_hooks);

  const Config config;
  const Hooks hooks;
  starrocks::Credentials credentials;
  /// The server's version. It is known in multi-table mode, and is set before any subtask writes.
  starrocks::Version version;
  TableBudget table_budget;
  ParkedTables parked;
  std::atomic<bool> freed_scan_threads = false;  ///< Makes `OpenLoads::free_scan_threads` run only at the start.
  std::atomic<int> retries_in_progress = 0;      ///< The operations that have failed and are being retried.
  std::atomic<bool> resumed = false;             ///< See `Writer::resumed`.
  std::atomic<uint64_t> outdated_tables = 0;
  /// Paces writes to the progress tables. Each adds a version to the same tablets, which sustain about eight a second.
  Throttle progress_commits{transport::Duration(167)};

  /// Whether the server does not register this sink's open transactions; see kRegistersAtFirstLoadSince.
  [[nodiscard]] bool loads_are_unregistered() const {
    return config.multi_table && version < starrocks::kRegistersAtFirstLoadSince;
  }

  /// Makes the sink lower-case the names of databases and tables, for a cluster that does so in SQL but not in loads.
  /// Call it before any subtask writes.
  void set_lowercases_names();
  [[nodiscard]] bool lowercases_names() const { return lowercases_names_; }
  /// Returns the name of a database or a table as the server stores it.
  [[nodiscard]] std::string stored_name(std::string_view name) const;
  [[nodiscard]] TableName stored_table_name(const TableName& table) const {
    return {stored_name(table.database), stored_name(table.table)};
  }

  // Multi-table mode writes to one database. Once that database is settled, these calls throw kConfig for a table in
  // another one.

  std::shared_ptr<SharedTable> table(const TableName& given);
  /// Call it only for a table that exists or is about to be created, so that a mistyped name settles nothing.
  void settle_database(const TableName& name);
  /// Returns the settled database. If there is none yet, settles on that of the table named last, or throws kConfig.
  std::string database();
  /// Whether `database` would succeed.
  [[nodiscard]] bool knows_database() const;

  /// Under `Hooks::rejects_for_tables`, gives up what is known of a table. All rows that are written for this object
  /// are rejected with `reason`, and `table` returns a new one for its name.
  void outdate(SharedTable& table, const Error& reason);

  /// Records a writer id that this sink uses in its labels under at-least-once.
  void add_writer(std::string id);
  [[nodiscard]] bool has_writer(std::string_view id) const;

  void log(LogLevel level, std::string_view message) const;
  /// Describes a row's place for a message, through `Hooks::describe_place` if that is set.
  [[nodiscard]] std::string describe(std::string_view partition, uint64_t place) const;

  /// Updates the sink's statistics under the lock.
  void count(const std::function<void(Stats&)>& change);
  [[nodiscard]] Stats stats() const;

 private:
  void refuse_second_database(const TableName& name) const;

  const config::TableEntries entries_{config};
  bool lowercases_names_ = false;
  mutable std::mutex mutex_;
  std::string database_;
  std::string last_named_database_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<SharedTable>> tables_;
  std::set<std::string, std::less<>> writers_;
  size_t sweep_at_ = 0;  ///< The size of `tables_` at which its unused entries are next dropped.
  Stats stats_;
};

}  // namespace starsink::sink
