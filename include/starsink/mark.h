#pragma once

#include <map>
#include <string>
#include <string_view>

#include "starsink/position.h"

// These serve starsink's own sources. They are not in the manual, and may change in any release.

namespace starsink {

/// What a job has noted about one partition for its later runs, by key. Unlike a position, a mark is not tied to a
/// commit, and may be old or missing. So only what a mark says is evidence, and never its absence.
using Marks = std::map<std::string, Position>;

/// When a mark is worth storing.
enum class MarkStorage {
  kWithPositions,  ///< Once its partition has a stored position.
  kIfTableExists,  ///< Once the database has the table for positions.
  kIfAllowed,      ///< That table is created for it, if the account may do so.
};

/// Starts the key of a mark that says where a source table's rows have gone from its offset on. The note has a line for
/// each target, to which `reset_table` adds a table that the user vouches for.
inline constexpr std::string_view kTargetsMark = "targets of ";

/// The key of a mark which says that a run has stopped moving a file's own position, because a table was parked. The
/// value is the first position that was not stored. The mark stays when a later run has caught up.
inline constexpr const char* kHeldMark = "held";

}  // namespace starsink
