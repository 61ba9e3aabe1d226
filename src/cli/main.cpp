#include <sysexits.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <functional>
#include <memory>

#include "base/assertion.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "config/reference.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

constexpr const char* kExitCodes = R"(Exit codes:
  0   everything read is committed, or in the dead-letter file
  64  wrong usage
  65  bad data
  69  the server stayed out of reach
  70  a bug in starsink
  74  a local file failed
  75  another process took the job over
  77  credentials refused
  78  a bad pipeline file, a missing input, or a server or route that cannot serve it

'starsink run --help' also lists the options of a pipeline file.)";

/// `--input` takes all the words of a shell glob, and so takes a pipeline file that follows them too.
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
    app_.footer(kExitCodes);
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
    if (argc > 1 && argv[1][0] != '-') demand_command(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : EX_USAGE;
    }
    if (chosen_) return chosen_();
    std::cerr << app_.help();
    return EX_USAGE;
  }

 private:
  void demand_command(const std::string& word) const {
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
    app.add_option("--input", inputs, "A file or glob to read instead of the pipeline's source; - is stdin. Repeatable")
        ->type_name("PATH");
  }

  void add_run() {
    auto [app, arguments] = add("run", "Run a pipeline", run_command);
    add_input(app, arguments.inputs);
    auto* json = app.add_flag("--json", arguments.json, "Print the summary as one JSON object");
    app.add_flag("--dry-run", arguments.dry_run, "Print the DDL and the row counts, and write nothing");
    auto* sandbox = app.add_flag("--sandbox", arguments.sandbox,
                                 "Load into a local stand-in that is not StarRocks, and ignore the file's addresses");
    app.add_option("--sandbox-data", arguments.sandbox_data, "Keep the sandbox's tables in this directory")
        ->type_name("DIR")
        ->needs(sandbox);
    app.add_option("--sandbox-init", arguments.sandbox_init, "Run this SQL file in the sandbox first")
        ->type_name("FILE")
        ->needs(sandbox);
    app.add_option("--sandbox-query", arguments.sandbox_queries, "Print this query's result at the end. Repeatable")
        ->type_name("SQL")
        ->allow_extra_args(false)
        ->needs(sandbox)
        ->excludes(json);
    app.footer([] { return "The pipeline file:\n" + config::options_help(); });
  }

  void add_check() {
    auto [app, arguments] = add("check", "List every problem of a pipeline, writing nothing", check_command);
    add_input(app, arguments.inputs);
    app.add_flag("--offline", arguments.offline, "Open no connection");
  }

  void add_selftest() {
    auto [app, arguments] =
        add("selftest", "Try starsink's assumptions on the pipeline's server, in temporary tables", selftest_command);
    app.add_option("--database", arguments.database, "For the tables; by default the pipeline's target database");
    app.add_flag("--json", arguments.json, "Print one JSON object");
    app.footer("Exits with 0 if all assumptions hold, and with 78 if not.");
  }

  void add_status() {
    auto [app, arguments] = add("status", "Show a job's stored positions, owners and tombstones", status_command);
    app.add_flag("--json", arguments.json, "Print one JSON object");
  }

  void add_reset() {
    auto [app, arguments] = add("reset", "Forget a job's stored positions", reset_command);
    app.add_option("--partition", arguments.partition, "Only this partition, or those of this file")->type_name("NAME");
    app.add_flag("-y,--yes", arguments.yes, "Ask for no confirmation");
  }

  void add_bench() {
    auto [app, arguments] =
        add("bench", "Measure generated load, in temporary tables on the pipeline's server", bench_command);
    app.option_defaults()->always_capture_default();
    app.add_option("--tables", arguments.tables, "How many tables")->check(CLI::Range(1, 10'000));
    app.add_option("--row-size", arguments.row_size, "The mean bytes of a row");
    app.add_option("--partitions", arguments.partitions, "Interleaved source partitions for each subtask")
        ->check(CLI::Range(1, 100'000));
    app.add_option("--rate", arguments.rate, "Rows a second; 0 is as fast as possible")->check(CLI::Range(0.0, 1e9));
    app.add_option("--duration", arguments.duration, "Seconds for each of the two modes")
        ->check(CLI::Range(0.01, 86400.0));
    app.add_option("--database", arguments.database, "For the tables; by default the pipeline's target database");
    app.add_flag("--json", arguments.json, "Print one JSON object");
    app.add_flag("--sandbox", arguments.sandbox, "Load into a local stand-in that is not StarRocks");
  }

  void add_sandbox() {
    auto [app, arguments] = add("sandbox", "Serve a local stand-in that is not StarRocks", sandbox_command);
    app.add_option("--server-version", arguments.server_version, "Act as this version of StarRocks, such as 3.5.0");
    app.add_option("--data", arguments.data, "Keep the tables in this directory, not in memory")->type_name("DIR");
    app.add_option("--init", arguments.init, "Run this SQL file first")->type_name("FILE");
    app.add_option("--mysql-port", arguments.mysql_port, "The SQL port on 127.0.0.1; 0 takes a free one")
        ->capture_default_str();
    app.add_option("--http-port", arguments.http_port, "The FE's HTTP port, likewise")->capture_default_str();
    app.add_option("--followers", arguments.followers, "Further FEs")->check(CLI::Range(0, 8));
    app.add_option("--fault", arguments.faults, "A scripted fault, such as commit:lose-reply,times=2. Repeatable")
        ->allow_extra_args(false);
    app.add_option("--fault-rate", arguments.fault_rate, "The share of requests that meet a recoverable fault")
        ->check(CLI::Range(0.0, 1.0));
    app.add_option("--seed", arguments.seed, "For random faults");
    app.add_option("--password", arguments.password, "Of the account root; none by default");
    app.add_option("--scan-threads", arguments.scan_threads,
                   "Of each BE; a table that is open in a multi-table transaction holds one")
        ->check(CLI::Range(1, 1'000'000));
    app.add_option("--backends", arguments.backends, "How many BEs take loads")->check(CLI::Range(1, 2));
    app.add_option("--time-zone", arguments.time_zone, "The cluster's, such as Asia/Shanghai or +08:00");
    app.add_option("--sql-select-limit", arguments.sql_select_limit,
                   "Cut each SELECT without a LIMIT to this many rows")
        ->check(CLI::NonNegativeNumber);
    app.add_flag("--no-operate", arguments.no_operate, "Refuse the reads that need the OPERATE privilege");
    app.add_option("--deviate", arguments.deviations,
                   "Do one thing as StarRocks does not, such as deletes-ignored. Repeatable")
        ->type_name("NAME")
        ->allow_extra_args(false);
  }

  void add_init() {
    auto [app, arguments] = add("init", "Write a commented pipeline file to start from", init_command);
    app.add_option("PATH", arguments.path, "It must not exist; - is stdout")->capture_default_str();
  }

  Console& console_;
  CLI::App app_{"Writes rows from many tables into StarRocks, so that they become visible together.", "starsink"};
  std::function<int()> chosen_;
};

}  // namespace
}  // namespace starsink::cli

int main(int argc, char** argv) {
  starsink::exit_on_uncaught_exceptions();
  std::signal(SIGPIPE, SIG_IGN);
  // A file size limit then fails the write, with a message, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  starsink::cli::Console console;
  try {
    return starsink::cli::CommandLine(console).run(argc, argv);
  } catch (const starsink::Error& error) {
    console.log(starsink::LogLevel::kError, error.what());
    return error.exit_code();
  } catch (const std::exception& error) {
    console.log(starsink::LogLevel::kError, std::string("internal error: ") + error.what());
    return EX_SOFTWARE;
  }
}
