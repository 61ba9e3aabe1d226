#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "sources/source.h"
#include "starsink/error.h"
#include "starsink/schema.h"

namespace starsink::sources {

namespace http {
struct Monitoring;
}

/// What a source is given besides the pipeline file.
struct SourceOptions {
  /// The run is the dry run of `check`; see `SourceContext::inspection`.
  bool is_inspected = false;
  /// The monitor's pages, for a source that has an HTTP port of its own. May be null.
  const http::Monitoring* monitoring = nullptr;
  /// Is told each secret that the source reads from a file, so that the log can mask it.
  std::function<void(const std::string&)> on_secret = [](const std::string& /*secret*/) {};
};

/// What `check` learns from the start of the input, without asking StarRocks.
struct Survey {
  std::vector<std::string> paths;  ///< The files that can be read. Pipes are left out, since reading consumes them.
  bool has_left_inputs = false;    ///< There are pipes, or files that cannot be read.
  uint64_t records = 0;
  std::set<std::string> source_tables;  ///< The tables that `source.tables` selects.
  std::set<std::string> left_out;       ///< The other tables.
  std::vector<TableName> targets;       ///< In the order in which they were met.
  std::vector<Error> problems;          ///< With inputs as a whole.
  std::vector<Error> bad_records;       ///< A run may start after them.
};

/// All that code outside a source's folder may know about it. Each source defines one, and registry.cpp lists them.
struct Connector {
  std::string_view name;      ///< The value of `source.type`.
  std::string_view lag_unit;  ///< The end of the name of the metric starsink_source_lag_*.
  /// Throws if the source's settings have a problem.
  std::unique_ptr<Source> (*make)(const config::Settings& settings, const SourceOptions& options);
  /// Returns every problem that shows without consuming input. If `offline`, it needs no server or input file.
  std::vector<Error> (*check)(const config::Settings& settings, bool offline);
  /// Decodes up to `max_records` records. Null if the source cannot look at its input without consuming it.
  Survey (*survey)(const config::Settings& settings, uint64_t max_records) = nullptr;
  /// Its input comes to the address of `source.http`, where it also serves `SourceOptions::monitoring`.
  bool listens = false;
  /// Whether `reset --partition NAME` means this stored partition.
  bool (*is_named)(std::string_view partition, std::string_view name) =
      [](std::string_view partition, std::string_view wanted) { return partition == wanted; };
  /// Whether the source, as the pipeline file sets it up, may store a position under this name in a job without a name.
  /// Such jobs share their positions, so `reset` has to tell them apart.
  bool (*may_store)(std::string_view partition, const config::Settings& settings);
  /// What `reset` adds to its report, if the source does not then start over by itself.
  std::string_view after_reset;
};

std::span<const Connector* const> all_connectors();
/// The connector of `source.type`, or that of files if there are paths: `--input` replaces a source of any type.
const Connector& connector_for(const config::SourceSettings& source);
/// The partition for the marks that concern a whole pipeline. Jobs without a name are told apart by their paths and
/// routes, and the result is stored, so this function must not change.
std::string bookmark_partition(const config::Settings& settings);

}  // namespace starsink::sources
