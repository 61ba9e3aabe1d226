#include "config/options/flink.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "config/options/option.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

constexpr FlinkAlias kAliases[] = {
    {"sink.database-name", "sink.database"},
    {"source.topic", "topics"},
    {"source.scan.startup.mode", "startup-mode"},
    {"source.scan.startup.timestamp-millis", "startup-timestamp"},
};

constexpr std::string_view kIgnored[] = {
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

constexpr std::string_view kNoTransforms =
    "starsink computes no columns and filters no rows; choose columns and keys under `tables`, and do the rest in the "
    "source or in a view";
constexpr std::string_view kNoMergeCommit =
    "starsink does not use merge commit, since it batches rows itself; remove it";
constexpr std::string_view kNoCapture =
    "starsink connects to no source database; give it to the tool that captures the changes (docs/feeding.md). The "
    "account for StarRocks goes in the sink block";

constexpr RefusedOption kRefused[] = {
    {"source.hostname", kNoCapture},
    {"source.port", kNoCapture},
    {"source.username", kNoCapture},
    {"source.password", kNoCapture},
    {"source.server-id", kNoCapture},
    {"source.server-time-zone", kNoCapture},
    {"source.slot.name", kNoCapture},
    {"transform", kNoTransforms},
    {"pipeline.user-defined-function", kNoTransforms},
    {"pipeline.model", kNoTransforms},
    {"sink.merge-commit", kNoMergeCommit},
    {"sink.properties.enable_merge_commit", kNoMergeCommit},
    {"sink.blackhole", "to read the input and write nothing, use `starsink run --dry-run`"},
    {"sink.table-name", "name the one target with `source.table`, or send every table to it with `route`"},
};

}  // namespace

std::span<const FlinkAlias> flink_aliases() { return kAliases; }
std::span<const std::string_view> ignored_flink_options() { return kIgnored; }
std::span<const RefusedOption> refused_flink_options() { return kRefused; }

std::string_view name_for_flink_alias(std::string_view name) {
  const auto* alias = std::ranges::find(kAliases, name, &FlinkAlias::flink_name);
  return alias == std::end(kAliases) ? "" : alias->name;
}

bool is_ignored_flink_option(std::string_view name, std::span<const std::string> values) {
  const std::string lower = to_lower(name);
  for (const auto& refused : kRefused) {
    if (!is_under(lower, refused.name)) continue;
    const auto is_off = [](const std::string& value) { return value.empty() || equals_ignoring_case(value, "false"); };
    if (std::ranges::all_of(values, is_off)) return true;
    throw Error(ErrorKind::kConfig, fmt::format("not supported: {}", refused.reason));
  }
  return std::ranges::find(kIgnored, name) != std::end(kIgnored);
}

}  // namespace starsink::config
