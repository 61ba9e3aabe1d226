#pragma once

#include <string>
#include <vector>

#include "config/settings.h"

// Checks of options against each other, once each has been read.

namespace starsink::config {

struct Conflict {
  std::string option;  ///< Where to point, such as "source.table" or "route 2".
  std::string message;
};

std::vector<Conflict> source_conflicts(const SourceSettings& source);

/// Checks `route` and `tables`. Adds a notice for each pattern that can match no table.
std::vector<Conflict> table_conflicts(Settings& settings);

/// The server applies no merge condition to a delete, so a table that has one must ignore deletes.
std::vector<Conflict> delete_conflicts(const Settings& settings);

/// Sets `sink.database` to the one database that the file shows. A second one is a conflict in multi-table mode.
std::vector<Conflict> resolve_database(Settings& settings);

}  // namespace starsink::config
