#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "starsink/config.h"
#include "starsink/error.h"
#include "starsink/export.h"
#include "starsink/hooks.h"
#include "starsink/mark.h"
#include "starsink/sink.h"
#include "starsink/writer.h"

// Checks and maintenance that need no open sink. Each call opens its own connections, blocks, and is thread-safe.

namespace starsink {

/// Returns every problem in the settings that can be found without contacting the server.
STARSINK_API std::vector<Error> check_config(const Config& config);

/// Returns every problem that `Sink::open` would report, each load URL that does not answer, and each reason why one of
/// `tables` cannot be loaded. A table that does not exist is not reported. The call writes nothing to the server.
STARSINK_API std::vector<Error> check_server(const Config& config, const std::vector<TableName>& tables,
                                             const Hooks& hooks = {});

/// The state that StarRocks holds for one source partition.
struct PartitionProgress {
  std::string database;
  std::string partition;
  std::optional<Position> position;
  /// Under exactly-once, the id of the last writer that claimed the partition. It may have stopped since.
  std::string owner;
  uint64_t epoch = 0;  ///< The number of the owner's claim. Each new claim has a higher one.
  std::optional<std::chrono::sys_seconds> retired_at;  ///< Set if the source no longer lists the partition.
  /// If some tables already hold rows beyond `position`, the furthest position of any table. See `Writer::end_record`.
  std::optional<Position> ahead;
  /// Under at-least-once, the position of each table in `database` whose key cannot undo a repeat. A table has a second
  /// entry while a batch is in doubt. The entries of a table that has been emptied stay until the job next meets it.
  std::vector<TablePosition> tables;
  /// In a job without a name, the marks that list the targets of the partition's source tables; see `kTargetsMark`.
  Marks targets;
  std::optional<Position> held;  ///< The value of the partition's `kHeldMark`, if it has one.
};

/// Reads the stored state of the job `Config::job_name`. In multi-table mode it reads only `Config::database`, if that
/// is set. All jobs without a name share their state.
STARSINK_API std::vector<PartitionProgress> read_progress(const Config& config, const Hooks& hooks = {});

/// Reads which tables a run of the job has parked, and no later run has taken past that point. It lists each table
/// once. A job that has no table for positions, or may not write to it, leaves no such notes.
STARSINK_API std::vector<ParkedTable> read_parked(const Config& config, const Hooks& hooks = {});

/// Deletes the stored state of all the job's partitions, or of the named one, and returns the number of partitions.
/// Under exactly-once, a writer that still owns one is fenced off first, so it can commit nothing more to it.
STARSINK_API size_t reset_progress(const Config& config, const std::optional<std::string>& partition = {},
                                   const Hooks& hooks = {});

/// Deletes only what an at-least-once job has stored for these tables in this partition. A name without a table stands
/// for the partition's own position in that database.
STARSINK_API void reset_positions(const Config& config, const std::string& partition,
                                  const std::vector<TableName>& tables, const Hooks& hooks = {});

/// What a table holds of the rows that a job has sent to it.
enum class TableHolds {
  kNothing,    ///< The job forgets the table's own positions, and sends its rows again.
  kConfirmed,  ///< All but a batch of unknown fate, which is sent again.
  kAll,
};

/// Tells a stopped job what a table holds, where it cannot know: after StarRocks has forgotten a label, or after the
/// table was dropped or replaced. If `label` is not empty, only that label's batch is meant. Returns the number of
/// positions that this concerns.
STARSINK_API size_t reset_table(const Config& config, const TableName& table, TableHolds holds,
                                const std::string& label = {}, const Hooks& hooks = {});

}  // namespace starsink
