#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "pipeline/mapping/partition_routes.h"
#include "pipeline/state/snapshot_record.h"

namespace starsink::pipeline {

/// Stops before a snapshot adds a source table's rows to a keyless table that has rows of it already. A snapshot may be
/// partial, and the table may be a history, so only the user can say that the new rows replace the old ones: by
/// emptying the table. The rows that precede that snapshot in the input are left out from then on.
///
/// Partitions have no order among each other. So the table's record has the log places of the rows that it was given,
/// and only what those cannot show is taken from the order within this partition.
class SnapshotCheck {
 public:
  /// `options` must outlive this object.
  SnapshotCheck(PartitionRoutes& routes, const ChangeSinkOptions& options) : routes_(routes), options_(options) {}

  /// Call for every change, also if it has no target.
  void note_read(const Change& change) {
    if (change.stage != nullptr && change.stage->ends_all_tables) [[unlikely]]
      note_end(change);
  }
  /// Returns false if a snapshot has replaced the change in the route's target of this index. Throws FatalDataError if
  /// the change shows a new snapshot, unless an earlier run has dealt with it, which `is_held` says.
  bool admits(const Change& change, size_t target, uint64_t offset, bool is_held) {
    lacked_table_ = false;
    return change.stage == nullptr || !change.after || examine(change, target, offset, is_held);
  }
  /// Call once the change that was just admitted has been written, which may have created the table.
  void note_written(const Change& change, size_t target, uint64_t offset) {
    if (lacked_table_) examine(change, target, offset, /*is_held=*/false);
    has_open_rows_ = true;
  }
  void end_transaction() { has_open_rows_ = false; }
  /// Call before a TRUNCATE or DROP of the source table, after which a snapshot repeats nothing.
  void note_emptied(const TableMapping& mapping, bool is_held);
  /// Call when the next rows do not follow the last ones.
  void forget_order();

 private:
  /// What has come in this partition since the snapshot began.
  struct Order {
    std::optional<LogPoint> first_change;
    std::optional<LogPoint> last_row;  ///< That which the source has marked as the snapshot's last.
    bool has_first_row = false;
    LogPoint latest_row;  ///< Of a snapshot.
  };
  /// One source table's way into one keyless target.
  struct Watch {
    std::string key;      ///< In `TableOrigin::snapshots`.
    uint64_t server = 0;  ///< See `SnapshotEnds`.
    TargetRows* shared = nullptr;
    uint64_t emptyings = 0;  ///< The count of `shared` at which `rows` was read.
    SourceRows rows;
    Order order;
    bool is_past_cut = false;
    bool has_met_snapshot = false;
    bool has_warned = false;
  };
  struct Row {
    Stage::Kind kind;
    LogPoint point;
    uint64_t offset;
    uint64_t server;  ///< See `SnapshotEnds`.
    bool may_be_partial;
  };

  void note_end(const Change& change);
  bool examine(const Change& change, size_t target, uint64_t offset, bool is_held);
  /// Returns null if the target has a key, or does not exist.
  Watch* watch_of(const Change& change, size_t target);
  /// Whether the row is that of the cut, or a later one.
  [[nodiscard]] bool reaches(const SnapshotCut& cut, const Row& row) const;
  [[nodiscard]] bool is_replaced(const SnapshotCut& cut, const Row& row) const;
  /// Adds the row to `rows`. If it shows a new snapshot, sets their cut instead, and returns false.
  bool take(const Row& row, const Order& order, SourceRows& rows) const;
  [[nodiscard]] bool shows_new_snapshot(const Row& row, const Order& order, const SourceRows& rows) const;
  /// See `SnapshotEnds::end_before`.
  [[nodiscard]] std::optional<uint64_t> end_before(const Row& row, const SourceRows& rows) const;
  [[nodiscard]] SnapshotCut cut_at(const Row& row, const SourceRows& rows) const;
  /// Does what `take` does, in the table's record. At a new snapshot it throws, or returns false if the table is empty.
  bool take_for_all(const Row& row, Watch& watch, const TableMapping& mapping) const;
  /// Whether the table is known to be empty, because all its rows have gone to the dead-letter file.
  [[nodiscard]] bool has_only_letters(const TableMapping& mapping) const;

  PartitionRoutes& routes_;
  const ChangeSinkOptions& options_;
  std::map<std::string, Watch> watches_;  ///< By `Watch::key` and target.
  /// By the shape's id, and then by target. It has a value once the target has been found to exist.
  std::unordered_map<uint64_t, std::vector<std::optional<Watch*>>> by_shape_;
  bool lacked_table_ = false;  ///< The target of the last call to `admits` did not exist.
  bool has_open_rows_ = false;
};

/// Call when the whole input has been read. Throws FatalDataError if rows were left out for a snapshot that it lacks,
/// or if it has shown too late that a table was given two snapshots.
void demand_snapshots(Subtask& subtask);

}  // namespace starsink::pipeline
