#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "sink/commit/shipment.h"
#include "sink/protocol/open_loads.h"

namespace starsink::sink {

/// The two parts of a split slice, in the order in which they must be committed.
using SlicePair = std::pair<BatchSlice, BatchSlice>;

/// A source transaction with more tables than the cluster can have open.
struct TooManyTables : Error {
  TooManyTables(TxnNumber number, const std::string& message) : Error(ErrorKind::kConfig, message), txn(number) {}
  TxnNumber txn;
};

/// Splits one subtask's batches so that no multi-table transaction has more tables than the cluster can have open.
class BatchSplitter {
 public:
  BatchSplitter(Session& session, OpenLoads& open_loads, const LogDictionary& dictionary);

  /// Splits off as much of the start of a slice as fits under one label. Returns nullopt if the whole slice fits.
  /// Source transactions stay whole and in order; only independent records are split by table. Throws TooManyTables if
  /// the first source transaction does not fit alone.
  Task<std::optional<SlicePair>> cut(const Shipment& shipment, BatchSlice slice);
  /// Call this after DDL. A restart repeats the DDL until the position of its source transaction is stored, so until
  /// then the batch is not split by table.
  void note_schema_step() { after_step_ = true; }
  void note_committed(const BatchSlice& slice);
  /// Lowers the limit after an attempt with this many tables has stalled, and adds the remedy to `failure`. Returns
  /// false if the limit cannot go lower. Throws TooManyTables if a single source transaction above the limit stalls
  /// twice.
  bool note_stall(const Shipment& shipment, const BatchSlice& slice, size_t tables, transport::Instant begun,
                  Failure& failure);

 private:
  Task<> learn_capacity(Duration tolerated_age);
  [[nodiscard]] size_t room() const;
  [[nodiscard]] TooManyTables too_many_tables(const Shipment& shipment, TxnNumber txn, size_t tables,
                                              std::string_view why) const;

  Session& session_;
  OpenLoads& open_loads_;
  TableBudget& budget_;
  const LogDictionary& dictionary_;
  const size_t progress_tables_;  ///< The progress tables that exactly-once opens under each label.
  bool after_step_ = false;
  bool warned_ = false;
  int oversized_stalls_ = 0;  ///< Consecutive stalls of a single source transaction that is above the limit.
};

/// Works out how many tables the cluster can have open in multi-table transactions. It uses `Config::max_open_tables`
/// if that is set, then the BEs' scan threads if the account may read them, and otherwise a low estimate. Each query
/// has a short timeout and is not retried.
Task<TableCapacity> read_capacity(Session& session);
/// Returns text that says how many tables may be open at once, why, and how to allow more.
std::string open_tables_advice(const TableCapacity& capacity, const Config& config);

}  // namespace starsink::sink
