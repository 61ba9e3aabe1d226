#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/protocol/empty_tables.h"
#include "sink/protocol/label_fates.h"
#include "sink/protocol/position_store.h"
#include "sink/protocol/table_identity.h"

namespace starsink::sink {

/// Whether a partition that is resumed like this is a file which is not followed. A job that has only such partitions
/// and keyed tables needs no grant for the positions table.
inline bool is_whole_file(const ResumeOptions& options) {
  return options.keep != KeepPosition::kAlways && !options.either_semantic;
}

/// The way of one partition's rows into one table.
struct Lane {
  std::string partition;
  TableName table;
  uint64_t table_id = 0;
  TableProgress stored;
  /// While the table's place in an edited input is being searched for: the rows that have been passed over so far.
  std::optional<TableProgress> passed;
  /// Why nobody can tell what the table holds. It is thrown when a row or a TRUNCATE takes this lane.
  std::optional<Error> unknowable;
  std::optional<TableProgress> in_doubt;  ///< What the table holds if the batch of a forgotten label is in it.
  std::set<std::string> records;          ///< The stored records that this state covers. The next write deletes them.
  bool unsaved = false;                   ///< The records say less than `stored`, or name a label that has settled.
  bool outdated = false;                  ///< Another process has written a record that is not covered.
};

/// What a commit adds to the tables whose key cannot undo a repeat.
struct KeylessRows {
  struct Advance {
    Lane* lane = nullptr;
    TableProgress reaches;
    std::string places;
    bool may_empty = false;  ///< See `SentBatch::may_empty`.
  };
  std::vector<Advance> advances;
  std::vector<TableName> tables;  ///< Those of `advances`, and those that get rows without a position.

  [[nodiscard]] std::vector<Lane*> lanes() const {
    std::vector<Lane*> all;
    all.reserve(advances.size());
    for (const Advance& advance : advances) all.push_back(advance.lane);
    return all;
  }
};

/// Keeps one subtask's positions under at-least-once, where they cannot commit with the rows. A lane's label is stored
/// between its begin and its commit, so whoever comes next can settle it. Records are never changed: a write adds one
/// and deletes those that it covers, so a request that arrives late undoes nothing. docs/guarantees.md gives the steps.
///
/// Calls for different tables may overlap.
class PositionKeeper {
 public:
  PositionKeeper(Session& session, CommitProtocol& protocol, PositionStore& store, TableIds& ids);

  /// Starts to keep positions for the partitions, whose stored records are given. Stores nothing for a partition that
  /// has none.
  Task<std::vector<StoredPositions>> resume(std::vector<std::string> partitions, ResumeOptions options,
                                            PositionStore::Records records);
  void release(const std::string& partition) { partitions_.erase(partition); }
  [[nodiscard]] bool resumed(const std::string& partition) const { return partitions_.contains(partition); }
  [[nodiscard]] bool resumed_any() const { return !partitions_.empty(); }
  [[nodiscard]] bool has_only_whole_files() const;
  /// Whether some partition has had a lane into the table.
  [[nodiscard]] bool tracks(const TableName& table) const { return tracked_.contains(table.text()); }
  /// The partition's lanes, by `TableName::text`.
  std::map<std::string, Lane>& lanes(const std::string& partition) { return partitions_.at(partition).lanes; }
  /// The lanes of all partitions into the table.
  std::vector<Lane*> lanes_into(const TableName& table);
  /// Brings the lanes from these partitions into the table up to date, and makes those that do not exist.
  Task<> open_lanes(const SharedTable& table, std::vector<std::string> partitions);

  /// Runs `CommitProtocol::attempt`, and moves the lanes if it succeeds; call `save` then. After a failure the caller
  /// must open the lanes again, because another process may have moved them. Throws kUnavailable if the server has
  /// forgotten whether the rows were stored.
  Task<MaybeFailure> attempt(LoadTransaction transaction, std::vector<Load*> loads, KeylessRows keyless,
                             Duration timeout, Backoff& backoff);
  /// Stores those of the lanes that are unsaved.
  Task<> save(std::vector<Lane*> lanes);

  /// Call before the source drops the table. These partitions' rows all came before the drop, so their positions pass
  /// to the next table of that name. Those of other partitions become void, and their rows come again.
  Task<> before_drop(TableName table, std::set<std::string> partitions);

  /// Whether the partition's own position is to be stored.
  [[nodiscard]] bool keeps_position(const std::string& partition) const;
  /// Stores the partitions' own positions. Every table must have the rows up to them.
  Task<> reach(std::map<std::string, Position> positions);

  /// Takes the word of the user that the table, whatever its id, holds what its positions say. A batch of unknown fate
  /// counts as stored if `with_doubtful` is set; if `label` is given, those of other labels stay in doubt. Returns the
  /// number of positions.
  Task<size_t> vouch_for(TableName table, bool with_doubtful, std::string label);

 private:
  class LabelFence;
  struct KeptPartition {
    KeepPosition keep = KeepPosition::kNever;
    bool edited = false;
    bool whole_file = false;
    bool reads_once = false;  ///< See `ResumeOptions::either_semantic`.
    Lane own;                 ///< The partition's own position. It has no table, and no database until one is chosen.
    std::map<std::string, Lane> lanes;
  };

  Task<> take_turn(Task<> task);
  [[nodiscard]] bool may_come_again(const PositionRecord& record) const;
  Task<> resume_lanes(PositionStore::Records records);
  Task<> open_lanes_now(const SharedTable& table, std::vector<std::string> partitions);
  Task<> pass_on(TableName table, std::set<std::string> partitions);
  Task<> read_lanes(TableName table, uint64_t table_id, std::vector<std::string> partitions);
  [[nodiscard]] bool belongs(const PositionRecord& record, const Lane& lane) const;
  Task<> cover(Lane& lane, const PositionStore::Records& records);
  /// Adds a record with the lane's state to `change`, and the deletion of those that it covers. Returns its id.
  std::string replace_records(Lane& lane, std::optional<SentBatch> sent, PositionStore::Change& change);

  Session& session_;
  CommitProtocol& protocol_;
  PositionStore& store_;
  TableIds& ids_;
  LabelFates fates_{session_, protocol_};
  EmptyTables empty_tables_{session_, store_, fates_};
  const std::string writer_;  ///< Starts the ids of this subtask's records.
  uint64_t last_record_ = 0;
  std::map<std::string, KeptPartition> partitions_;
  std::set<std::string> tracked_;
  std::map<std::string, std::string> last_committed_;  ///< By database, a label to serve as a witness.
  bool turn_taken_ = false;
  transport::Signal turn_free_;
};

}  // namespace starsink::sink
