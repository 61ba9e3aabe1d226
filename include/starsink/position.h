#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/schema.h"

namespace starsink {

/// How far the source has been read in one partition. Offsets must rise from one transaction to the next.
struct Position {
  uint64_t offset = 0;
  std::string note;  ///< Any UTF-8 text of up to 60,000 bytes, stored with the offset.

  // The remaining members serve starsink's own sources. They are not in the manual, and may change in any release.

  /// A hash of the input that the transaction was made from, or 0. It is not stored with the position. It lets an
  /// edited input be compared with a table's rows after a schema change, which has them encoded otherwise.
  uint64_t input_hash = 0;

  /// The part of a note that the same input gets in every run. What follows a semicolon may differ.
  static std::string_view stable_part(std::string_view of_note) { return of_note.substr(0, of_note.find(';')); }

  bool operator==(const Position&) const = default;
};

/// How far a partition's rows have got in one table. Under at-least-once, starsink keeps such a position for each table
/// whose key cannot undo a repeat.
struct TablePosition {
  TableName table;
  Position position;
  /// If set, the table has reached the position only if the StarRocks transaction with this label has committed.
  std::string label_in_doubt;
};

// The remaining types serve starsink's own sources. They are not in the manual, and may change in any release.

/// What earlier runs have stored for a partition.
struct StoredPositions {
  std::optional<Position> position;   ///< Every table has had the rows up to here.
  std::vector<TablePosition> tables;  ///< None is in doubt. A table that is empty or gone has no position.
  /// With `ResumeOptions::either_semantic`: at-least-once has had the partition since exactly-once last committed to
  /// it.
  bool from_at_least_once = false;
};

/// When at-least-once stores a partition's own position, just after its rows. Exactly-once always stores it.
enum class KeepPosition {
  kNever,
  kWithKeyless,  ///< Once some table has a position for the partition.
  kAlways,
};

struct ResumeOptions {
  KeepPosition keep = KeepPosition::kAlways;
  /// Records the id of each table that the partition writes to, and stops with kConfig rather than continue in a table
  /// that has been dropped since. A source that writes its earlier rows again has no need of it.
  bool check_targets = true;
  /// The input has been edited, so the stored offsets mean nothing. The source must write it from its first row. Each
  /// table's place is then found from the number and the hashes of the rows that it holds; see
  /// `Writer::confirm_edited`.
  bool edited = false;
  /// For a source that cannot read its input again, and so must outlast a change of `Config::semantic`: the partition's
  /// position is the furthest that either semantic has stored.
  bool either_semantic = false;
  /// Under exactly-once, if this is given, losing a partition does not fail the subtask. The partition is claimed again
  /// while the function returns true, and is otherwise given up together with its uncommitted rows. The function runs
  /// on the subtask's commit thread.
  std::function<bool(const std::string&)> still_assigned;
  /// The source resumes this partition without reading any other again, unlike a file that a rotated one precedes. So a
  /// parked table can hold it alone, and keyed tables can skip what they are given meanwhile; see `Writer::park`.
  bool stands_alone = false;
};

}  // namespace starsink
