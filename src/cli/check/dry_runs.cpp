#include "cli/check/dry_runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/text.h"
#include "cli/runner/runner.h"
#include "config/table_pattern.h"
#include "pipeline/state/letter_file.h"

namespace starsink::cli {
namespace {

using Coverage = sources::Inspection::Coverage;

/// Each table that stops a run costs another one.
constexpr size_t kMostStoppingTables = 50;
constexpr size_t kMostInputsListed = 20;

struct DryRun {
  Coverage coverage;
  std::optional<Error> failure;
  uint64_t dead_letters = 0;
};

DryRun run_once(const config::Settings& settings, const Hooks& hooks, Console& console, Findings& findings) {
  sources::Inspection inspection(kRecordsChecked);
  Runner runner(settings, console, Runner::Checking{&inspection, hooks});
  std::optional<Error> failure;
  try {
    runner.run();
  } catch (const Error& error) {
    findings.add(error);
    failure = error;
  }
  const Summary summary = runner.summary();
  for (const std::string& sql : summary.ddl) findings.add_ddl(sql);
  return {inspection.coverage(), failure, summary.counters.dead_letters};
}

bool concerns_input(const Error& failure) {
  return failure.kind() == ErrorKind::kBadData || failure.kind() == ErrorKind::kConfig;
}

/// Goes past bad rows as a run with a dead-letter file does, and past each table that stops it by leaving that out.
Coverage find_other_problems(config::Settings settings, Console& console, Findings& findings) {
  std::mutex mutex;
  Hooks hooks{.log = [](LogLevel /*level*/, std::string_view /*message*/) {}};
  if (settings.pipeline.dead_letter.empty()) {
    settings.pipeline.dead_letter = pipeline::kNoLetterFile;
    settings.pipeline.dead_letter_scope = config::DeadLetterScope::kRow;
    hooks.on_rejected = [&](const Rejection& rejection) {
      const std::lock_guard lock(mutex);
      findings.add({rejection.kind, std::string(rejection.reason)});
      return Verdict::kSkip;
    };
  }
  std::map<std::string, SourceTable> tables;
  std::set<std::string> left_out;
  while (true) {
    DryRun run = run_once(settings, hooks, console, findings);
    tables.merge(run.coverage.tables);
    const std::optional<SourceTable>& table = run.coverage.stopping_table;
    if (run.failure && table && left_out.size() < kMostStoppingTables && config::is_plain_name(table->id) &&
        left_out.insert(table->id).second) {
      std::string& exclude = settings.source.tables_exclude;
      exclude += (exclude.empty() ? "" : ",") + table->id;
      continue;
    }
    if (!left_out.empty()) {
      findings.note("not checked: the later records of " +
                    printable(join({left_out.begin(), left_out.end()}, ", "), 2000));
    }
    if (run.failure) findings.note("not checked: what follows the last problem, which ends the reading");
    run.coverage.tables = std::move(tables);
    return std::move(run.coverage);
  }
}

std::string coverage_line(const sources::Inspection::Input& input) {
  std::string line = fmt::format("  {}: {}", printable(input.name), counted(input.records, "record"));
  if (!input.start.empty() && (input.records != 0 || input.stored == 0)) line += " from " + input.start;
  if (input.stored != 0) line += fmt::format(", after {} that earlier runs have loaded", input.stored);
  if (input.unread != 0) line += fmt::format("; {} more not read", input.unread);
  if (input.is_cut_short) line += "; any more not read";
  return line;
}

}  // namespace

Coverage run_dry(config::Settings settings, Console& console, Findings& findings) {
  settings.sink.dry_run = true;
  settings.pipeline.metrics_listen.reset();
  // Only a run with the pipeline's own settings shows what `run` would do.
  DryRun run = run_once(settings, console.hooks(), console, findings);
  if (run.dead_letters != 0) {
    findings.note(fmt::format("{} would go to {}", counted(run.dead_letters, "dead letter"),
                              printable(settings.pipeline.dead_letter)));
  }
  if (!run.failure || !concerns_input(*run.failure)) return std::move(run.coverage);
  return find_other_problems(std::move(settings), console, findings);
}

void note_coverage(const Coverage& coverage, const std::vector<std::string>& files, Findings& findings) {
  uint64_t records = 0;
  std::set<std::string> unread(files.begin(), files.end());
  for (const auto& input : coverage.inputs) {
    records += input.records;
    unread.erase(input.name);
  }
  findings.note(fmt::format("read {} from where a run would start", counted(records, "record")));
  // The inputs that have new records matter most.
  auto inputs = coverage.inputs;
  std::ranges::stable_partition(inputs, [](const auto& input) { return input.records != 0 || input.unread != 0; });
  for (size_t i = 0; i < std::min(inputs.size(), kMostInputsListed); ++i) findings.note(coverage_line(inputs[i]));
  if (inputs.size() > kMostInputsListed)
    findings.note(fmt::format("  and {}", counted(inputs.size() - kMostInputsListed, "more input")));
  if (unread.empty()) return;
  findings.note(fmt::format("no record was read of {}: {}", counted(unread.size(), "file"),
                            printable(join({unread.begin(), unread.end()}, ", "), 1000)));
}

}  // namespace starsink::cli
