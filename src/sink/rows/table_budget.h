#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "transport/io.h"

// Each table that is open in a multi-table transaction holds one of a BE's scan threads until the commit. If no
// thread is left, the commit hangs, and the cluster's queries cannot run.

namespace starsink::sink {

inline constexpr std::string_view kScanThreadsSetting = "pipeline_connector_scan_thread_num_per_cpu";
inline constexpr std::string_view kOpenTablesOption = "sink.transaction.multi-table.max-open-tables";

/// How often a task that waits for another subtask checks whether it may continue.
inline constexpr transport::Duration kGatePause{5};

struct TableCapacity {
  size_t max_open = 24;  ///< The tables that this process may have open at once. The default fits a small BE.
  size_t max_per_transaction = SIZE_MAX;  ///< The most that one source transaction may open if it is committed alone.
  std::string basis;                      ///< Says where the figures come from, for messages.
  std::optional<transport::Instant> read_at;  ///< When the figures were read; nullopt for the defaults.
};

/// Shares the cluster's capacity among a sink's subtasks, in order of arrival. It is thread-safe.
class TableBudget {
 public:
  [[nodiscard]] TableCapacity capacity() const;
  void set_capacity(TableCapacity capacity);

  /// How many tables may be open at once. For a while after a stall, this is less than the capacity.
  [[nodiscard]] size_t limit(transport::Instant now) const;
  /// Lowers the limit after a transaction over this many tables has stalled. Returns false if the limit can go no
  /// lower. Transactions that stall together lower it only once.
  bool lower(size_t tables, transport::Instant begun, transport::Instant now);

 private:
  friend class OpenTables;
  [[nodiscard]] size_t limit_locked(transport::Instant now) const;

  mutable std::mutex mutex_;
  TableCapacity capacity_;
  size_t lowered_ = SIZE_MAX;  ///< The limit after a stall. It applies from `lowered_at_`, for the duration `hold_`.
  transport::Instant lowered_at_;
  transport::Duration hold_{};
  size_t open_ = 0;
  std::list<const void*> waiting_;  ///< The OpenTables that wait for their share, oldest first.
};

/// Holds one transaction's share of the budget until it is destroyed.
class OpenTables {
 public:
  explicit OpenTables(TableBudget& budget) : budget_(budget) {}
  OpenTables(const OpenTables&) = delete;
  ~OpenTables();

  /// Waits until the tables fit the limit or, if they exceed it, until no other transaction is open. The wait is
  /// bounded, since each of the other transactions has a time limit.
  transport::Task<> acquire(transport::Io& io, size_t tables);

 private:
  bool try_acquire(size_t tables, transport::Instant now);

  TableBudget& budget_;
  size_t held_ = 0;
};

}  // namespace starsink::sink
