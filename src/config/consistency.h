#pragma once

#include <string>
#include <vector>

#include "config/settings.h"

// Checks options against each other, after all of them have been read.

namespace starsink::config {

struct Conflict {
  std::string option;  ///< The place to report, such as "source.table" or "route 2".
  std::string message;
};

// These two are in options/source.cpp, beside the lists of source types and formats.
std::vector<Conflict> source_conflicts(const SourceSettings& source);
/// Whether each record of the format is only a row, which names no table and cannot be a delete.
bool has_bare_rows(const SourceSettings& source);

/// Checks `route` and `tables`. Adds a notice for each pattern that can match no table.
std::vector<Conflict> table_conflicts(Settings& settings);

/// StarRocks does not apply a merge condition to deletes, so a table that has one must ignore deletes.
std::vector<Conflict> delete_conflicts(const Settings& settings);

/// The settings under which a parked table's changes could be lost.
std::vector<Conflict> parking_conflicts(const Settings& settings);

/// Sets `sink.database` if the file declares only one target database. A second one is a conflict in multi-table mode.
std::vector<Conflict> resolve_database(Settings& settings);

}  // namespace starsink::config
