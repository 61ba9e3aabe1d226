#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "starsink/schema.h"

// What starsink records about a target table. It is stored at the end of the table's comment, which CREATE TABLE can
// write with no further grant, and which goes when the table goes.

namespace starsink::pipeline {

/// Pairs of column names, in lower case.
using NamePairs = std::set<std::pair<std::string, std::string>>;

/// A statement that has given a column a type.
struct Retyping {
  std::string column;  ///< In lower case.
  std::string type;    ///< The one that a new target column would get.
  uint64_t stamp = 0;  ///< See `Ddl::stamp`.

  bool operator==(const Retyping&) const = default;
};

/// What the statements so far have shown of a source table's latest online schema change. See ShadowTables.
struct Migration {
  struct Alter {
    uint64_t stamp = 0;
    std::string sql;

    bool operator==(const Alter&) const = default;
  };

  std::string shadow;         ///< The shadow table's name. Empty if no statement has named it.
  std::vector<Alter> alters;  ///< Of the shadow table. They stay after the swap, since that may be read again.
  bool created = false;       ///< The shadow's CREATE TABLE was read, so `alters` lacks none.
  bool mirrored = false;      ///< The triggers of pt-online-schema-change fill the shadow.
  bool foreign = false;       ///< The shadow was made or filled as no tool does it.
  bool overflowed = false;    ///< There was no room for `alters`.
  uint64_t began = 0;         ///< The stamp of the shadow's CREATE TABLE, or 0.
  uint64_t set_aside = 0;     ///< Marks the step that took the table's name away, and the archive's name. Or 0.
  uint64_t ended = 0;         ///< The stamp of the step that swapped or dropped the shadow, or 0.

  bool operator==(const Migration&) const = default;
};

/// An online schema change that has reached its swap, by `Migration::began` and `Migration::ended`.
struct PastSwap {
  uint64_t began = 0;
  uint64_t ended = 0;

  bool operator==(const PastSwap&) const = default;
};

/// Where a table's rows come from. It is empty for a table that a user, another tool or starsink 1.0.0 made.
struct TableOrigin {
  bool created = false;                 ///< starsink created the table, for the first of `sources` and of `jobs`.
  std::vector<std::string> sources;     ///< The source tables that have written to it.
  std::vector<std::string> jobs;        ///< Likewise. A job without a name is the empty string.
  std::vector<std::string> partitions;  ///< Likewise, of a log whose partitions have no order among each other.
  std::string zone;                     ///< The time zone of its instants, or empty if that is not known.
  /// The source tables that were dropped while their rows stayed, each with the stamp of its CREATE TABLE, or 0.
  std::map<std::string, uint64_t> dropped_sources;
  /// If the table replaces one that the source dropped: the landmark of the first row of the run that followed that.
  uint64_t predecessor = 0;
  /// The inferred integer columns that hold a number which was written in another way than they print it.
  std::set<std::string> respelled;
  /// The columns whose value in older rows no change has confirmed yet, in lower case. See BackfillCheck.
  std::set<std::string> assumed;
  /// If the table was created from a row with declared types: the `type_mark` of each such column, one after another.
  std::string declared;
  uint64_t declared_at = 0;  ///< The `Change::moment` of that row.
  std::string server;        ///< The server that its rows come from, if they name one.
  /// A hash of the row at which a run stopped because another row had its key, or 0.
  uint64_t intruder = 0;
  /// Names in `exclude-columns`, each with a name under which the source has had that column.
  NamePairs hidden;
  /// Names in `include-columns` that the source has lost, each with a column that is kept out and could take it.
  NamePairs vacancies;
  /// Columns whose stored values may be unlike the source's, each with a word for the cause. See StaleValues.
  NamePairs stale;
  /// Each `SourceRows::text` of a keyless table, by a hash of the source.
  std::map<std::string, std::string> snapshots;
  std::vector<Retyping> retypings;                            ///< The latest few, oldest first.
  std::vector<std::pair<std::string, Migration>> migrations;  ///< Each with its source table.
  std::vector<PastSwap> swaps;                                ///< The latest few, oldest first.

  bool operator==(const TableOrigin&) const = default;
};

/// Eight hex digits for a column's name and type.
std::string type_mark(const Column& column);
/// Whether the column is as the source declared it when the table was created.
bool is_as_declared(const TableOrigin& origin, const Column& column);
/// Whether a change with this `Change::moment` is known to be older than that declaration, as in a backfill. Its
/// columns then say nothing of what the source has done since.
bool predates(uint64_t moment, const TableOrigin& origin);

/// One change to the source's columns, under the names that they had at the time. It adds, drops or renames.
struct ColumnStep {
  uint64_t stamp = 0;  ///< See `Ddl::stamp`.
  uint64_t time = 0;   ///< When the target followed a drop or a rename, in microseconds since 1970.
  std::string added;
  std::string dropped;
  std::vector<RenameColumn> renames;  ///< They happen at once, so two columns can swap names.
  bool from_rows = false;             ///< No statement gave the change; the columns of a row showed it.
  bool kept = false;                  ///< The target still has the dropped column, with its values.
  std::string partition;              ///< With `place`, where a log first had a row without the column that was kept.
  uint64_t place = 0;
  /// Hashes of rows that came after the previous step and before this one, and at which a run has started.
  std::vector<uint64_t> landmarks;
  uint64_t order = 0;  ///< A hash of the order of the columns before a swap, if that tells older rows from newer ones.
};

struct TableRecord {
  std::string users_comment;  ///< The rest of the comment, which starsink leaves as it is.
  TableOrigin origin;
  std::vector<ColumnStep> steps;  ///< Oldest first.
  /// The renames that the table still needs for the last step, in order. The first may have been made.
  std::vector<RenameColumn> unfinished;

  /// Throws kConfig if a later release wrote the record.
  static TableRecord parse(const TableName& table, std::string_view comment);
  /// Leaves out the oldest steps if there are many. Renames and kept columns go last.
  [[nodiscard]] std::string comment() const;
};

}  // namespace starsink::pipeline
