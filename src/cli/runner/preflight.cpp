#include "cli/runner/preflight.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "base/text.h"
#include "cli/runner/runner.h"
#include "config/router.h"
#include "config/table_pattern.h"
#include "pipeline/state/subtask.h"
#include "pipeline/values/type_mapping.h"
#include "sources/connector.h"
#include "starsink/admin.h"

namespace starsink::cli {
namespace {

constexpr uint64_t kRecordsChecked = 10'000;
/// A dry run ends at its first problem, so after one, each of up to so many tables gets a run of its own.
constexpr size_t kTablesTriedAlone = 50;

class Preflight {
 public:
  Preflight(const config::Settings& settings, Scope scope, const Hooks& hooks)
      : settings_(settings),
        reads_input_(scope != Scope::kSettings),
        offline_(scope != Scope::kServer),
        hooks_{.log = hooks.log} {}

  Findings run() && {
    const bool connectable = add(check_config(settings_.sink)) && !offline_;
    check_value_settings();
    check_dead_letter_path();
    const sources::Connector& connector = sources::connector_for(settings_.source);
    const bool surveys = connector.survey != nullptr && reads_input_;
    if (surveys) survey_ = connector.survey(settings_, kRecordsChecked);
    const std::vector<TableName> tables = tables_to_load();
    const auto server_problems = connectable ? check_server(settings_.sink, tables, hooks_) : std::vector<Error>{};
    add(server_problems);
    add(survey_.problems);
    add(connector.check(settings_, offline_));
    if (surveys) note_survey();
    const bool reachable =
        std::ranges::all_of(server_problems, [](const Error& problem) { return problem.kind() == ErrorKind::kConfig; });
    if (connectable && reachable) rehearse(server_problems.empty());
    return std::move(findings_);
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

  /// True if there are none.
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
    }
  }

  void check_dead_letter_path() {
    const std::filesystem::path path = settings_.pipeline.dead_letter;
    if (path.empty()) return;
    const auto writable = ::access(path.c_str(), F_OK) == 0 ? path : std::filesystem::absolute(path).parent_path();
    if (::access(writable.c_str(), W_OK) == 0) return;
    const std::string message = fmt::format("pipeline.dead-letter: cannot write to {}; create it, or allow this user",
                                            printable(writable.native()));
    report_local({ErrorKind::kConfig, message});
  }

  /// An offline check may run far from the machine whose files the pipeline names.
  void report_local(const Error& problem) {
    if (offline_) {
      findings_.notes.emplace_back(problem.what());
    } else {
      add(problem);
    }
  }

  /// The targets that the file and the input show, less those in a database that multi-table mode cannot reach.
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
    findings_.notes.push_back(survey_.paths.empty()
                                  ? "no input was read; give a file to --input to check its rows and tables too"
                                  : fmt::format("read {} record{} from the start of the input", survey_.records,
                                                survey_.records == 1 ? "" : "s"));
    note_unmatched_names();
  }

  /// A misspelt table name matches nothing. These are only notes, since the table may come later in the input.
  void note_unmatched_names() {
    if (!survey_.left_out.empty()) {
      findings_.notes.push_back(
          fmt::format("source.tables and source.tables.exclude leave out {}: {}",
                      survey_.targets.empty() ? "every table read; check their spelling" : "these",
                      printable(join({survey_.left_out.begin(), survey_.left_out.end()}, ", "))));
    }
    if (survey_.targets.empty()) return;
    for (const auto& entry : settings_.tables) {
      const auto named = [&](const TableName& target) { return config::names_table(entry.name, target.text()); };
      if (std::ranges::any_of(survey_.targets, named)) continue;
      findings_.notes.push_back(
          fmt::format("no record read goes to '{}' of `tables`; it must name a target, such as {}",
                      printable(entry.name), printable(survey_.targets.front().text())));
    }
  }

  void rehearse(bool server_is_fine) {
    const bool has_input = settings_.source.follow ? survey_.records != 0 : !survey_.paths.empty();
    if (has_input && survey_.problems.empty() && !second_database_) {
      rehearse_input();
    } else if (server_is_fine) {
      rehearse_claim();
    }
    if (findings_.ddl.empty() || settings_.sink.send_ddl) return;
    add({ErrorKind::kConfig,
         "sink.ddl.enabled is false, and tables or columns are missing; have an administrator run the statements "
         "shown"});
  }

  void rehearse_input() {
    const auto& tables = survey_.source_tables;
    if (dry_run(settings_.source.tables) || tables.size() < 2 || tables.size() > kTablesTriedAlone) return;
    for (const auto& table : tables) {
      if (config::is_plain_name(table)) dry_run(table);
    }
  }

  /// Exactly-once needs its progress tables, whatever the rows will be.
  void rehearse_claim() {
    if (settings_.sink.semantic != Semantic::kExactlyOnce || settings_.sink.database.empty()) return;
    passes([&] {
      Sink sink = Sink::open(dry_config(), ddl_hooks());
      sink.writer(0).claim("check");
      sink.close();
    });
  }

  bool dry_run(const std::string& source_tables) {
    config::Settings settings = settings_;
    settings.sink = dry_config();
    settings.source.paths = survey_.paths;
    settings.source.tables = source_tables;
    settings.source.follow = false;
    settings.pipeline.metrics_listen.reset();
    // A followed file may end in the middle of a line or a transaction, so the run stops short of its end.
    const uint64_t records = settings_.source.follow ? survey_.records : kRecordsChecked;
    return passes([&] { Runner(settings, ddl_hooks(), records).run(); });
  }

  [[nodiscard]] Config dry_config() const {
    Config config = settings_.sink;
    config.dry_run = true;
    return config;
  }

  Hooks ddl_hooks() {
    Hooks hooks = hooks_;
    hooks.on_ddl = [this](std::string_view sql) {
      const std::scoped_lock lock(ddl_mutex_);
      if (std::ranges::find(findings_.ddl, sql) == findings_.ddl.end()) findings_.ddl.emplace_back(sql);
    };
    return hooks;
  }

  const config::Settings& settings_;
  const bool reads_input_;
  const bool offline_;
  const Hooks hooks_;
  sources::Survey survey_;
  bool second_database_ = false;
  std::mutex ddl_mutex_;
  Findings findings_;
};

}  // namespace

Findings preflight(const config::Settings& settings, Scope scope, const Hooks& hooks) {
  return Preflight(settings, scope, hooks).run();
}

}  // namespace starsink::cli
