#include <sys/resource.h>
#include <sysexits.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <functional>
#include <iostream>
#include <memory>
#include <sstream>

#include "base/assertion.h"
#include "base/exceptions.h"
#include "base/text.h"
#include "cli/bench/rows.h"
#include "cli/commands/commands.h"
#include "cli/standard_streams.h"
#include "config/reference.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

constexpr const char* kHelpFooter = R"('starsink run --help' also lists the options of a pipeline file.
Exit codes follow sysexits.h. The manual's operating.md lists them, and says when a restart can help.)";

/// `--input` accepts several words, for shell globs. So a pipeline file that follows them is parsed as an input.
void find_pipeline(std::string& pipeline, std::vector<std::string>& inputs) {
  if (!pipeline.empty()) return;
  const auto found = std::ranges::find_if(
      inputs, [](const std::string& path) { return path.ends_with(".yaml") || path.ends_with(".yml"); });
  if (found == inputs.end())
    throw Error(ErrorKind::kUsage, "PIPELINE is required; name the pipeline file first, before any --input");
  pipeline = std::move(*found);
  inputs.erase(found);
}

class CommandLine {
 public:
  explicit CommandLine(Console& console) : console_(console) {
    app_.set_version_flag("--version", "starsink " STARSINK_VERSION);
    app_.footer(kHelpFooter);
    app_.require_subcommand(0, 1);
    add_run();
    add_check();
    add_selftest();
    add_status();
    add_reset();
    add_bench();
    add_sandbox();
    add_init();
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-') refuse_unknown_command(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      std::ostringstream help;
      const int status = app_.exit(error, help);
      console_.print(help.str());
      return status == 0 ? 0 : EX_USAGE;
    }
    if (chosen_) return chosen_();
    std::cerr << app_.help();
    return EX_USAGE;
  }

 private:
  void refuse_unknown_command(const std::string& word) const {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::find(names, word) != names.end()) return;
    const std::string close = nearest(word, names);
    throw Error(ErrorKind::kUsage,
                "'" + printable(word) + "' is not a command; " +
                    (close.empty() ? "start with one of " + join(names, ", ") : "did you mean '" + close + "'?"));
  }

  /// Adds a command, and returns it with the arguments that its options fill in.
  template <typename Arguments>
  std::pair<CLI::App&, Arguments&> add(const char* name, const char* help, int (*command)(const Arguments&, Console&)) {
    const auto arguments = std::make_shared<Arguments>();
    CLI::App& app = *app_.add_subcommand(name, help)->footer("");
    app.callback([=, this] {
      if constexpr (requires { arguments->inputs; }) find_pipeline(arguments->pipeline, arguments->inputs);
      chosen_ = [=, this] { return command(*arguments, console_); };
    });
    if constexpr (requires { arguments->pipeline; }) {
      constexpr bool kHasInputs = requires { arguments->inputs; };
      app.add_option("PIPELINE", arguments->pipeline, "The pipeline file")->required(!kHasInputs)->type_name("");
    }
    return {app, *arguments};
  }

  static void add_input(CLI::App& app, std::vector<std::string>& inputs) {
    app.add_option("--input", inputs, "Read this file or glob instead of the source; - is stdin. Repeatable")
        ->type_name("PATH");
  }

  void add_run() {
    auto [app, arguments] = add("run", "Run a pipeline", run_command);
    add_input(app, arguments.inputs);
    auto* json = app.add_flag("--json", arguments.json, "Print the summary as one JSON object");
    app.add_flag("--dry-run", arguments.dry_run, "Print the DDL and the row counts, and write nothing");
    auto* sandbox = app.add_flag("--sandbox", arguments.sandbox,
                                 "Load into a local stand-in for StarRocks, instead of the pipeline's server");
    app.add_option("--sandbox-data", arguments.sandbox_data, "Keep the sandbox's tables in this directory")
        ->type_name("DIR")
        ->needs(sandbox);
    app.add_option("--sandbox-init", arguments.sandbox_init, "Run this SQL file in the sandbox first")
        ->type_name("FILE")
        ->needs(sandbox);
    app.add_option("--sandbox-query", arguments.sandbox_queries, "Run this query after the load. Repeatable")
        ->type_name("SQL")
        ->allow_extra_args(false)
        ->needs(sandbox)
        ->excludes(json);
    app.footer([] { return "The pipeline file:\n" + config::options_help(); });
  }

  void add_check() {
    auto [app, arguments] = add("check", "List a pipeline's problems without loading it", check_command);
    add_input(app, arguments.inputs);
    app.add_flag("--offline", arguments.offline, "Do not connect to any server");
  }

  void add_selftest() {
    auto [app, arguments] =
        add("selftest", "Test that the pipeline's server behaves as starsink assumes", selftest_command);
    app.add_option("--database", arguments.database, "Where the temporary tables go; by default, the target database");
    app.add_flag("--json", arguments.json, "Print one JSON object");
  }

  void add_status() {
    auto [app, arguments] =
        add("status", "Show how the job is doing, and the positions that it has stored", status_command);
    app.add_flag("--json", arguments.json, "Print one JSON object");
  }

  void add_reset() {
    auto [app, arguments] = add("reset", "Delete stored positions, to load the input again", reset_command);
    app.add_option("--partition", arguments.partition, "Reset only this source partition or file")->type_name("NAME");
    app.add_option("--table", arguments.table, "Reset only the positions of this target table")
        ->type_name("DB.TABLE")
        ->excludes("--partition");
    app.add_option("--holds", arguments.holds,
                   "What that table holds of the rows sent to it: nothing (the default), all, or only those confirmed")
        ->check(CLI::IsMember({"nothing", "confirmed", "all"}))
        ->needs("--table");
    app.add_option("--label", arguments.label, "Decide only the batch of unknown fate that has this label")
        ->needs("--holds");
    app.add_flag("-y,--yes", arguments.yes, "Do not ask for confirmation");
  }

  void add_bench() {
    auto [app, arguments] =
        add("bench", "Measure throughput by loading generated rows into temporary tables", bench_command);
    app.option_defaults()->always_capture_default();
    app.add_option("--tables", arguments.tables, "The number of tables")->check(CLI::Range(1, 10'000));
    app.add_option("--row-size", arguments.row_size, "The average size of a row, in bytes")
        ->check(CLI::Range(bench::kMinRowSize, bench::kMaxRowSize));
    app.add_option("--partitions", arguments.partitions, "The number of source partitions for each subtask")
        ->check(CLI::Range(1, 100'000));
    app.add_option("--rate", arguments.rate, "Rows per second; 0 means no limit")->check(CLI::Range(0.0, 1e9));
    app.add_option("--duration", arguments.duration, "Seconds to run in per-table mode, and again in multi-table mode")
        ->check(CLI::Range(0.01, 86400.0));
    app.add_option("--database", arguments.database, "Where the temporary tables go; by default, the target database");
    app.add_flag("--json", arguments.json, "Print one JSON object");
    app.add_flag("--sandbox", arguments.sandbox, "Load into a local stand-in for StarRocks");
  }

  void add_sandbox() {
    auto [app, arguments] = add("sandbox", "Serve a local stand-in for StarRocks", sandbox_command);
    sandbox::Options& options = arguments.options;
    app.add_option("--server-version", options.version, "Imitate this version of StarRocks, such as 3.5.0");
    app.add_option("--data", options.data_directory, "Keep the tables in this directory")->type_name("DIR");
    app.add_option("--init", arguments.init, "Run this SQL file first")->type_name("FILE");
    app.add_option("--mysql-port", options.mysql_port, "The SQL port; 0 picks a free one")->capture_default_str();
    app.add_option("--http-port", options.http_port, "The HTTP port; 0 picks a free one")->capture_default_str();
    app.add_option("--followers", options.followers, "The number of follower frontends")->check(CLI::Range(0, 8));
    app.add_option("--fault", arguments.faults, "Inject a fault, such as commit:lose-reply,times=2. Repeatable")
        ->allow_extra_args(false);
    app.add_option("--fault-rate", options.fault_rate, "The probability that a request gets a recoverable fault")
        ->check(CLI::Range(0.0, 1.0));
    app.add_option("--seed", options.seed, "The seed for random faults");
    app.add_option("--password", options.password, "The password of the account root; none by default");
    app.add_option("--scan-threads", options.scan_threads,
                   "Threads on each backend; each open table of a multi-table transaction holds one")
        ->check(CLI::Range(1, 1'000'000));
    app.add_option("--backends", options.backends, "The number of backends that take loads")->check(CLI::Range(1, 2));
    app.add_option("--time-zone", options.time_zone, "The cluster's time zone, such as Asia/Shanghai or +08:00");
    app.add_option("--sql-select-limit", options.sql_select_limit, "The most rows that a SELECT without LIMIT returns")
        ->check(CLI::NonNegativeNumber);
    app.add_flag_callback(
        "--no-operate", [&options] { options.allow_operate = false; },
        "Refuse the queries that need the OPERATE privilege");
    app.add_option("--deviate", options.deviations,
                   "Differ from StarRocks in one way, such as deletes-ignored. Repeatable")
        ->type_name("NAME")
        ->allow_extra_args(false);
  }

  void add_init() {
    auto [app, arguments] = add("init", "Write a commented pipeline file to start from", init_command);
    app.add_option("PATH", arguments.path, "The file to create; - is stdout")->capture_default_str();
  }

  Console& console_;
  CLI::App app_{"Writes rows from many tables into StarRocks, so that they become visible together.", "starsink"};
  std::function<int()> chosen_;
};

/// Each followed file, client and concurrent load holds a descriptor, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace
}  // namespace starsink::cli

int main(int argc, char** argv) {
  starsink::cli::raise_descriptor_limit();
  starsink::cli::fill_closed_standard_streams();
  starsink::exit_on_uncaught_exceptions();
  std::signal(SIGPIPE, SIG_IGN);
  // A write past the file size limit then fails with a message, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  starsink::cli::Console console;
  try {
    return starsink::cli::CommandLine(console).run(argc, argv);
  } catch (...) {
    const starsink::Error error = starsink::current_error();
    console.log(starsink::LogLevel::kError, error.what());
    return error.exit_code();
  }
}
