#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "config/options/option.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

struct FlinkAlias {
  std::string_view flink_name;
  std::string_view name;
};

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

struct RefusedOptions {
  std::string_view names;  ///< Separated by spaces. Each name also covers the keys under it.
  std::string_view reason;
};

constexpr RefusedOptions kRefused[] = {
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

}  // namespace

std::string_view name_for_flink_alias(std::string_view name) {
  const auto* alias = std::ranges::find(kAliases, name, &FlinkAlias::flink_name);
  return alias == std::end(kAliases) ? "" : alias->name;
}

bool is_ignored_flink_option(std::string_view name, const std::vector<std::string>& values) {
  const auto covers_name = [lower = to_lower(name)](const std::string& refused) { return is_under(lower, refused); };
  const auto is_off = [](const std::string& value) { return value.empty() || equals_ignoring_case(value, "false"); };
  for (const auto& [names, reason] : kRefused) {
    if (std::ranges::none_of(split(names, ' '), covers_name)) continue;
    if (std::ranges::all_of(values, is_off)) return true;
    throw Error(ErrorKind::kConfig, fmt::format("not supported: {}", reason));
  }
  return std::ranges::find(kIgnored, name) != std::end(kIgnored);
}

std::string flink_section() {
  std::string text = "\n## Flink's options\n\n| Option | In starsink |\n|---|---|\n";
  for (const auto& [flink_name, name] : kAliases)
    text += fmt::format("| `{}` | Another name for `{}` |\n", flink_name, name);
  for (const auto& [names, reason] : kRefused) {
    text += fmt::format("| `{}` | Refused: {} |\n", join(split(names, ' '), "`, `"), reason);
  }
  return text + fmt::format("\nstarsink ignores these options, and logs one notice that lists them:\n\n`{}`.\n",
                            fmt::join(kIgnored, "`, `"));
}

}  // namespace starsink::config
