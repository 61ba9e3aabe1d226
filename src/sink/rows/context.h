#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "sink/rows/shared_table.h"
#include "sink/rows/table_budget.h"
#include "sink/rows/throttle.h"
#include "starrocks/credentials.h"
#include "starrocks/version.h"
#include "starsink/sink.h"

namespace starsink::sink {

/// What a sink's subtasks share. Safe from any thread; nothing here is on a row's way.
class Context {
 public:
  Context(Config settings, Hooks host_hooks);

  const Config config;
  const Hooks hooks;
  starrocks::Credentials credentials;
  /// Known in multi-table mode, and set before any subtask writes.
  starrocks::Version version;
  TableBudget table_budget;
  std::atomic<bool> freed_scan_threads = false;  ///< See `OpenLoads::free_scan_threads`, which is for the start only.
  /// Every exactly-once commit adds a version to the same two tablets, which keep up with about eight a second.
  Throttle progress_commits{transport::Duration(167)};

  /// Whether our open transactions are unknown to the rest of the server; see kRegistersAtFirstLoadSince.
  [[nodiscard]] bool loads_are_unregistered() const {
    return config.multi_table && version < starrocks::kRegistersAtFirstLoadSince;
  }

  /// The cluster lower-cases the names of databases and tables in SQL, but not in loads. Call it before any subtask
  /// writes.
  void fold_names();
  [[nodiscard]] bool folds_names() const { return folds_names_; }
  /// A database's or a table's name as the server keeps it.
  [[nodiscard]] std::string stored_name(std::string_view name) const;

  // Multi-table mode has one database. Once it is settled, a table in another is thrown as kConfig.

  std::shared_ptr<SharedTable> table(const TableName& given);
  /// For a table that exists or is about to. A mistyped name settles nothing.
  void settle_database(const TableName& name);
  /// Settles on the database last named if need be, and throws kConfig if there is none.
  std::string database();
  /// Whether `database` would succeed.
  [[nodiscard]] bool knows_database() const;

  /// The ids in this process's labels, under at-least-once.
  void add_writer(std::string id);
  [[nodiscard]] bool has_writer(std::string_view id) const;

  void log(LogLevel level, std::string_view message) const;
  /// A row's place in the words of the host, for messages.
  [[nodiscard]] std::string describe(std::string_view partition, uint64_t place) const;

  void count(const std::function<void(Stats&)>& change);
  void count_retrying(int change);
  [[nodiscard]] Stats stats() const;

 private:
  void refuse_second_database(const TableName& name) const;

  bool folds_names_ = false;
  mutable std::mutex mutex_;
  std::string database_;
  std::string last_named_database_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<SharedTable>> tables_;
  std::set<std::string, std::less<>> writers_;
  size_t sweep_at_ = 0;
  Stats stats_;
  int retrying_ = 0;
};

}  // namespace starsink::sink
