#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cli/selftest/blocking_client.h"
#include "starrocks/version.h"
#include "starsink/hooks.h"

namespace starsink::cli::selftest {

/// How urgently the self-test must end.
enum class Stop {
  kNo,
  kSoon,    ///< Checks end at their next step, which leaves no transaction open.
  kNow,     ///< Calls are interrupted, except those that create or remove something.
  kAtOnce,  ///< Every call is interrupted.
};

/// What the checks share: the connection settings, and the list of everything that must be removed. Its methods are
/// thread-safe.
class Workspace {
 public:
  /// Keeps the pipeline's connection settings, and drops what belongs to its job, tables and rows.
  Workspace(const Config& pipeline, Hooks sink_hooks);

  /// Starts the name of every table, database and label of this run.
  const std::string prefix;
  const Hooks hooks;

  // These are set before the first check starts.
  Config config;  ///< Its `database` is where the tables go.
  std::string reported_version;
  std::optional<starrocks::Version> version;  ///< Nothing if it does not parse.

  [[nodiscard]] Stop stop() const { return stop_; }
  /// Does nothing if `stop` is as high already.
  void raise(Stop level);

  /// Returns a name prefix that no other call returns.
  std::string new_stem() { return prefix + '_' + std::to_string(++stems_) + '_'; }
  /// Creates the database whose name is `prefix`.
  void create_database(BlockingClient& connection);
  void create_table(BlockingClient& connection, const TableName& name, const std::string& definition);
  /// Lists a table for removal before the library creates it.
  void expect_table(const TableName& name);
  /// A transaction is listed for rollback from `opened` until `ended`.
  void opened(const starrocks::LoadTransaction& transaction);
  void ended(const starrocks::LoadTransaction& transaction);

  /// Rolls back the labels and drops the objects whose names start with `stem`. Throws the first failure; whatever was
  /// not dropped stays listed.
  void remove(BlockingClient& connection, const std::string& stem);
  /// Removes everything that is still listed. Returns the reason if that fails, and otherwise an empty string.
  std::string remove_all();
  /// The statements that would remove what is still listed.
  [[nodiscard]] std::vector<std::string> leftovers() const;

 private:
  void create(BlockingClient& connection, const std::string& statement, const std::string& name,
              const std::string& undo);

  mutable std::mutex mutex_;
  std::atomic<Stop> stop_ = Stop::kNo;
  std::atomic<int> stems_ = 0;
  /// By name, the statement that drops it. A database's name sorts before those of its tables.
  std::map<std::string, std::string> drops_;
  std::map<std::string, starrocks::LoadTransaction> open_;  ///< By label.
};

}  // namespace starsink::cli::selftest
