#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "transport/io.h"

// Each table that is open in a multi-table transaction holds one of a BE's scan threads until the commit. With none
// left, the commit hangs and the cluster's queries starve.

namespace starsink::sink {

inline constexpr std::string_view kScanThreadsSetting = "pipeline_connector_scan_thread_num_per_cpu";
inline constexpr std::string_view kOpenTablesOption = "sink.transaction.multi-table.max-open-tables";

/// How often a task that waits for another subtask looks whether it may go on.
inline constexpr transport::Duration kGatePause{5};

struct Capacity {
  size_t usable = 24;        ///< The tables that this process may have open at once. This many fit a small BE.
  size_t widest = SIZE_MAX;  ///< The most that one source transaction may open, if it goes alone.
  std::string basis;         ///< Where the figures come from, in words.
};

/// Shares the cluster's capacity among a sink's subtasks, first come first served. Safe from any thread.
class TableBudget {
 public:
  [[nodiscard]] Capacity capacity() const;
  void set_capacity(Capacity capacity, transport::Instant now);
  /// Nullopt until it has been set.
  [[nodiscard]] std::optional<transport::Instant> read_at() const;

  /// The tables that may be open at once now: fewer than the capacity for a while after a stall.
  [[nodiscard]] size_t limit(transport::Instant now) const;
  /// Takes note that a transaction over so many tables has stalled. False if the limit can go no lower. Transactions
  /// that stall together lower it once.
  bool lower(size_t tables, transport::Instant begun, transport::Instant now);

 private:
  friend class OpenTables;
  [[nodiscard]] size_t limit_locked(transport::Instant now) const;

  mutable std::mutex mutex_;
  Capacity capacity_;
  std::optional<transport::Instant> read_at_;
  size_t lowered_ = SIZE_MAX;
  transport::Instant lowered_at_;
  transport::Duration hold_{};
  size_t open_ = 0;
  std::list<const void*> waiting_;
};

/// One transaction's part of the budget, for as long as this lives.
class OpenTables {
 public:
  explicit OpenTables(TableBudget& budget) : budget_(budget) {}
  OpenTables(const OpenTables&) = delete;
  ~OpenTables();

  /// Waits for other transactions, each of which has a time limit of its own. More tables than the limit go alone.
  transport::Task<> acquire(transport::Io& io, size_t tables);

 private:
  bool try_acquire(size_t tables, transport::Instant now);

  TableBudget& budget_;
  size_t held_ = 0;
};

}  // namespace starsink::sink
