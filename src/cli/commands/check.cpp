#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <system_error>
#include <utility>

#include "base/descriptor.h"
#include "base/nameless_file.h"
#include "base/text.h"
#include "cli/check/addresses.h"
#include "cli/check/dry_runs.h"
#include "cli/check/findings.h"
#include "cli/commands/commands.h"
#include "config/loader.h"
#include "config/router.h"
#include "config/table_settings.h"
#include "formats/format.h"
#include "pipeline/state/letter_file.h"
#include "pipeline/state/subtask.h"
#include "pipeline/values/type_mapping.h"
#include "sources/connector.h"
#include "starsink/admin.h"
#include "starsink/sink.h"

namespace starsink::cli {
namespace {

constexpr size_t kLongestNameList = 2000;
constexpr size_t kLongestReason = 2000;

bool is_config_problem(const Error& problem) { return problem.kind() == ErrorKind::kConfig; }

void check_spill_directory(const std::string& configured) {
  const std::string directory = spill_directory(configured);
  const Descriptor file(open_nameless(directory));
  if (file.get() >= 0) return;
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorKind::kIo, fmt::format("sink.spill-directory: cannot write in {}: {}. A source transaction that "
                                          "outgrows the buffer would stop the run; name a writable directory",
                                          printable(directory), cause));
}

/// Makes every start-up check, and a dry run over the first records that a run would load. It writes nothing to the
/// server.
class Preflight {
 public:
  Preflight(const config::Settings& settings, bool offline, Console& console, Findings& findings)
      : settings_(settings), offline_(offline), console_(console), findings_(findings) {}

  void run(bool has_source) {
    const bool connectable = findings_.add(check_config(settings_.sink)) && !offline_;
    check_value_settings();
    check_this_machine();
    if (connector_.survey != nullptr && has_source) survey_ = connector_.survey(settings_, kRecordsChecked);
    add_targets(survey_.targets);
    const std::vector<Error> server_problems = connectable ? ask_server() : std::vector<Error>{};
    findings_.add(survey_.problems);
    const std::vector<Error> source_problems = connector_.check(settings_, offline_);
    const bool source_is_fine = findings_.add(source_problems);
    const bool reachable = connectable && std::ranges::all_of(server_problems, is_config_problem);
    if (reachable && has_source && has_input(source_problems) && !second_database_) {
      check_input(source_is_fine);
    } else {
      findings_.add(survey_.bad_records);
      if (has_source) note_survey();
    }
    note_tables();
    if (reachable && server_problems.empty() && (!has_records_ || must_record_targets())) dry_run_claim();
    if (reachable && findings_.problems() == 0) note_parked_tables();
    judge_ddl();
  }

 private:
  /// Adds the server's problems, and returns them without the refusals that concern only a table.
  std::vector<Error> ask_server() {
    std::vector<Error> problems = check_server(settings_.sink, tables_, console_.hooks());
    findings_.add(problems);
    const auto is_refusal = [](const Error& problem) { return problem.kind() == ErrorKind::kDenied; };
    if (tables_.empty() || std::ranges::none_of(problems, is_refusal)) return problems;
    // A refused login and a missing grant are errors of one kind. Only the first remains when no table is named.
    const Hooks quiet{.log = [](LogLevel /*level*/, std::string_view /*message*/) {}};
    if (std::ranges::all_of(check_server(settings_.sink, {}, quiet), is_config_problem))
      std::erase_if(problems, is_refusal);
    return problems;
  }

  /// Whether a dry run can start, although the source may lack some of its inputs.
  [[nodiscard]] bool has_input(const std::vector<Error>& source_problems) const {
    if (connector_.survey != nullptr) return !survey_.paths.empty();
    if (source_problems.empty()) return true;
    // If the settings alone are right, then the source's server has answered, and lacks something that they name.
    return !connector_.listens && std::ranges::all_of(source_problems, is_config_problem) &&
           connector_.check(settings_, /*offline=*/true).empty();
  }

