#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "starsink/config.h"
#include "starsink/hooks.h"
#include "starsink/schema.h"

// A pipeline file as typed values. The initial values are the defaults of the options, which options/ declares. After
// loading, each path is absolute or relative to the working directory.

namespace starsink::config {

struct Address {
  std::string host;   ///< A name or an IP address, without brackets.
  uint16_t port = 0;  ///< With 0, the system chooses a free port.
};

enum class Transactions { kMarked, kPerRow };
enum class MissingColumns { kNull, kUnchanged };
enum class SkipOrKeep { kSkip, kKeep };
enum class ShortRows { kError, kNull };
enum class DateOrder { kYearMonthDay, kDayMonthYear, kMonthDayYear };

/// What a zero or infinite date becomes.
enum class InvalidDates {
  kNull,   ///< NULL. A NOT NULL column is treated as with kClamp.
  kClamp,  ///< The first or last moment that StarRocks can store.
  kError,
};

struct FormatSettings {
  std::optional<char> csv_delimiter;  ///< If unset, it is detected from the header.
  std::string csv_null = "\\N";
  bool csv_header = true;
  std::optional<char> csv_quote = '"';
  std::optional<char> csv_escape;
  std::optional<SkipOrKeep> csv_repeated_header;  ///< If unset, a row that may be either stops the run.
  std::optional<SkipOrKeep> csv_padding;          ///< Likewise.
  ShortRows csv_short_rows = ShortRows::kError;
  std::optional<DateOrder> date_order;    ///< If unset, an ambiguous date is a bad row.
  std::optional<char> decimal_separator;  ///< '.' or ','. If unset, an ambiguous number is a bad row.
  std::string debezium_unavailable_value = "__debezium_unavailable_value";
  std::optional<MissingColumns> maxwell_missing_columns;  ///< If unset, the stream decides.
  std::optional<InvalidDates> invalid_dates;              ///< If unset, the kind of date decides.
};

struct HttpSettings {
  Address listen{"127.0.0.1", 8470};
  std::string auth_token;
  std::string second_auth_token;
  std::string auth_token_file;
  bool allow_unauthenticated = false;
  std::string tls_cert_file;
  std::string tls_key_file;
  size_t max_body_size = size_t{64} << 20;   ///< Before or after decompression.
  Config::Duration request_timeout{30'000};  ///< For receiving one request.
  Config::Duration idle_timeout{60'000};
  Config::Duration reply_timeout{30'000};  ///< In addition to the flush interval.
  size_t max_connections = 1024;
  size_t max_partitions = 10'000;
};

enum class StartupMode { kGroupOffsets, kEarliest, kLatest, kTimestamp };

struct KafkaSettings {
  std::vector<std::string> topics;
  std::string topic_pattern;
  std::map<std::string, std::string> properties;
  StartupMode startup_mode = StartupMode::kGroupOffsets;
  std::optional<int64_t> startup_timestamp_ms;
  std::string transaction_topic;
  Config::Duration transaction_timeout{300'000};  ///< How long a source transaction may wait for its missing records.
};

struct SourceSettings {
  std::string type = "file";
  std::string format = "events";
  std::vector<std::string> paths;  ///< Paths or globs. May be empty, since `--input` can replace them.
  /// Set if `--input` has replaced `paths`: the paths that the pipeline file gives.
  std::optional<std::vector<std::string>> replaced_paths;
  bool follow = false;
  std::string encoding;  ///< An ICU converter's name. If empty, a byte order mark decides, or else it is UTF-8.
  std::string table;     ///< The source table of every row, if the format names none.
  std::optional<Transactions> transactions;  ///< If unset, the format decides.
  std::string tables;                        ///< A pattern. If empty, every table is selected.
  std::string tables_exclude;
  FormatSettings formats;
  HttpSettings http;
  KafkaSettings kafka;
};

struct Route {
  std::string source_table;
  std::string sink_table;
  std::string replace_symbol;
  std::string description;
};

enum class RouteMode { kAllMatch, kFirstMatch };
enum class SchemaChangeBehavior { kException, kEvolve, kTryEvolve, kLenient, kIgnore, kFollow };
enum class SchemaChangeType {
  kCreateTable,
  kAddColumn,
  kAlterColumnType,
  kRenameColumn,
  kDropColumn,
  kTruncateTable,
  kDropTable,
  kAlterTableComment,
};
enum class DeadLetterScope { kTransaction, kRow };
enum class OnTableError { kPark, kStop };
enum class LogFormat { kText, kJson };

struct PipelineSettings {
  SchemaChangeBehavior schema_change_behavior = SchemaChangeBehavior::kFollow;
  bool schema_change_behavior_set = false;                           ///< Whether the file gives it.
  std::optional<std::set<SchemaChangeType>> include_schema_changes;  ///< Use `allows` to apply these two.
  std::optional<std::set<SchemaChangeType>> exclude_schema_changes;
  std::vector<std::string> skip_statements;  ///< The ids that stops at statements have printed.
  RouteMode route_mode = RouteMode::kAllMatch;
  std::string dead_letter;  ///< A path; if empty, a bad row stops the run.
  DeadLetterScope dead_letter_scope = DeadLetterScope::kTransaction;
  std::optional<OnTableError> on_table_error;  ///< Use `Settings::parks_tables`.
  bool time_zone_set = false;                  ///< Whether the file gives `local-time-zone`.
  LogFormat log_format = LogFormat::kText;
  LogLevel log_level = LogLevel::kInfo;
  Config::Duration shutdown_timeout{30'000};
  std::optional<Address> metrics_listen;  ///< For /healthz, /readyz and /metrics.
  bool metrics_optional = false;          ///< The run goes on without them if their address is taken.
  size_t max_line_size = size_t{64} << 20;
  size_t max_nesting = 128;
  size_t max_tables = 10'000;

  /// Whether a change passes the include and exclude lists. Under `lenient` with no exclude list, TRUNCATE and DROP
  /// TABLE do not.
  [[nodiscard]] bool allows(SchemaChangeType change) const {
    if (exclude_schema_changes) {
      if (exclude_schema_changes->contains(change)) return false;
    } else if (schema_change_behavior == SchemaChangeBehavior::kLenient &&
               (change == SchemaChangeType::kTruncateTable || change == SchemaChangeType::kDropTable)) {
      return false;
    }
    return change == SchemaChangeType::kCreateTable || !include_schema_changes || include_schema_changes->empty() ||
           include_schema_changes->contains(change);
  }
};

enum class Deletes { kApply, kIgnore };

/// The part of a `tables` entry that only the binary uses. `TableSettings` has the rest.
struct PipelineTableSettings {
  std::string name;
  std::vector<std::string> primary_key;
  std::vector<std::string> source_key;
  std::optional<bool> disjoint_keys;
  std::optional<Deletes> deletes;  ///< If unset, deletes are applied.
  std::optional<bool> append_only;
  std::map<std::string, std::string> source_types;  ///< Maps a lower-case column name to text such as "epoch-millis".
  std::map<std::string, std::string> column_types;  ///< Maps a lower-case column name to a StarRocks type.
  std::vector<std::string> lossy_columns;
  std::map<std::string, std::string> renamed_columns;  ///< Maps a lower-case old name to the new name.
  std::vector<std::string> dropped_columns;
};

struct Settings {
  std::string file;  ///< The pipeline file, for messages.
  Config sink;
  SourceSettings source;
  std::vector<Route> routes;
  PipelineSettings pipeline;
  std::vector<PipelineTableSettings> tables;
  std::vector<std::string> notices;  ///< The caller logs these once, at the start.

  /// Parking splits source transactions, so multi-table mode does it only if asked to.
  [[nodiscard]] bool parks_tables() const {
    return pipeline.on_table_error ? pipeline.on_table_error == OnTableError::kPark : !sink.multi_table;
  }
};

}  // namespace starsink::config
