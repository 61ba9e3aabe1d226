#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sink/commit/shipment.h"
#include "sink/protocol/position_keeper.h"

namespace starsink::sink {

/// Adds rows to the count and the hash of those that a table has been given.
void count_rows(const Shipment& shipment, std::span<const EntryRun> runs, TableProgress& progress);

/// Adds the input of the source transaction with this end. Call it once for all of its rows for the table.
void count_input(const Entry& end, TableProgress& progress);

/// Counts the TRUNCATE of the source transaction with this end like a row, so that an edited input is compared by its
/// truncates too.
void count_truncate(const Entry& end, TableProgress& progress);

/// Decides when a keyed table gets positions under at-least-once. Its key undoes a repeat of whole rows, but not of
/// changes that take values from the stored rows; see `SharedTable::needs_position`. Most tables never have such a
/// change, so until one comes, this class counts in memory what each partition has given to the table.
class KeyedPositions {
 public:
  KeyedPositions(Session& session, PositionKeeper& keeper, PositionStore& store, const LogDictionary& dictionary)
      : session_(session), keeper_(keeper), store_(store), dictionary_(dictionary) {}

  /// Whether the table's rows are to take lanes from now on. If so, the partitions that have been counted get their
  /// lanes first, since a restart must not repeat their rows and then skip the later ones. If the account cannot store
  /// positions, the job goes on without, and stops before a change whose repeat could take another row's values. Whole
  /// files need no grant, so for them only the repeat stops, where RowRewriter sees it.
  Task<bool> start_lanes(SharedTable& table);
  /// Makes the table need positions, and returns true, if the account can store them and read the table.
  Task<bool> ask_for_lanes(SharedTable& table);
  /// The partitions that have given rows to the table, and have no lane into it.
  [[nodiscard]] std::vector<std::string> counted_partitions(const SharedTable& table) const;
  /// The tables that may have such partitions.
  [[nodiscard]] std::vector<SharedTable*> counted_tables() const;

  /// Call when the slice is visible, before its lanes are saved.
  Task<> note_commit(const Shipment& shipment, BatchSlice slice);
  /// Call when a TRUNCATE has run for a partition that has no lane into the table.
  void note_truncate(SharedTable& table, const std::string& partition, const Entry& end);
  /// Call when the table is empty, or is about to be emptied, by what the partitions have written.
  Task<> note_emptied(const SharedTable& table);
  /// Likewise, for any table and for the streams of all subtasks. While a table is parked, a restart reads their
  /// earlier rows again, so their positions must outlast an empty table.
  Task<> note_emptied_while_parked(TableName table);
  void release(const std::string& partition);

 private:
  void count(const Shipment& shipment, SharedTable& table, std::span<const EntryRun> runs);
  /// Returns why the account cannot store positions in the database, if it cannot. Logs that with `result`.
  Task<std::optional<Error>> find_refusal(std::string database, std::string_view result);
  /// By partition.
  std::map<std::string, TableProgress>& counts_of(SharedTable& table);

  Session& session_;
  PositionKeeper& keeper_;
  PositionStore& store_;
  const LogDictionary& dictionary_;
  std::map<std::string, std::map<std::string, TableProgress>> counted_;  ///< By table and partition.
  std::map<std::string, SharedTable*> tables_;                           ///< For each key of `counted_`.
  std::map<std::string, std::optional<Error>> refusals_;                 ///< By database.
  uint64_t rows_counted_ = 0;
};

}  // namespace starsink::sink
