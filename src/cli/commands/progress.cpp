#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <cstdio>
#include <iostream>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "config/loader.h"
#include "formats/format.h"
#include "sources/connector.h"
#include "starsink/admin.h"

namespace starsink::cli {
namespace {

config::Settings load_named_job(const std::string& path, Console& console) {
  config::Settings settings = config::load_settings(path, formats::with_encoding_check({.source_optional = true}));
  console.configure(settings);
  if (settings.sink.job_name.empty()) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: positions are stored under pipeline.name, which is not set. Only "
                                                "'sink.semantic: exactly-once' stores any",
                                                printable(path)));
  }
  return settings;
}

std::string utc_text(std::chrono::sys_seconds time) {
  return cctz::format("%Y-%m-%dT%H:%M:%SZ", time, cctz::utc_time_zone());
}

std::string position_text(const PartitionProgress& stored) {
  return stored.position ? formats::position_text(stored.partition, stored.position->offset) : "none";
}

std::string progress_text(const std::vector<PartitionProgress>& partitions, const Config& config) {
  if (partitions.empty()) return fmt::format("Job '{}' has no stored positions.\n", printable(config.job_name));
  TextRows rows{{"DATABASE", "PARTITION", "POSITION", "OWNER", "EPOCH", "STATE"}};
  for (const auto& stored : partitions) {
    rows.push_back({printable(stored.database), printable(stored.partition), position_text(stored),
                    stored.owner.empty() ? "none" : printable(stored.owner), std::to_string(stored.epoch),
                    stored.retired_at ? "tombstone, retired " + utc_text(*stored.retired_at) : "active"});
  }
  return fmt::format("Job '{}'\n{}", printable(config.job_name), aligned(rows));
}

std::string progress_json(const std::vector<PartitionProgress>& partitions, const Config& config) {
  std::vector<std::string> objects;
  for (const auto& stored : partitions) {
    objects.push_back(fmt::format(
        R"({{"database":{},"partition":{},"position":{},"position_text":{},"owner":{},"epoch":{},"tombstone":{},)"
        R"("retired_at":{}}})",
        json_string(stored.database), json_string(stored.partition),
        stored.position ? std::to_string(stored.position->offset) : "null",
        stored.position ? json_string(position_text(stored)) : "null",
        stored.owner.empty() ? "null" : json_string(stored.owner), stored.epoch, stored.retired_at.has_value(),
        stored.retired_at ? json_string(utc_text(*stored.retired_at)) : "null"));
  }
  return fmt::format("{{\"job\":{},\"partitions\":[{}]}}\n", json_string(config.job_name), join(objects, ","));
}

/// Keeps the partitions that `name` selects. A file's name selects all the source partitions in that file.
void keep_only(const std::string& name, std::vector<PartitionProgress>& partitions, const config::Settings& settings) {
  const sources::Connector& connector = sources::connector_for(settings.source);
  std::erase_if(partitions,
                [&](const PartitionProgress& stored) { return !connector.is_named(stored.partition, name); });
  if (partitions.empty()) {
    throw Error(ErrorKind::kUsage,
                fmt::format("job '{}' has no partition '{}'; 'starsink status {}' lists them",
                            printable(settings.sink.job_name), printable(name), printable(settings.file)));
  }
}

void confirm_reset() {
  std::fputs("Forget these positions? The next run will load their rows again. [y/N] ", stderr);
  std::string answer;
  std::getline(std::cin, answer);
  answer = to_lower(trim(answer));
  if (answer != "y" && answer != "yes") {
    throw Error(ErrorKind::kUsage, "not confirmed, so nothing was reset; answer 'y', or give --yes");
  }
}

}  // namespace

int status_command(const StatusArguments& arguments, Console& console) {
  const config::Settings settings = load_named_job(arguments.pipeline, console);
  const auto partitions = read_progress(settings.sink, console.hooks());
  console.print(arguments.json ? progress_json(partitions, settings.sink) : progress_text(partitions, settings.sink));
  return 0;
}

int reset_command(const ResetArguments& arguments, Console& console) {
  const config::Settings settings = load_named_job(arguments.pipeline, console);
  auto partitions = read_progress(settings.sink, console.hooks());
  if (arguments.partition) keep_only(*arguments.partition, partitions, settings);
  console.print(progress_text(partitions, settings.sink));
  if (partitions.empty()) return 0;
  if (!arguments.yes) confirm_reset();

  size_t forgotten = 0;
  if (arguments.partition) {
    for (const auto& stored : partitions) forgotten += reset_progress(settings.sink, stored.partition, console.hooks());
  } else {
    forgotten = reset_progress(settings.sink, std::nullopt, console.hooks());
  }
  console.print(fmt::format("Forgot {}. No table was changed.\n", counted(forgotten, "partition")));
  return 0;
}

}  // namespace starsink::cli
