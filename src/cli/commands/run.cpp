#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

#include "cli/commands/commands.h"
#include "cli/local_sandbox.h"
#include "cli/runner/runner.h"
#include "cli/signals.h"
#include "config/loader.h"
#include "formats/format.h"

namespace starsink::cli {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kProgressPeriod{250};
/// How long a cancelled run has to answer the clients that wait on it.
constexpr milliseconds kCancelGrace{1000};

/// Runs a pipeline on another thread, while the calling thread shows progress and handles signals.
class Supervisor {
 public:
  Supervisor(const config::Settings& settings, bool json, Signals& signals, Console& console)
      : settings_(settings), json_(json), signals_(signals), console_(console), runner_(settings, console) {}

  int run() {
    std::packaged_task<void()> task([this] { runner_.run(); });
    done_ = task.get_future();
    const std::jthread worker([&] {
      task();
      signals_.wake();
    });
    if (wait(std::chrono::steady_clock::time_point::max())) shut_down();
    try {
      done_.get();
    } catch (const Error& error) {
      return report(error);
    }
    return report(std::nullopt);
  }

 private:
  [[nodiscard]] bool finished() const { return done_.wait_for(milliseconds(0)) == std::future_status::ready; }

  /// Returns a signal, or nothing once the run has finished or the deadline has passed.
  std::optional<int> wait(std::chrono::steady_clock::time_point deadline) {
    const bool watched = console_.shows_progress();
    while (!finished()) {
      const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
      if (left.count() <= 0) break;
      if (watched) console_.show_progress(progress_line(runner_.summary()));
      if (const auto signal = signals_.wait(watched ? std::min(left, kProgressPeriod) : left)) return signal;
    }
    return std::nullopt;
  }

  /// The exits here do not join the other thread, because it may be blocked on a server that does not answer.
  void shut_down() {
    const milliseconds timeout = settings_.pipeline.shutdown_timeout;
    if (!runner_.stop() && !finished()) std::_Exit(report(std::nullopt));
    if (const auto second = wait(std::chrono::steady_clock::now() + timeout)) {
      console_.log(LogLevel::kError,
                   "a second signal: exiting at once, with rows that were read but may not be stored");
      std::_Exit(128 + *second);
    }
    if (finished()) return;
    runner_.cancel();
    done_.wait_for(kCancelGrace);
    std::_Exit(report(Error(ErrorKind::kUnavailable,
                            fmt::format("the last commit did not finish within pipeline.shutdown.timeout ({} ms), so "
                                        "rows that were read may not be stored. Check the server, then run again",
                                        timeout.count()))));
  }

  int report(const std::optional<Error>& error) {
    const Summary summary = runner_.summary();
    if (json_) {
      const auto masked = error ? std::optional(Error(error->kind(), console_.masked(error->what()))) : std::nullopt;
      console_.print(summary_json(summary, masked));
    } else if (!error || summary.rows() != 0 || !summary.ddl.empty()) {
      console_.print(summary_text(summary));
    }
    if (!error) {
      warn_if_all_was_left_out(summary);
      return 0;
    }
    console_.log(LogLevel::kError, error->what());
    return error->exit_code();
  }

  void warn_if_all_was_left_out(const Summary& summary) {
    const auto& counters = summary.counters;
    const uint64_t taken = summary.rows() + counters.skipped_changes + counters.dead_letters + counters.ignored_deletes;
    const bool filters_tables = !settings_.source.tables.empty() || !settings_.source.tables_exclude.empty();
    if (!filters_tables || counters.records == 0 || taken != 0) return;
    console_.log(LogLevel::kWarning,
                 "no record gave a row; 'starsink check' shows which tables source.tables and "
                 "source.tables.exclude leave out");
  }

  const config::Settings& settings_;
  const bool json_;
  Signals& signals_;
  Console& console_;
  Runner runner_;
  std::future<void> done_;
};

/// Each followed file, client and concurrent load holds a descriptor, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run_command(const RunArguments& arguments, Console& console) {
  config::Settings settings =
      config::load_settings(arguments.pipeline, formats::with_encoding_check({.skip_connection = arguments.sandbox}));
  if (!arguments.inputs.empty())
    settings.source.replaced_paths = std::exchange(settings.source.paths, arguments.inputs);
  // The job whose dead letters are being fed back may be running, and serving its own metrics.
  settings.pipeline.metrics_optional = !arguments.inputs.empty();
  settings.sink.dry_run = arguments.dry_run;
  if (arguments.dry_run) settings.source.follow = false;
  console.configure(settings);
  raise_descriptor_limit();
  Signals signals;

  std::unique_ptr<sandbox::Sandbox> sandbox;
  if (arguments.sandbox) {
    sandbox = start_sandbox({.data_directory = arguments.sandbox_data}, arguments.sandbox_init);
    point_at(*sandbox, settings.sink);
    console.log(LogLevel::kWarning,
                fmt::format("loading into the sandbox at {}, a local stand-in that is not StarRocks. The file's "
                            "addresses and credentials are ignored. {}",
                            sandbox->jdbc_url(),
                            arguments.sandbox_data.empty()
                                ? "It starts empty and is gone at the end; see --sandbox-init and --sandbox-data"
                                : "Its tables stay in " + arguments.sandbox_data));
  }
  const int exit_code = Supervisor(settings, arguments.json, signals, console).run();
  if (exit_code != 0) return exit_code;
  for (const auto& sql : arguments.sandbox_queries) console.print("\n" + query_text(*sandbox, sql));
  return 0;
}

}  // namespace starsink::cli
