#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/commit/keyed_positions.h"
#include "sink/protocol/mark_store.h"
#include "sink/protocol/parked_note.h"

namespace starsink::sink {

/// One subtask's part in parking tables, under at-least-once. It takes a parked table's changes out of the batches, and
/// holds the partitions that had them: their own positions stay, and their completions fail. The source thus keeps
/// those changes, and a restart finds what a crash would have left while other tables were ahead.
class Parking {
 public:
  Parking(Session& session, KeyedPositions& keyed, MarkStore& marks, const LogDictionary& dictionary)
      : session_(session), keyed_(keyed), marks_(marks), dictionary_(dictionary) {}

  /// Call when a partition is resumed, with the records of its marks.
  void adopt(const std::string& partition, const ResumeOptions& options, const PositionStore::Records& marks);
  /// Returns whether a restart will read the partition again before later ones.
  bool release(const std::string& partition);

  /// Whether the table may be parked for this error.
  Task<bool> allows(TableName table, Error error);
  /// See `Writer::skip_parked`. `from` is the first source transaction that has not ended.
  void skip(const TableName& table, uint32_t partition, TxnNumber from, bool is_statement);
  /// Call when the table's commit or schema step has failed at this source transaction. Then call `cut` again for the
  /// sealed batches that have its changes.
  void cut_off(const TableName& table, TxnNumber from);

  /// Throws kBadData if a table that an earlier run has parked would get a log's later changes without those that it
  /// lacks.
  void verify(const Batch& batch);
  /// Takes the parked tables' changes out of a batch that is about to be shipped.
  void cut(Batch& batch);
  /// Call when the transactions are shipped, before their positions are stored. Refuses those that are held.
  void hold_back(Batch& batch, TxnRange txns);

  [[nodiscard]] bool has_unstored() const { return has_unsaved_marks_ || lanes_are_due_; }
  /// Whether `store` must not run while any table is being shipped.
  [[nodiscard]] bool needs_quiet() const { return lanes_are_due_; }
  /// Call after `hold_back`.
  Task<> store();

 private:
  static constexpr TxnNumber kNever = UINT64_MAX;

  struct Cut {
    TxnNumber from = kNever;
    bool drops_ddl = false;  ///< If not, the schema changes that were queued before the trouble still run.
  };
  struct Lack {
    TableName table;
    TxnNumber from = kNever;
    bool is_noted = false;
  };
  struct PartitionState {
    bool is_resumed = false;
    bool stands_alone = false;
    bool is_whole_file = false;
    bool is_offset_file = false;  ///< Its positions are offsets in one file.
    bool is_log = false;          ///< Its positions are a log's, of which a run may be given any part.
    bool is_edited = false;
    std::vector<ParkedNote> notes;  ///< Those of earlier runs that still apply.
    std::optional<uint64_t> first_offset;

    TxnNumber held_from = kNever;
    bool is_marked = false;
    std::map<std::string, Lack> lacks;  ///< The parked tables that it has had changes for.

    /// Whether this run has started after the first change that the note's table lacks.
    [[nodiscard]] bool has_passed_over(const ParkedNote& note) const {
      return is_log && !is_edited && first_offset > note.offset;
    }
  };

  PartitionState& state_of(uint32_t partition) { return partitions_[dictionary_.partitions[partition]]; }
  void hold(uint32_t partition, const TableName& table, TxnNumber from);
  void hold_all(TxnNumber from);
  [[nodiscard]] bool is_parked(const TableName& table) const;
  /// Whether a restart gives the partition's changes again, and a keyed table can skip them by a lane.
  [[nodiscard]] bool repeats_alone(const std::string& partition) const;
  void cut_steps(Batch& batch);
  void cut_rows(TableRows& rows, TxnNumber from);
  void clear_notes(const std::string& partition, PartitionState& state, uint64_t offset);
  void add_marks(const std::string& partition, PartitionState& state, const EntryRun& end);

  Session& session_;
  Context& context_ = session_.context;
  KeyedPositions& keyed_;
  MarkStore& marks_;
  const LogDictionary& dictionary_;
  std::map<std::string, Cut> cuts_;  ///< By table.
  std::map<std::string, PartitionState> partitions_;
  TxnNumber first_held_ = kNever;  ///< Of any partition.
  TxnNumber all_held_from_ = kNever;
  bool has_had_notes_ = false;
  bool has_unsaved_marks_ = false;
  bool lanes_are_due_ = false;
};

}  // namespace starsink::sink
