#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "starsink/sink.h"

namespace starsink::sink {

/// The tables that a sink has parked, by their stored names. A table stays parked until the sink is gone. It is
/// thread-safe.
class ParkedTables {
 public:
  /// Who has met the trouble. A commit concerns earlier rows than the writer has reached, so its error counts for more.
  enum class Finder { kWriter, kCommit };

  /// Returns how many errors were recorded before this one, or nullopt if the table keeps the error that it has.
  std::optional<size_t> add(const TableName& table, const Error& error, Finder finder);

  [[nodiscard]] size_t count() const { return count_.load(std::memory_order_acquire); }
  /// The table must be parked.
  [[nodiscard]] ParkedTable describe(const TableName& table) const;
  /// Without a table, returns the error that is to end the run.
  [[nodiscard]] std::optional<Error> error_of(const std::optional<TableName>& table) const;
  [[nodiscard]] std::vector<ParkedTable> list() const;
  /// A short line for the log.
  [[nodiscard]] std::string reminder() const;

  /// Says whether somebody has dropped a parked table. One that was created in its place would lack the earlier rows.
  void set_gone(const TableName& table, bool is_gone);
  [[nodiscard]] bool is_gone(const TableName& table) const;

  /// Call when any subtask resumes a partition that `ResumeOptions::stands_alone`.
  void note_stream(const std::string& partition);
  [[nodiscard]] std::set<std::string> streams() const;

  /// Some subtask has found that no partition's position may move any more.
  std::atomic<bool> holds_all = false;

 private:
  struct Entry {
    ParkedTable parked;
    Error error;
    Finder finder;
  };

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> indexes_;  ///< Into `entries_`, by `TableName::text`.
  std::set<std::string> gone_;
  std::set<std::string> streams_;
  size_t errors_ = 0;
  std::atomic<size_t> count_ = 0;
};

}  // namespace starsink::sink
