#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/export.h"

namespace starsink {

enum class Semantic { kAtLeastOnce, kExactlyOnce };
enum class Compression { kNone, kLz4, kZstd };

/// Settings for the tables that `name` matches. If several entries match a table, each setting is taken from the first
/// entry that sets it, except that the `exclude_columns` of all of them apply.
struct TableSettings {
  std::string name;                          ///< "database.table", or a pattern in the syntax of `route`.
  std::vector<std::string> include_columns;  ///< If not empty, all other columns are dropped from rows.
  std::vector<std::string> exclude_columns;  ///< These are dropped from rows, and never created or added.
  std::optional<bool> partial_update;        ///< Columns that an upsert leaves out keep their stored values.
  std::string merge_condition;               ///< A row applies only if this column is at least the stored value.
  std::string partition_by;                  ///< For a new table: "date_trunc('day', created)", or column names.
  std::vector<std::string> order_by;         ///< For a new table: the sort key.
  /// Maps a column to the SQL expression that computes it from the fields of a row, such as "to_bitmap(uid)".
  std::map<std::string, std::string> load_expressions;
};

/// A sink's settings. The fields are options of the pipeline file, which docs/pipeline-file.md describes.
///
/// `Duration::max()`, like any duration of 50 years or more, means no limit. Two limits remain: StarRocks ends a
/// transaction after three days, and a connection that stays silent for 24 days counts as failed.
struct STARSINK_API Config {
  using Duration = std::chrono::milliseconds;

  /// Reads the `sink`, `tables` and `pipeline` blocks of a pipeline file. Throws kConfig, listing every problem.
  static Config load(const std::string& path);
  /// Sets an option of the `sink` block by its name in the file. Throws kConfig on an unknown name or a bad value.
  Config& set(std::string_view option, std::string_view value);

  std::string jdbc_url;                ///< "jdbc:mysql://fe1:9030,fe2:9030"; "?useSSL=true" asks for verified TLS.
  std::vector<std::string> load_urls;  ///< "fe1:8030" or "https://fe1:8443".
  std::string username;
  std::string password;
  std::string password_file;  ///< Read at the start, and again if the login is refused.
  /// Returns the password, at the same moments. It runs in `Sink::open` and on the sink's threads, one call at a time.
  /// An exception from it is treated like one from a hook.
  std::function<std::string()> password_callback;

  bool multi_table = false;
  Semantic semantic = Semantic::kAtLeastOnce;
  std::string job_name;                    ///< `pipeline.name`: the job's identity under exactly-once.
  std::string database;                    ///< The only database in multi-table mode. If empty, the first table's.
  size_t parallelism = 1;                  ///< The number of subtasks.
  size_t buffer_size = size_t{128} << 20;  ///< Bytes per subtask. A commit starts when it is half full.
  size_t max_transaction_bytes = 0;        ///< For all of a subtask's open source transactions. 0 is no limit.
  Duration flush_interval{1000};
  std::string spill_directory;  ///< If empty, $TMPDIR or else /var/tmp.
  /// If false, rows for keyless tables are sent without being parsed, and only the keys of other rows are checked.
  bool validate_rows = true;

  std::string label_prefix = "starsink";
  std::map<std::string, std::string> load_properties;  ///< `sink.properties.*`: Stream Load headers, in lower case.
  Compression compression = Compression::kNone;
  size_t max_requests_in_flight = 128;  ///< Per subtask.
  /// The most tables that all subtasks together may have open in multi-table transactions. With 0, the sink derives it
  /// from the number of the cluster's scan threads.
  size_t max_open_tables = 0;
  std::string assume_server_version;
  std::string time_zone = "UTC";  ///< `pipeline.local-time-zone`.

  Duration connect_timeout{5000};
  Duration request_timeout{120'000};      ///< For one HTTP request or query.
  Duration stall_threshold{15'000};       ///< A request that waits this long is logged, and listed in `Stats::stalled`.
  Duration transaction_timeout{240'000};  ///< From begin to commit.
  Duration retry_timeout{330'000};        ///< How long failures may last before the sink gives up.
  Duration schema_change_timeout{1'800'000};
  Duration tombstone_retention = std::chrono::days{7};  ///< `source.removed-partitions.retention`.

  /// Maps a "host" or "host:port" that a redirect names to the address to use instead.
  std::map<std::string, std::string> host_rewrites;
  std::string proxy;  ///< For HTTP only. Proxy variables of the environment are ignored.
  std::string tls_ca_file;
  bool tls_verify = true;

  bool send_ddl = true;             ///< If false, a schema change is an error that quotes the statement to run.
  bool dry_run = false;             ///< Reads from the server, reports DDL and counts rows, but writes nothing.
  bool trial_loads = false;         ///< A dry run has the server check its rows, in transactions that it rolls back.
  bool sanitize_error_log = false;  ///< Keeps row values out of messages and logs.
  int create_buckets = 0;           ///< For new tables. With 0, the server chooses.
  std::map<std::string, std::string> create_properties;
  std::vector<TableSettings> tables;
  /// A prefix for the names of the exactly-once progress tables, for a job that must not share them with other jobs.
  /// The pipeline file has no option for it, and `read_progress` does not find such tables.
  std::string progress_table_prefix;
};

}  // namespace starsink
