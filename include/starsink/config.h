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

/// Settings of the tables that `name` matches. Where several entries match, each setting comes from the first that has
/// it.
struct TableSettings {
  std::string name;                          ///< "database.table", or a pattern in the syntax of `route`.
  std::vector<std::string> include_columns;  ///< If given, a row's other columns are dropped.
  std::vector<std::string> exclude_columns;  ///< Dropped from rows, and never created or added.
  std::optional<bool> partial_update;        ///< Columns that an upsert leaves out keep their stored values.
  std::string merge_condition;               ///< A row applies only if this column is at least the stored value.
  std::string partition_by;                  ///< For creation: "date_trunc('day', created)", or column names.
  std::vector<std::string> order_by;         ///< For creation: the sort key.
  /// By column, the SQL that the server computes it with from a row's fields, such as "to_bitmap(uid)".
  std::map<std::string, std::string> load_expressions;
};

/// A sink's settings. Each field is an option of the pipeline file; docs/pipeline-file.md describes them.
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
  std::string password_file;                       ///< Read at the start, and again once after a refusal.
  std::function<std::string()> password_callback;  ///< Likewise; called on the sink's threads, one call at a time.

  bool multi_table = false;
  Semantic semantic = Semantic::kAtLeastOnce;
  std::string job_name;                    ///< `pipeline.name`: the job's identity under exactly-once.
  std::string database;                    ///< Multi-table mode's one database. If empty, that of the first table.
  size_t parallelism = 1;                  ///< The number of subtasks.
  size_t buffer_size = size_t{128} << 20;  ///< Bytes per subtask. A batch is sealed at half of it.
  size_t max_transaction_bytes = 0;        ///< Of the rows in a subtask's open source transactions. 0 is no limit.
  Duration flush_interval{1000};
  std::string spill_directory;  ///< If empty, $TMPDIR or else /var/tmp.
  bool validate_rows =
      true;  ///< Off, rows for keyless tables are sent unread, and only keys are checked in the others.

  std::string label_prefix = "starsink";
  std::map<std::string, std::string> load_properties;  ///< `sink.properties.*`: Stream Load headers, in lower case.
  Compression compression = Compression::kNone;
  size_t max_requests_in_flight = 128;  ///< Per subtask.
  /// Over all subtasks, in multi-table mode. 0 takes it from the cluster's scan threads.
  size_t max_open_tables = 0;
  std::string assume_server_version;
  std::string time_zone = "UTC";  ///< `pipeline.local-time-zone`.

  Duration connect_timeout{5000};
  Duration request_timeout{120'000};      ///< For one HTTP request or query.
  Duration transaction_timeout{240'000};  ///< From begin to commit.
  Duration retry_timeout{330'000};        ///< How long failures may last before the sink gives up.
  Duration schema_change_timeout{1'800'000};
  Duration tombstone_retention = std::chrono::days{7};  ///< `source.removed-partitions.retention`.

  std::map<std::string, std::string> host_rewrites;  ///< "host" or "host:port" in a redirect, and what to use instead.
  std::string proxy;                                 ///< For HTTP only. Proxy variables of the environment are ignored.
  std::string tls_ca_file;
  bool tls_verify = true;

  bool send_ddl = true;             ///< Off, a missing table or column is an error that quotes the statement to run.
  bool dry_run = false;             ///< Reads from the server, reports DDL and counts rows, but writes nothing.
  bool sanitize_error_log = false;  ///< Keeps row values out of messages and logs.
  int create_buckets = 0;           ///< 0 leaves it to the server.
  std::map<std::string, std::string> create_properties;
  std::vector<TableSettings> tables;
  /// Goes before the names of exactly-once's tables, for a job that must not share them. No option of the file sets
  /// it, and `read_progress` does not find such tables.
  std::string progress_table_prefix;
};

}  // namespace starsink
