#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/runner/runner.h"
#include "config/loader.h"
#include "config/router.h"
#include "config/table_settings.h"
#include "formats/format.h"
#include "pipeline/state/letter_file.h"
#include "pipeline/state/subtask.h"
#include "pipeline/values/type_mapping.h"
#include "sources/connector.h"
#include "starsink/admin.h"

namespace starsink::cli {
namespace {

constexpr uint64_t kRecordsChecked = 10'000;
/// A dry run ends at its first problem. To find the others, each table then gets its own run, up to this many tables.
constexpr size_t kTablesTriedAlone = 50;

struct Findings {
  std::vector<Error> problems;     ///< Without repeats. The first decides the exit code.
  std::vector<std::string> notes;  ///< What was checked, and what could not be.
  std::vector<std::string> ddl;    ///< The statements that the start of the input needs.
};

/// Makes every start-up check, and a dry run over the start of the input. It writes nothing to the server.
class Preflight {
 public:
  Preflight(const config::Settings& settings, bool offline, Console& console, Findings& findings)
      : settings_(settings), offline_(offline), console_(console), findings_(findings) {}

  void run(bool read_input) {
    const bool connectable = add(check_config(settings_.sink)) && !offline_;
    check_value_settings();
    check_dead_letter_file();
    const sources::Connector& connector = sources::connector_for(settings_.source);
    const bool surveys = connector.survey != nullptr && read_input;
    if (surveys) survey_ = connector.survey(settings_, kRecordsChecked);
    const std::vector<TableName> tables = tables_to_load();
    const auto server_problems =
        connectable ? check_server(settings_.sink, tables, console_.hooks()) : std::vector<Error>{};
    add(server_problems);
    add(survey_.problems);
    add(connector.check(settings_, offline_));
    if (surveys) note_survey();
    const bool reachable =
        std::ranges::all_of(server_problems, [](const Error& problem) { return problem.kind() == ErrorKind::kConfig; });
    if (connectable && reachable) find_ddl_and_bad_rows(server_problems.empty());
  }

 private:
  [[nodiscard]] bool is_known(const Error& problem) const {
    const std::string_view message = problem.what();
    return std::ranges::any_of(findings_.problems, [&](const Error& known) { return message == known.what(); });
  }

  void add(const Error& problem) {
    // The dry run may meet an earlier step's problem again, and report it with a place in the input.
    const auto* placed = dynamic_cast<const PlacedError*>(&problem);
    if (!is_known(problem) && (placed == nullptr || !is_known(placed->cause()))) findings_.problems.push_back(problem);
  }

  /// Returns true if `problems` is empty.
  bool add(const std::vector<Error>& problems) {
    for (const auto& problem : problems) add(problem);
    return problems.empty();
  }

  bool passes(const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      add(error);
      return false;
    }
  }

  void check_value_settings() {
    passes([&] { pipeline::make_encoder_state(settings_); });
    for (const auto& table : settings_.tables) {
      for (const auto& entry : table.source_types) passes([&] { values::parse_source_type(entry.second); });
      for (const auto& entry : table.column_types) passes([&] { values::parse_column_type(entry.second); });
    }
  }

  void check_dead_letter_file() {
    try {
      if (!settings_.pipeline.dead_letter.empty()) pipeline::check_dead_letter_path(settings_.pipeline.dead_letter);
    } catch (const Error& error) {
      // An offline check may run on another machine than the one whose files the pipeline names.
      if (offline_) {
        findings_.notes.emplace_back(error.what());
      } else {
        add(error);
      }
    }
  }

  /// The target tables that the file and the input name, except those in a second database in multi-table mode.
  std::vector<TableName> tables_to_load() {
    std::vector<TableName> tables = config::declared_tables(settings_);
    std::string database = settings_.sink.database;
    for (const auto& target : survey_.targets) {
      if (database.empty()) database = target.database;
      if (settings_.sink.multi_table && target.database != database) {
        second_database_ = true;
        add({ErrorKind::kConfig,
             fmt::format("the input has rows for database '{}' and for '{}', but sink.transaction.multi-table.enabled "
                         "allows one database. Turn it off, or add a route such as: {}",
                         printable(database), printable(target.database),
                         config::route_between(target.database, database))});
      } else if (std::ranges::find(tables, target) == tables.end()) {
        tables.push_back(target);
      }
    }
    return tables;
  }

  void note_survey() {
    findings_.notes.push_back(
        survey_.paths.empty() ? "no input was read; give a file to --input to check its rows and tables too"
                              : fmt::format("read {} from the start of the input", counted(survey_.records, "record")));
    // A misspelt table name matches nothing. These are only notes, because the table may come later in the input.
    if (!survey_.left_out.empty()) {
      findings_.notes.push_back(
          fmt::format("source.tables and source.tables.exclude leave out {}: {}",
                      survey_.targets.empty() ? "every table read; check their spelling" : "these",
                      printable(join({survey_.left_out.begin(), survey_.left_out.end()}, ", "))));
    }
    if (survey_.targets.empty()) return;
    const config::TableEntries entries(settings_.sink);
    std::vector<bool> is_used(settings_.tables.size());
    for (const TableName& target : survey_.targets) {
      for (const size_t number : entries.naming(target.text())) is_used[number] = true;
    }
    for (size_t number = 0; number < is_used.size(); ++number) {
      if (is_used[number]) continue;
      const auto& entry = settings_.tables[number];
      findings_.notes.push_back(
          fmt::format("no record read goes to '{}' of `tables`; it must name a target, such as {}",
                      printable(entry.name), printable(survey_.targets.front().text())));
    }
  }

