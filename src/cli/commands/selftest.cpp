#include <fmt/format.h>

#include <future>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/selftest/check.h"
#include "cli/selftest/masker.h"
#include "cli/selftest/preparation.h"
#include "cli/selftest/report.h"
#include "cli/signals.h"
#include "config/loader.h"
#include "config/router.h"

namespace starsink::cli {
namespace {

using selftest::Status;
using selftest::Stop;

constexpr std::chrono::minutes kSelftestLimit{10};
/// How long the checks get to reach their next step before their calls are interrupted.
constexpr std::chrono::seconds kSelftestGrace{2};

/// Reads the source block only because it may name the target database. A missing or wrong one is not an error.
config::Settings selftest_settings(const std::string& path) {
  config::Settings for_library = config::load_settings(path, {.for_library = true});
  config::Loaded whole = config::read_settings(path);
  return whole.problems.empty() ? std::move(whole.settings) : std::move(for_library);
}

selftest::DatabaseChoice selftest_database(const SelftestArguments& arguments, const config::Settings& settings) {
  if (!arguments.database.empty()) return {arguments.database, true};
  const auto shown = config::declared_targets(settings);
  return {shown.empty() ? "" : shown.front().name.database};
}

/// Checks provoke errors on purpose, so the library's log is demoted to the debug level.
Hooks debug_hooks(Console& console) {
  return {.log = [&console](LogLevel, std::string_view message) { console.log(LogLevel::kDebug, message); }};
}

/// Runs the self-test on another thread, while the calling thread handles signals and the time limit.
class Selftest {
 public:
  Selftest(const SelftestArguments& arguments, const config::Settings& settings, Console& console)
      : json_(arguments.json),
        pipeline_(settings.sink),
        database_(selftest_database(arguments, settings)),
        console_(console),
        masker_(settings, database_.name),
        workspace_(settings.sink, debug_hooks(console)) {}

  int run(Signals& signals) {
    const auto start = std::chrono::steady_clock::now();
    auto work = std::async(std::launch::async, [&] {
      test();
      remove();
    });
    const std::optional<int> signal = supervise(work, signals, start + kSelftestLimit);
    work.get();

    if (prepared_) {
      report_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      console_.print((json_ ? selftest::report_json : selftest::report_text)(report_));
    }
    if (signal) return 128 + *signal;
    if (failure_) std::rethrow_exception(failure_);
    if (!report_.complete) {
      throw Error(ErrorKind::kUnavailable,
                  fmt::format("the self-test did not end within {} minutes; try again when the server is less busy",
                              kSelftestLimit.count()));
    }
    return report_.passed() ? 0 : static_cast<int>(ErrorKind::kConfig);
  }

 private:
  /// Waits for the work, and tells it to stop after a signal or at the deadline. Returns the first signal.
  std::optional<int> supervise(const std::future<void>& work, Signals& signals, transport::Instant deadline) {
    std::optional<int> first;
    while (work.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      const auto now = std::chrono::steady_clock::now();
      if (const auto signal = signals.wait({}); signal && first) {
        workspace_.raise(Stop::kAtOnce);
      } else if (signal) {
        first = signal;
        deadline = std::min(deadline, now);
        console_.log(LogLevel::kWarning, "interrupted; removing the self-test's tables. A second signal leaves them");
      }
      if (now >= deadline) workspace_.raise(now >= deadline + kSelftestGrace ? Stop::kNow : Stop::kSoon);
    }
    return first;
  }

  void test() {
    try {
      selftest::prepare(workspace_, database_);
      prepared_ = true;
      report_versions_and_mode();
      selftest::run_checks(workspace_, [this](selftest::CheckResult result) { add(std::move(result)); });
    } catch (const selftest::Interrupted&) {
    } catch (...) {
      failure_ = std::current_exception();
    }
    report_.complete = !failure_ && workspace_.stop() == Stop::kNo;
  }

  void report_versions_and_mode() {
    const bool exactly_once = pipeline_.semantic == Semantic::kExactlyOnce;
    report_.server_version = masker_.masked(printable(workspace_.reported_version));
    report_.assumed_version = printable(pipeline_.assume_server_version);
    report_.pipeline_mode =
        fmt::format("{}, {}", pipeline_.multi_table ? selftest::kMultiTableMode : selftest::kPerTableMode,
                    exactly_once ? "exactly-once" : "at-least-once");
    const auto needed = exactly_once ? starrocks::kRollbackWorksSince : starrocks::kMultiTableSince;
    if (pipeline_.multi_table && workspace_.version < needed) {
      report_.warning =
          "this server cannot run the pipeline's mode, so its checks are skipped; 'starsink check' says why";
      console_.log(LogLevel::kWarning, report_.warning);
    }
  }

  void remove() {
    const std::string cause = workspace_.remove_all();
    if (!cause.empty()) {
      console_.log(LogLevel::kError,
                   fmt::format("cannot remove all that the self-test made: {}. Run this yourself: {};", cause,
                               join(workspace_.leftovers(), "; ")));
    }
    if (prepared_) add({.name = "cleanup", .status = cause.empty() ? Status::kOk : Status::kFailed, .detail = cause});
  }

  void add(selftest::CheckResult result) {
    // Only a failure can quote the server or the pipeline file, so the reasons for skipping need no masking.
    if (result.status == Status::kFailed) result.detail = masker_.masked(printable(result.detail, 10'000));
    if (!json_) console_.print(selftest::result_line(result));
    report_.results.push_back(std::move(result));
  }

  const bool json_;
  const Config& pipeline_;
  const selftest::DatabaseChoice database_;
  Console& console_;
  selftest::Masker masker_;
  selftest::Workspace workspace_;
  selftest::Report report_;
  bool prepared_ = false;
  std::exception_ptr failure_;
};

}  // namespace

int selftest_command(const SelftestArguments& arguments, Console& console) {
  Signals signals;
  const config::Settings settings = selftest_settings(arguments.pipeline);
  console.configure(settings);
  if (!settings.sink.send_ddl) {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("sink.ddl.enabled is off, and the self-test creates, alters and drops tables of its own; "
                    "turn it on in a copy of the file, for an account with these grants: {}",
                    selftest::grants_needed(selftest_database(arguments, settings).name, settings.sink.username)));
  }
  return Selftest(arguments, settings, console).run(signals);
}

}  // namespace starsink::cli
