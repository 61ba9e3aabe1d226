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
#include "starsink/writer.h"

// Looking after a job from outside. Each call opens its own connections, blocks, and is safe from any thread.

namespace starsink {

/// Every problem with the settings that shows without a server.
STARSINK_API std::vector<Error> check_config(const Config& config);

/// Every problem that `Sink::open` would meet, load URLs that do not answer, and what keeps any of `tables` from being
/// loaded. A missing table is no problem here. Writes nothing.
STARSINK_API std::vector<Error> check_server(const Config& config, const std::vector<TableName>& tables,
                                             const Hooks& hooks = {});

struct PartitionProgress {
  std::string database;
  std::string partition;
  std::optional<Position> position;
  std::string owner;  ///< The id of the writer that claimed it last, which may have stopped since.
  uint64_t epoch = 0;
  std::optional<std::chrono::sys_seconds> retired_at;  ///< Set on a tombstone.
  /// Set while some tables have rows beyond `position`: how far they go. See `Writer::end_record`.
  std::optional<Position> ahead;
};

/// What is stored for `Config::job_name`: in `Config::database`, or if that is empty, in any database.
STARSINK_API std::vector<PartitionProgress> read_progress(const Config& config, const Hooks& hooks = {});

/// Forgets the job's partitions, or only the named one, and returns how many. A running owner is fenced off first.
STARSINK_API size_t reset_progress(const Config& config, const std::optional<std::string>& partition = {},
                                   const Hooks& hooks = {});

}  // namespace starsink
