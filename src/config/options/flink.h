#pragma once

#include <string>
#include <string_view>
#include <vector>

// Options of Flink CDC and of Flink's StarRocks connector that starsink does not have. `name` is a qualified name.

namespace starsink::config {

struct FlinkAlias {
  std::string_view flink_name;
  std::string_view name;
};

inline constexpr FlinkAlias kFlinkAliases[] = {
    {"sink.database-name", "sink.database"},
    {"source.topic", "topics"},
    {"source.scan.startup.mode", "startup-mode"},
    {"source.scan.startup.timestamp-millis", "startup-timestamp"},
};

inline constexpr std::string_view kIgnoredFlinkOptions[] = {
    "source.name",
    "sink.name",
    "sink.connector",
    "sink.socket.timeout-ms",
    "sink.wait-for-continue.timeout-ms",
    "sink.scan-frequency.ms",
    "sink.io.thread-count",
    "sink.at-least-once.use-transaction-stream-load",
    "sink.metric.histogram-window-size",
    "sink.unicode-char.max-bytes",
    "sink.version",
    "sink.buffer-flush.max-rows",
    "sink.buffer-flush.enqueue-timeout-ms",
    "sink.chunk-limit",
    "sink.max-retries",
    "sink.retry.interval-ms",
    "sink.publish-timeout.ms",
    "sink.ignore.update-before",
    "sink.exactly-once.enable-label-gen",
    "sink.exactly-once.enable-abort-lingering-txn",
    "sink.exactly-once.check-num-lingering-txn",
    "sink.wrap-json-as-array",
    "sink.parallelism",
    "sink.use.new-sink-api",
    "sink.http.keep-alive.enabled",
    "sink.http.keep-alive.idle-timeout-ms",
    "sink.transaction.multi-table.mini-switch-interval-ms",
    "sink.transaction.multi-table.min-switch-bytes",
    "pipeline.execution.runtime-mode",
    "pipeline.schema-operator.rpc-timeout",
    "pipeline.operator.uid.prefix",
    "pipeline.schema.operator.uid",
    "pipeline.sink.partitioning.strategy",
    "pipeline.transform.decimal.precision.mode",
};

struct RefusedOptions {
  std::string_view names;  ///< Separated by spaces. Each name also covers the keys under it.
  std::string_view reason;
};

inline constexpr RefusedOptions kRefusedFlinkOptions[] = {
    {"source.hostname source.port source.username source.password source.server-id source.server-time-zone "
     "source.slot.name",
     "starsink connects to no source database; give it to the tool that captures the changes (docs/feeding.md). The "
     "account for StarRocks goes in the sink block"},
    {"transform pipeline.user-defined-function pipeline.model",
     "starsink computes no columns and filters no rows; choose columns and keys under `tables`, and do the rest in the "
     "source or in a view"},
    {"sink.merge-commit sink.properties.enable_merge_commit",
     "starsink does not use merge commit, since it batches rows itself; remove it"},
    {"sink.blackhole", "to read the input and write nothing, use `starsink run --dry-run`"},
    {"sink.table-name", "name the one target with `source.table`, or send every table to it with `route`"},
};

/// Returns starsink's key for the same option, or an empty string if `name` is not an alias.
std::string_view name_for_flink_alias(std::string_view name);
/// Whether the option can safely be ignored. Throws kConfig if `values` ask for a feature that starsink lacks.
bool is_ignored_flink_option(std::string_view name, const std::vector<std::string>& values);

}  // namespace starsink::config
