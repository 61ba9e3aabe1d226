#pragma once

#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sink/bodies/table_load.h"
#include "sink/protocol/table_admin.h"

namespace starsink::sink {

/// The rows that are committed under one label, unless they must be split. In multi-table mode that is a whole batch.
/// In per-table mode it is one table's rows from one or more batches.
struct Shipment {
  std::vector<TableRows>& tables;
  std::vector<SchemaStep> steps;
  TxnRange range;
  std::vector<Batch*> batches;
  size_t parallel_shipments = 1;
  TxnNumber delivered_end = range.from;  ///< The source transactions before this one need no more work.
};

/// Returns the source transactions that have rows in the slice, in order.
std::vector<TxnNumber> transactions_with_rows(const Shipment& shipment, const BatchSlice& slice);
Batch& batch_of(const Shipment& shipment, TxnNumber txn);
/// Returns a row of a source transaction, which must have one.
const Entry& first_row(const Shipment& shipment, TxnNumber txn);

/// The numbers of the partitions that have rows among `runs`.
std::vector<uint32_t> partitions_of(std::span<const EntryRun> runs);
/// The position with which a source transaction has ended. It must have one.
inline Position position_at(const Entry& end) { return {end.key.low, std::string(end.text())}; }
/// The `Position::input_hash` with which it has ended.
inline uint64_t input_hash_at(const Entry& end) { return end.place; }

/// Finds the ends of source transactions, which must be asked for in rising order.
class EndFinder {
 public:
  explicit EndFinder(const Shipment& shipment) : shipment_(shipment) {}

  /// Returns null if the transaction has no position.
  const Entry* positioned(TxnNumber txn) {
    if (batch_ == nullptr || txn >= batch_->range.to) {
      batch_ = &batch_of(shipment_, txn);
      ends_ = batch_->ends;
    }
    // The end is usually the next one, but a table with few rows must not walk past all the others.
    if (!ends_.empty() && ends_.front().txn < txn) ends_ = ends_.subspan(1);
    if (!ends_.empty() && ends_.front().txn < txn) ends_ = within(ends_, {txn, batch_->range.to});
    const bool found = !ends_.empty() && ends_.front().txn == txn && ends_.front().first->has_position;
    return found ? ends_.front().first : nullptr;
  }

 private:
  const Shipment& shipment_;
  const Batch* batch_ = nullptr;
  std::span<const EntryRun> ends_;
};

/// The loads of one attempt. No DDL runs on their tables while the permit is held.
struct PreparedLoads {
  explicit PreparedLoads(LoadResources common) : resources(std::move(common)) {}

  LoadPermit permit;
  LoadResources resources;
  std::list<TableLoad> tables;
};

/// Builds the loads of each attempt, and keeps the memory that they reuse.
class LoadFactory {
 public:
  LoadFactory(Session& session, const LogDictionary& dictionary)
      : session_(session), dictionary_(dictionary), deduplicator_(dictionary, session.context.config) {}

  /// Builds a load for each table that has rows in the slice. `before_truncates` says that those of its one source
  /// transaction have yet to run, so that the rows are built as they will be afterwards.
  Task<std::unique_ptr<PreparedLoads>> prepare(const Shipment& shipment, BatchSlice slice,
                                               bool before_truncates = false);

 private:
  Task<> add_load(PreparedLoads& loads, const TableRows& rows, std::span<const EntryRun> runs, bool is_emptied);

  Session& session_;
  const LogDictionary& dictionary_;
  Deduplicator deduplicator_;
  SpareVectors<std::string_view> spare_pieces_;
};

}  // namespace starsink::sink
