#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/commit/parking.h"
#include "sink/commit/repeat_filter.h"
#include "sink/protocol/ledger.h"
#include "sink/protocol/mark_store.h"
#include "sink/protocol/target_register.h"

namespace starsink::sink {

/// A subtask's one entrance to stored positions, in every mode. The ledger commits a partition's position with the rows
/// under exactly-once. Otherwise the keeper stores it just after them, and keeps one for each keyless table.
class Positions {
 public:
  /// `ledger` is null under at-least-once.
  Positions(Session& session, CommitProtocol& protocol, TableAdmin& admin, Ledger* ledger,
            const LogDictionary& dictionary);

  /// See `Writer::resume`.
  Task<std::vector<StoredPositions>> resume(std::vector<std::string> partitions, ResumeOptions options);
  /// All of the partition's rows must have been shipped.
  void release(const std::string& partition);
  /// See `Writer::store_position`. No shipment may be in progress.
  Task<bool> store_now(SharedTable& table, std::string partition, bool may_be_emptied);

  /// Call before a schema step. Returns false for a TRUNCATE that an earlier run has carried out.
  Task<bool> before_step(const Shipment& shipment, SchemaStep step);
  /// Call just before a TRUNCATE runs.
  Task<> before_truncate(const Shipment& shipment, SchemaStep step);
  /// Call when a step has run.
  Task<> after_step(const Shipment& shipment, SchemaStep step);
  /// Call before each attempt to commit the slice, once its repeats are out. Returns what `targets` is to record
  /// afterwards.
  Task<TargetRegister::Uses> before_commit(const Shipment& shipment, BatchSlice slice);

  /// The partitions' own positions that are to be stored once these transactions are visible in every table.
  [[nodiscard]] std::map<std::string, Position> reached(const Batch& batch, TxnRange txns) const;

  TableIds ids;
  PositionStore store;
  PositionKeeper keeper;
  KeyedPositions keyed;
  LaneSources sources;
  RepeatFilter repeats;
  FilledTables filled;
  TargetRegister targets;
  MarkStore marks;
  Parking parking;

 private:
  bool stores_positions(const std::string& partition);
  /// Which watched partitions have rows for which tables in the slice.
  [[nodiscard]] TargetRegister::Uses target_uses(const Shipment& shipment, const BatchSlice& slice) const;
  /// For a job that has gone from exactly-once to at-least-once: gives each keyless target the position that it had
  /// then. `records` are the partitions' own, and are brought up to date.
  Task<> inherit_from_exactly_once(PositionStore::Records& records);
  /// Likewise for the partitions' own positions. The copy also shows a later exactly-once run that the job has gone on
  /// without it.
  Task<> copy_committed_positions(std::vector<std::string> partitions, PositionStore::Records& records);

  Session& session_;
  TableAdmin& admin_;
  Context& context_;
  Ledger* ledger_;
  const LogDictionary& dictionary_;
  std::optional<std::vector<std::string>> ledger_databases_;  ///< Those that have the progress tables.
  bool discovered_ = false;
  bool keeps_any_ = false;  ///< Some partition has asked for its own position to be kept.
};

}  // namespace starsink::sink