  /// The cause may be a row that only the server refuses, which a dry run cannot tell from a mended one.
  void note_parked_tables() {
    if (!settings_.parks_tables()) return;
    findings_.passes([&] {
      for (const ParkedTable& parked : read_parked(settings_.sink, console_.hooks())) {
        findings_.note(fmt::format("table {} was parked, and a run parks it again unless this is mended: {}",
                                   printable(parked.table.text()), printable(parked.reason, kLongestReason)));
      }
    });
  }

  void check_value_settings() {
    findings_.passes([&] { pipeline::make_encoder_state(settings_); });
    for (const auto& table : settings_.tables) {
      for (const auto& entry : table.source_types) findings_.passes([&] { values::parse_source_type(entry.second); });
      for (const auto& entry : table.column_types) findings_.passes([&] { values::parse_column_type(entry.second); });
    }
  }

  /// An offline check may run on another machine than the one whose files and addresses the pipeline names.
  void check_this_machine() {
    const auto check = [&](bool is_problem, const auto& step) {
      try {
        step();
      } catch (const Error& error) {
        is_problem ? findings_.add(error) : findings_.note(error.what());
      }
    };
    const config::PipelineSettings& options = settings_.pipeline;
    if (!options.dead_letter.empty()) check(!offline_, [&] { pipeline::check_dead_letter_path(options.dead_letter); });
    // A job whose transactions are small never needs the default directory.
    const std::string& spill = settings_.sink.spill_directory;
    check(!offline_ && !spill.empty(), [&] { check_spill_directory(spill); });
    if (offline_) return;
    // A run with --input goes on without its metrics.
    if (options.metrics_listen && !settings_.source.replaced_paths)
      check_listen_address(settings_, *options.metrics_listen, false, "pipeline.metrics.listen", findings_);
    if (!connector_.listens) return;
    const config::HttpSettings& http = settings_.source.http;
    check_listen_address(settings_, http.listen, !http.tls_cert_file.empty(), "source.listen", findings_);
    if (options.metrics_listen && http.listen.port != 0 && http.listen.port == options.metrics_listen->port &&
        http.listen.host == options.metrics_listen->host) {
      findings_.add({ErrorKind::kConfig,
                     "source.listen and pipeline.metrics.listen are one address; remove the second, since the "
                     "source's port serves the metrics too"});
    }
  }

  /// Returns the targets that are new to `tables_`. Those in a second database in multi-table mode are problems.
  std::vector<TableName> add_targets(const std::vector<TableName>& targets) {
    std::vector<TableName> added;
    for (const TableName& target : targets) {
      targets_read_.insert(target.text());
      if (database_.empty()) database_ = target.database;
      if (settings_.sink.multi_table && target.database != database_) {
        second_database_ = true;
        findings_.add(
            {ErrorKind::kConfig,
             fmt::format("the input has rows for database '{}' and for '{}', but sink.transaction.multi-table.enabled "
                         "allows one database. Turn it off, or add a route such as: {}",
                         printable(database_), printable(target.database),
                         config::route_between(target.database, database_))});
      } else if (std::ranges::find(tables_, target) == tables_.end()) {
        added.push_back(tables_.emplace_back(target));
      }
    }
    return added;
  }

  void check_input(bool source_is_fine) {
    config::Settings settings = settings_;
    if (connector_.survey != nullptr && (survey_.has_left_inputs || !source_is_fine)) {
      config::SourceSettings& source = settings.source;
      if (!source.replaced_paths) source.replaced_paths = source.paths;
      source.paths = survey_.paths;
    }
    const sources::Inspection::Coverage coverage = run_dry(std::move(settings), console_, findings_);
    has_records_ = std::ranges::any_of(coverage.inputs, [](const auto& input) { return input.records != 0; });
    if (connector_.listens) {
      findings_.note("no input was read; give a file to --input to check its rows and tables too");
    } else {
      note_coverage(coverage, survey_.paths, findings_);
    }
    if (survey_.has_left_inputs) findings_.note("not checked: pipes, which reading would consume, and missing files");

    const config::Router router(settings_);
    std::vector<TableName> targets;
    for (const auto& [id, table] : coverage.tables) {
      findings_.passes([&, &named = table, &name = id] {
        const auto routed = router.targets(TableName{named.database, named.name}, named.catalog);
        if (routed.empty()) survey_.left_out.insert(name);
        targets.insert(targets.end(), routed.begin(), routed.end());
      });
    }
    targets_read_.clear();  // The survey's records may lie before the stored position.
    if (const auto added = add_targets(targets); !added.empty()) findings_.add(check_server(settings_.sink, added));
  }

