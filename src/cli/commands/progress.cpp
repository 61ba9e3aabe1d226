#include <fmt/format.h>

#include <cstdio>
#include <iostream>
#include <set>

#include "base/text.h"
#include "cli/check/running_job.h"
#include "cli/commands/commands.h"
#include "cli/commands/nameless_jobs.h"
#include "cli/monitor/health.h"
#include "config/loader.h"
#include "config/router.h"
#include "formats/format.h"
#include "sources/connector.h"
#include "starsink/admin.h"

namespace starsink::cli {
namespace {

constexpr size_t kMaxNoteBytes = 2000;

config::Settings load_job(const std::string& path, Console& console) {
  config::Settings settings = config::load_settings(path, formats::with_encoding_check({.source_optional = true}));
  console.configure(settings);
  return settings;
}

std::string position_text(const PartitionProgress& stored) {
  return stored.position ? formats::position_text(stored.partition, stored.position->offset) : "none";
}

/// A claim outlasts its owner, so no state says that the job is running.
std::string state_text(const PartitionProgress& stored) {
  if (stored.retired_at) return "tombstone, retired " + utc_text(*stored.retired_at);
  return stored.position ? "stored" : "no position yet";
}

std::string job_text(const Config& config) {
  return config.job_name.empty() ? "The job with no name" : fmt::format("Job '{}'", printable(config.job_name));
}

std::string progress_text(const std::vector<PartitionProgress>& partitions, const Config& config) {
  if (partitions.empty()) return job_text(config) + " has no stored positions.\n";
  TextRows rows{{"DATABASE", "PARTITION", "POSITION", "OWNER", "EPOCH", "STATE"}};
  TextRows tables{{"TABLE", "PARTITION", "POSITION", "STATE"}};
  for (const auto& stored : partitions) {
    if (stored.position || stored.tables.empty() || !stored.owner.empty()) {
      rows.push_back({printable(stored.database), printable(stored.partition), position_text(stored),
                      stored.owner.empty() ? "none" : printable(stored.owner), std::to_string(stored.epoch),
                      state_text(stored)});
    }
    for (const TablePosition& own : stored.tables) {
      tables.push_back(
          {printable(own.table.text()), printable(stored.partition),
           formats::position_text(stored.partition, own.position.offset),
           own.label_in_doubt.empty() ? "stored" : "sent under label " + printable(own.label_in_doubt, 128)});
    }
  }
  return fmt::format("{}\n{}{}", job_text(config), rows.size() > 1 ? aligned(rows) : "",
                     tables.size() > 1 ? aligned(tables) : "");
}

/// The field "tables", with a comma before it. Only a partition with such positions has it.
std::string tables_json(const PartitionProgress& stored) {
  std::vector<std::string> objects;
  objects.reserve(stored.tables.size());
  for (const TablePosition& own : stored.tables) {
    objects.push_back(fmt::format(R"({{"table":{},"position":{},"label_in_doubt":{}}})", json_string(own.table.table),
                                  own.position.offset,
                                  own.label_in_doubt.empty() ? "null" : json_string(own.label_in_doubt)));
  }
  return objects.empty() ? "" : fmt::format(R"(,"tables":[{}])", join(objects, ","));
}

std::string progress_json(const std::vector<PartitionProgress>& partitions) {
  std::vector<std::string> objects;
  for (const auto& stored : partitions) {
    objects.push_back(fmt::format(
        R"({{"database":{},"partition":{},"position":{},"position_text":{},"owner":{},"epoch":{},"tombstone":{},)"
        R"("retired_at":{}{}}})",
        json_string(stored.database), json_string(stored.partition),
        stored.position ? std::to_string(stored.position->offset) : "null",
        stored.position ? json_string(position_text(stored)) : "null",
        stored.owner.empty() ? "null" : json_string(stored.owner), stored.epoch, stored.retired_at.has_value(),
        stored.retired_at ? json_string(utc_text(*stored.retired_at)) : "null", tables_json(stored)));
  }
  return fmt::format("[{}]", join(objects, ","));
}

std::string parked_text(const std::vector<ParkedTable>& parked) {
  if (parked.empty()) return "";
  TextRows rows{{"PARKED TABLE", "SINCE", "REASON"}};
  for (const auto& [table, reason, since] : parked)
    rows.push_back({printable(table.text()), utc_text(since), printable(reason, kMaxNoteBytes)});
  return aligned(rows);
}

std::string parked_json(const std::vector<ParkedTable>& parked) {
  std::vector<std::string> objects;
  for (const auto& [table, reason, since] : parked) {
    objects.push_back(fmt::format(R"({{"table":{},"since":"{}","reason":{}}})", json_string(table.text()),
                                  utc_text(since), json_string(printable(reason, kMaxNoteBytes))));
  }
  return fmt::format("[{}]", join(objects, ","));
}

std::string status_json(const Config& config, std::string_view partitions, std::string_view parked,
                        const RunningJob& process) {
  return fmt::format("{{\"job\":{},\"partitions\":{},\"parked\":{},\"process\":{}}}\n", json_string(config.job_name),
                     partitions, parked, process.json());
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

/// Forgets only the positions that `stored` lists.
void reset_listed(const PartitionProgress& stored, const config::Settings& settings, Console& console) {
  std::vector<TableName> tables;
  if (stored.position) tables.push_back({stored.database, ""});
  for (const TablePosition& own : stored.tables) tables.push_back(own.table);
  reset_positions(settings.sink, stored.partition, tables, console.hooks());
}

void confirm_reset(const std::string& question) {
  std::fputs((question + " [y/N] ").c_str(), stderr);
  std::string answer;
  std::getline(std::cin, answer);
  answer = to_lower(trim(answer));
  if (answer != "y" && answer != "yes") {
    throw Error(ErrorKind::kUsage, "not confirmed, so nothing was reset; answer 'y', or give --yes");
  }
}

int reset_one_table(const ResetArguments& arguments, const config::Settings& settings, Console& console) {
  const TableName table = config::split_table_id(arguments.table.value());
  if (table.database.empty()) throw Error(ErrorKind::kUsage, "--table takes a target table as DATABASE.TABLE");
  const std::string name = printable(table.text());
  TableHolds holds = TableHolds::kNothing;
  std::string question = fmt::format("Forget the positions of {}? The next run will load its rows again.", name);
  if (arguments.holds != "nothing") {
    holds = arguments.holds == "all" ? TableHolds::kAll : TableHolds::kConfirmed;
    question = fmt::format("Go on with {} as it is? A batch of unknown fate will {}be sent again.", name,
                           holds == TableHolds::kAll ? "not " : "");
  }
  if (!arguments.yes) confirm_reset(question);
  const size_t count = reset_table(settings.sink, table, holds, arguments.label, console.hooks());
  console.print(fmt::format("{} {} of {}. No table was changed.\n", holds == TableHolds::kNothing ? "Forgot" : "Kept",
                            counted(count, "position"), name));
  return 0;
}

}  // namespace

int status_command(const StatusArguments& arguments, Console& console) {
  const config::Settings settings = load_job(arguments.pipeline, console);
  const RunningJob process = RunningJob::ask(settings);
  // It comes first, because it matters most when StarRocks does not answer.
  if (!arguments.json) console.print(process.text() + "\n");
  std::vector<PartitionProgress> partitions;
  std::vector<ParkedTable> parked;
  try {
    partitions = read_progress(settings.sink, console.hooks());
    parked = read_parked(settings.sink, console.hooks());
  } catch (const Error&) {
    if (arguments.json && process.health) console.print(status_json(settings.sink, "null", "null", process));
    throw;
  }
  console.print(arguments.json ? status_json(settings.sink, progress_json(partitions), parked_json(parked), process)
                               : progress_text(partitions, settings.sink) + parked_text(parked));
  return 0;
}

int reset_command(const ResetArguments& arguments, Console& console) {
  const config::Settings settings = load_job(arguments.pipeline, console);
  if (arguments.table) return reset_one_table(arguments, settings, console);
  auto partitions = read_progress(settings.sink, console.hooks());
  if (arguments.partition) keep_only(*arguments.partition, partitions, settings);
  bool keeps_some = arguments.partition || leave_out_others(partitions, settings, console);
  std::set<std::string> shared;
  if (!arguments.partition) shared = leave_out_tables_of_others(partitions, settings, console);
  keeps_some |= !shared.empty();
  if (!keeps_some || !partitions.empty()) console.print(progress_text(partitions, settings.sink));
  if (!partitions.empty() && !arguments.yes)
    confirm_reset("Forget these positions? The next run will load their rows again.");
  // They would lead the next run back to the files that were read before.
  reset_progress(settings.sink, sources::bookmark_partition(settings), console.hooks());
  if (partitions.empty()) return 0;

  size_t forgotten = 0;
  if (keeps_some) {
    std::set<std::string> in_part;
    for (const auto& stored : partitions) {
      if (shared.contains(stored.partition)) {
        reset_listed(stored, settings, console);
        in_part.insert(stored.partition);
      } else {
        forgotten += reset_progress(settings.sink, stored.partition, console.hooks());
      }
    }
    forgotten += in_part.size();
  } else {
    forgotten = reset_progress(settings.sink, std::nullopt, console.hooks());
  }
  console.print(fmt::format("Forgot {}. No table was changed.\n", counted(forgotten, "partition")));
  console.print(sources::connector_for(settings.source).after_reset);
  return 0;
}

}  // namespace starsink::cli
