#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "base/exceptions.h"
#include "base/resources.h"
#include "cli/commands/commands.h"
#include "cli/local_sandbox.h"
#include "cli/runner/reloader.h"
#include "cli/runner/runner.h"
#include "cli/runner/watchdog.h"
#include "cli/signals.h"
#include "config/loader.h"
#include "formats/format.h"

namespace starsink::cli {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kProgressPeriod{250};
/// How long a cancelled run has to answer the clients that wait on it.
constexpr milliseconds kCancelGrace{1000};
/// How long a stopped run then has to write its summary.
constexpr milliseconds kReportGrace{1000};

Error shutdown_timed_out(const config::Settings& settings) {
  return {ErrorKind::kUnavailable,
          fmt::format("the last commit did not finish within pipeline.shutdown.timeout ({} ms), so rows that were read "
                      "may not be stored. Check the server, then run again",
                      settings.pipeline.shutdown_timeout.count())};
}

/// Runs a pipeline on another thread, while the calling thread shows progress and does what signals ask.
class Supervisor {
 public:
  Supervisor(const config::Settings& settings, bool json, Watchdog& watchdog, Reloader& reloader, Console& console)
      : settings_(settings),
        json_(json),
        watchdog_(watchdog),
        reloader_(reloader),
        console_(console),
        runner_(settings, console) {}

  int run() {
    std::packaged_task<void()> task([this] { runner_.run(); });
    done_ = task.get_future();
    const std::jthread worker([&] {
      task();
      watchdog_.wake();
    });
    if (wait(Clock::time_point::max())) shut_down();
    try {
      done_.get();
    } catch (...) {
      return report(current_error());
    }
    return report(std::nullopt);
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool finished() const { return done_.wait_for(milliseconds(0)) == std::future_status::ready; }

  /// Returns true at the first stop signal, and false once the run has finished or the deadline has passed. It lets no
  /// exception out, since that would wait for a run that nobody stops.
  bool wait(Clock::time_point deadline) noexcept {
    const bool watched = console_.shows_progress();
    while (!finished() && Clock::now() < deadline) {
      if (watched) console_.show_progress(progress_line(runner_.summary()));
      const auto period = watched || reload_due_ ? kProgressPeriod : milliseconds(std::chrono::hours(1));
      const Watchdog::Events events = watchdog_.wait(std::min(deadline, Clock::now() + period));
      reload_due_ |= events.hangup;
      if (events.stop) return true;
      // A SIGHUP during startup waits until there is a source.
      if (const auto source = reload_due_ ? runner_.source() : nullptr) {
        reload_due_ = false;
        reloader_.reload(*source);
      }
    }
    return false;
  }

  /// The exits here do not join the other thread, because it may be blocked on a server that does not answer.
  void shut_down() noexcept {
    if (!runner_.stop() && !finished()) std::_Exit(report(std::nullopt));
    wait(Clock::now() + settings_.pipeline.shutdown_timeout);
    if (finished()) return;
    runner_.cancel();
    done_.wait_for(kCancelGrace);
    std::_Exit(report(shutdown_timed_out(settings_)));
  }

  /// The run's own error decides the exit code before a failure to print, since it says whether a restart can help.
  int report(const std::optional<Error>& error) {
    watchdog_.set_overdue_error(
        error.value_or(Error(ErrorKind::kIo,
                             "every row is committed, but the summary could not be written within "
                             "pipeline.shutdown.timeout; check what reads stdout")));
    const Summary summary = runner_.summary();
    std::vector<Error> errors;
    if (error) errors.push_back(*error);
    passes(errors, [&] { print(summary, error); });
    if (!error) warn_if_all_was_left_out(summary);
    for (const Error& failure : errors) console_.log(LogLevel::kError, failure.what());
    return errors.empty() ? 0 : errors.front().exit_code();
  }

  void print(const Summary& summary, const std::optional<Error>& error) {
    if (json_) {
      const auto masked = error ? std::optional(Error(error->kind(), console_.masked(error->what()))) : std::nullopt;
      console_.print(summary_json(summary, masked));
    } else if (!error || summary.rows() != 0 || !summary.ddl.empty()) {
      console_.print(summary_text(summary));
    }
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
  Watchdog& watchdog_;
  Reloader& reloader_;
  Console& console_;
  Runner runner_;
  std::future<void> done_;
  bool reload_due_ = false;
};

/// Every sink would do this for itself, but one that rehearses a request does not know the job's parallelism.
void fit_to_descriptor_limit(Config& sink, Console& console) {
  const size_t affordable = descriptor_budget(sink.parallelism, sink.max_requests_in_flight).requests_in_flight;
  if (affordable == sink.max_requests_in_flight) return;
  console.log(
      LogLevel::kInfo,
      fmt::format("the limit of {} open files lowers sink.max-requests-in-flight from {} to {}; for more, raise "
                  "it (ulimit -n, LimitNOFILE) or lower pipeline.parallelism",
                  descriptor_limit(), sink.max_requests_in_flight, affordable));
  sink.max_requests_in_flight = affordable;
}

int run_watched(const RunArguments& arguments, config::Settings& settings, Watchdog& watchdog, Reloader& reloader,
                Console& console) {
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
  const int exit_code = Supervisor(settings, arguments.json, watchdog, reloader, console).run();
  if (exit_code != 0) return exit_code;
  for (const auto& sql : arguments.sandbox_queries) console.print("\n" + query_text(*sandbox, sql));
  return 0;
}

}  // namespace

int run_command(const RunArguments& arguments, Console& console) {
  Signals::hold_hangups();
  const config::LoadOptions options = formats::with_encoding_check({.skip_connection = arguments.sandbox});
  config::Settings settings = config::load_settings(arguments.pipeline, options);
  Reloader reloader(settings, options, console);
  if (!arguments.inputs.empty())
    settings.source.replaced_paths = std::exchange(settings.source.paths, arguments.inputs);
  // The job whose dead letters are being fed back may be running, and serving its own metrics.
  settings.pipeline.metrics_optional = !arguments.inputs.empty();
  settings.sink.dry_run = arguments.dry_run;
  if (arguments.dry_run) settings.source.follow = false;
  console.configure(settings);
  fit_to_descriptor_limit(settings.sink, console);
  reloader.connect(settings.sink);

  console.never_give_up();
  Watchdog watchdog(console, settings.pipeline.shutdown_timeout + kCancelGrace + kReportGrace,
                    shutdown_timed_out(settings));
  try {
    return run_watched(arguments, settings, watchdog, reloader, console);
  } catch (...) {
    // This is logged while the watchdog can still end the process.
    const Error error = current_error();
    watchdog.set_overdue_error(error);
    console.log(LogLevel::kError, error.what());
    return error.exit_code();
  }
}

}  // namespace starsink::cli
