#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"

// Checks of options against each other, once each has been read.

namespace starsink::config {

struct Conflict {
  std::string option;  ///< Where to point, such as "source.table" or "route 2".
  std::string message;
};

/// A value of `source.type`, with what the checks need to know about it. The table is in options/source.cpp.
struct SourceChoice {
  std::string_view name;
  bool names_tables = false;  ///< The source supplies a table name for records that have none.
  /// Checks the source's own options against each other. May be null.
  void (*add_conflicts)(const SourceSettings& source, std::vector<Conflict>& conflicts) = nullptr;
};
const SourceChoice& source_choice(const SourceSettings& source);

/// Likewise, a value of `source.format`.
struct FormatChoice {
  std::string_view name;
  bool bare_rows = false;  ///< A record is only a row: it names no table, and cannot be a delete.
};
const FormatChoice& format_choice(const SourceSettings& source);

std::vector<Conflict> source_conflicts(const SourceSettings& source);

/// Checks `route` and `tables`. Adds a notice for each pattern that can match no table.
std::vector<Conflict> table_conflicts(Settings& settings);

/// The server applies no merge condition to a delete, so a table that has one must ignore deletes.
std::vector<Conflict> delete_conflicts(const Settings& settings);

/// Sets `sink.database` to the one database that the file shows. A second one is a conflict in multi-table mode.
std::vector<Conflict> resolve_database(Settings& settings);

}  // namespace starsink::config