  void note_survey() {
    if (survey_.paths.empty()) {
      findings_.note("no input was read; give a file to --input to check its rows and tables too");
      return;
    }
    findings_.note(fmt::format("read {} from the start of the input, and checked only their format",
                               counted(survey_.records, "record")));
  }

  // A misspelt table name matches nothing. These are only notes, because the table may come later in the input.
  void note_tables() {
    const auto listed = [](const std::set<std::string>& names) {
      return printable(join({names.begin(), names.end()}, ", "), kLongestNameList);
    };
    if (!survey_.left_out.empty()) {
      findings_.note(fmt::format(
          "source.tables and source.tables.exclude leave out {}: {}",
          targets_read_.empty() && survey_.targets.empty() ? "every table read; check their spelling" : "these",
          listed(survey_.left_out)));
    }
    if (targets_read_.empty()) return;
    findings_.note(
        fmt::format("the records go to {}: {}", counted(targets_read_.size(), "table"), listed(targets_read_)));
    const config::TableEntries entries(settings_.sink);
    std::vector<bool> is_used(settings_.tables.size());
    for (const std::string& target : targets_read_) {
      for (const size_t number : entries.naming(target)) is_used[number] = true;
    }
    for (size_t number = 0; number < is_used.size(); ++number) {
      if (is_used[number]) continue;
      const auto& entry = settings_.tables[number];
      findings_.note(fmt::format("no record read goes to '{}' of `tables`; it must name a target, such as {}",
                                 printable(entry.name), printable(*targets_read_.begin())));
    }
  }

  void judge_ddl() {
    if (!findings_.has_ddl()) return;
    if (settings_.sink.send_ddl) {
      findings_.note("not checked: whether the account may run the statements below, which only running them shows");
      return;
    }
    findings_.add({ErrorKind::kConfig,
                   "sink.ddl.enabled is false, and tables or columns are missing; have an administrator run the "
                   "statements shown"});
  }

  /// Whether exactly-once needs the positions table. Whole files do not.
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
    hooks.on_ddl = [this](std::string_view sql) { findings_.add_ddl(sql); };
    findings_.passes([&] {
      Sink sink = Sink::open(config, hooks);
      sink.writer(0).resume({"check"}, {.check_targets = must_record_targets()});
      sink.close();
    });
  }

  const config::Settings& settings_;
  const bool offline_;
  Console& console_;
  Findings& findings_;
  const sources::Connector& connector_ = sources::connector_for(settings_.source);
  sources::Survey survey_;
  std::vector<TableName> tables_ = config::declared_tables(settings_);  ///< Those to ask the server about.
  std::set<std::string> targets_read_;
  std::string database_ = settings_.sink.database;
  bool second_database_ = false;
  bool has_records_ = false;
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
  for (const auto& problem : loaded.problems) findings.add({ErrorKind::kConfig, problem});
  if (loaded.readable) Preflight(loaded.settings, offline, console, findings).run(loaded.source_read);

  findings.report(console, loaded.settings.sink.send_ddl);
  console.print(fmt::format("-- {}: {}{}\n", printable(arguments.pipeline),
                            findings.problems() == 0 ? "ok" : counted(findings.problems(), "problem"),
                            offline ? "; the server was not asked" : ""));
  return findings.exit_code();
}

}  // namespace starsink::cli