  void find_ddl_and_bad_rows(bool server_is_fine) {
    const bool has_input = settings_.source.follow ? survey_.records != 0 : !survey_.paths.empty();
    if (has_input && survey_.problems.empty() && !second_database_) {
      dry_run_input();
      if (server_is_fine && must_record_targets()) dry_run_claim();
    } else if (server_is_fine) {
      dry_run_claim();
    }
    if (findings_.ddl.empty() || settings_.sink.send_ddl) return;
    add({ErrorKind::kConfig,
         "sink.ddl.enabled is false, and tables or columns are missing; have an administrator run the statements "
         "shown"});
  }

  void dry_run_input() {
    const auto& tables = survey_.source_tables;
    if (dry_run(settings_.source.tables) || tables.size() < 2 || tables.size() > kTablesTriedAlone) return;
    for (const auto& table : tables) {
      if (config::is_plain_name(table)) dry_run(table);
    }
  }

  /// Whether exactly-once needs the positions table. The dry run of the input reads it as whole files, which do not.
  [[nodiscard]] bool must_record_targets() const {
    const config::SourceSettings& source = settings_.source;
    return source.follow || !source.kafka.topics.empty() || !source.kafka.topic_pattern.empty();
  }

  /// Finds the DDL for the progress tables, which exactly-once needs even if there is no input to read.
  void dry_run_claim() {
    if (settings_.sink.semantic != Semantic::kExactlyOnce || settings_.sink.database.empty()) return;
    Config config = settings_.sink;
    config.dry_run = true;
    Hooks hooks = console_.hooks();
    hooks.on_ddl = [this](std::string_view sql) { add_ddl(sql); };
    passes([&] {
      Sink sink = Sink::open(config, hooks);
      sink.writer(0).resume({"check"}, {.check_targets = must_record_targets()});
      sink.close();
    });
  }

  bool dry_run(const std::string& source_tables) {
    config::Settings settings = settings_;
    settings.sink.dry_run = true;
    settings.source.paths = survey_.paths;
    settings.source.tables = source_tables;
    settings.source.follow = false;
    settings.pipeline.metrics_listen.reset();
    // A followed file may end in the middle of a line or a transaction, so the run stops short of its end.
    Runner runner(settings, console_, settings_.source.follow ? survey_.records : kRecordsChecked);
    const bool passed = passes([&] { runner.run(); });
    const Summary summary = runner.summary();
    for (const auto& sql : summary.ddl) add_ddl(sql);
    return passed;
  }

  void add_ddl(std::string_view sql) {
    if (std::ranges::find(findings_.ddl, sql) == findings_.ddl.end()) findings_.ddl.emplace_back(sql);
  }

  const config::Settings& settings_;
  const bool offline_;
  Console& console_;
  Findings& findings_;
  sources::Survey survey_;
  bool second_database_ = false;
};

}  // namespace

int check_command(const CheckArguments& arguments, Console& console) {
  config::Loaded loaded = config::read_settings(
      arguments.pipeline, formats::with_encoding_check({.source_optional = arguments.inputs.empty()}));
  config::SourceSettings& source = loaded.settings.source;
  if (!arguments.inputs.empty()) source.replaced_paths = std::exchange(source.paths, arguments.inputs);
  console.configure(loaded.settings);

  // A wrong option keeps its default, so the server would be checked against settings that the user did not mean.
  const bool offline = arguments.offline || !loaded.problems.empty();
  Findings findings;
  for (const auto& problem : loaded.problems) findings.problems.emplace_back(ErrorKind::kConfig, problem);
  if (loaded.readable) Preflight(loaded.settings, offline, console, findings).run(loaded.source_read);

  // The notes are SQL comments, so that stdout is a valid SQL script.
  for (const auto& note : findings.notes) console.print(fmt::format("-- {}\n", console.masked(note)));
  if (!findings.ddl.empty()) {
    console.print(loaded.settings.sink.send_ddl ? "-- a run would send:\n" : "-- an administrator must run:\n");
    console.print(sql_script(findings.ddl));
  }
  const std::vector<Error>& problems = findings.problems;
  for (const auto& problem : problems) console.log(LogLevel::kError, problem.what());
  console.print(fmt::format("-- {}: {}{}\n", printable(arguments.pipeline),
                            problems.empty() ? "ok" : counted(problems.size(), "problem"),
                            offline ? "; the server was not asked" : ""));
  return problems.empty() ? 0 : problems.front().exit_code();
}

}  // namespace starsink::cli
