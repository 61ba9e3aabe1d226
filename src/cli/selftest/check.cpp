#include "cli/selftest/check.h"

#include <fmt/format.h>
#include <algorithm>
#include <deque>
#include <future>
#include <optional>
#include <thread>

#include "base/resources.h"

namespace starsink::cli::selftest {
namespace {

constexpr const char* kStoppedEarly = "the self-test stopped early";
constexpr int kRunsOfACheck = 4;
constexpr int kRunsAfterGivingUp = 2;
constexpr std::chrono::milliseconds kPauseBetweenRuns{100};

/// Why the check does not apply to this server; empty if it does.
std::string reason_to_skip(const Check& check, bool multi_table, const std::optional<starrocks::Version>& version) {
  if (!version) {
    // A build without a release number is most likely a recent one, but the library opens no multi-table sink on it.
    return multi_table ? "the server's version does not parse; state it in sink.assume-server-version" : "";
  }
  const starrocks::Version since = multi_table ? std::max(check.since, check.multi_table_since) : check.since;
  if (*version >= since) return "";
  return fmt::format("needs StarRocks {}.{}.{} or later", since.major, since.minor, since.patch);
}

/// Runs the check on another thread, so that this one can cancel its sinks when the self-test must stop.
void run_interruptibly(const Check& check, Fixture& fixture) {
  auto running = std::async(std::launch::async, check.run, std::ref(fixture));
  while (running.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) fixture.interrupt();
  running.get();
}

/// Checks that run one after another.
class CheckQueue {
 public:
  explicit CheckQueue(Workspace& workspace) : workspace_(workspace) {}

  std::future<CheckResult> add(const Check& check, bool multi_table) {
    return tasks_.emplace_back([=, this] { return run_with_retries(check, multi_table); }).get_future();
  }

  /// Runs all the checks, and then throws if one of them found the server gone, or the process short of a resource.
  void run() {
    for (auto& task : tasks_) task();
    if (outage_) throw Error(*outage_);
  }

 private:
  CheckResult run_with_retries(const Check& check, bool multi_table) {
    CheckResult result{.name = check.name, .status = Status::kSkipped};
    if (check.modes != Modes::kNeither) result.mode = multi_table ? kMultiTableMode : kPerTableMode;
    result.detail = reason_to_skip(check, multi_table, workspace_.version);
    if (result.detail.empty() && workspace_.stop() != Stop::kNo) result.detail = kStoppedEarly;
    if (!result.detail.empty()) return result;

    // If commits never succeed, fewer and shorter runs keep every check from waiting for the full retry timeout.
    const int runs = gave_up_ ? kRunsAfterGivingUp : kRunsOfACheck;
    bool failed_transiently = run_once(check, multi_table, gave_up_, result);
    for (int done = 1; failed_transiently && done < runs && workspace_.stop() == Stop::kNo; ++done) {
      std::this_thread::sleep_for(kPauseBetweenRuns * done * done);
      failed_transiently = run_once(check, multi_table, /*impatient=*/true, result);
    }
    if (failed_transiently && workspace_.stop() != Stop::kNo) {
      result.status = Status::kSkipped;
      result.detail = kStoppedEarly;
    } else if (failed_transiently) {
      result.detail += fmt::format("; the check was run {} times", runs);
    }
    gave_up_ = failed_transiently || (gave_up_ && result.status != Status::kOk);
    return result;
  }

  /// Runs the check in tables of its own, and fills in `result`. Returns true if a transient failure ended it.
  bool run_once(const Check& check, bool multi_table, bool impatient, CheckResult& result) {
    Fixture fixture(workspace_, multi_table);
    if (impatient)
      fixture.config.retry_timeout = std::min<Config::Duration>(fixture.config.retry_timeout, std::chrono::seconds(1));
    bool failed_transiently = false;
    result.status = Status::kFailed;
    try {
      run_interruptibly(check, fixture);
      result.status = Status::kOk;
      result.detail.clear();
    } catch (const Interrupted&) {
      result.status = Status::kSkipped;
      result.detail = kStoppedEarly;
    } catch (const Error& error) {
      result.detail = error.what();
      if (error.kind() == ErrorKind::kDenied)
        result.detail += "; the self-test needs CREATE TABLE, and SELECT, INSERT, DELETE, ALTER and DROP on all tables";
      failed_transiently = error.kind() == ErrorKind::kUnavailable;
      if (error.kind() == ErrorKind::kExhausted) stop_with(error);
    } catch (const std::exception& failure) {
      result.detail = failure.what();
      if (const auto resource = lacking_resource(failure)) stop_with(exhausted(*resource));
    }
    if (failed_transiently) stop_if_unreachable(fixture);
    try {
      if (workspace_.stop() == Stop::kNo) fixture.remove();
    } catch (...) {
      // What is left stays listed in the workspace, which tries again at the end and reports it.
    }
    return failed_transiently;
  }

  /// Stops the self-test if the server is unreachable. An outage says nothing about its rules, and every later check
  /// would wait for it too.
  void stop_if_unreachable(Fixture& fixture) {
    try {
      fixture.connection.execute({"SYNC"});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) return;
      stop_with({error.kind(), fmt::format("lost the server during the self-test: {}", error.what())});
    } catch (const Interrupted&) {
    }
  }

  /// Ends the self-test for a cause that says nothing about the server's rules.
  void stop_with(const Error& cause) {
    outage_ = cause;
    workspace_.raise(Stop::kNow);
  }

  Workspace& workspace_;
  std::vector<std::packaged_task<CheckResult()>> tasks_;
  bool gave_up_ = false;  ///< A check has run out of retries, and none has passed since.
  std::optional<Error> outage_;
};

}  // namespace

void run_checks(Workspace& workspace, const std::function<void(CheckResult)>& on_result) {
  // A table that is open in a multi-table transaction holds a thread of a BE, so those checks share one queue.
  std::deque<CheckQueue> queues;
  CheckQueue& multi_table = queues.emplace_back(workspace);
  CheckQueue* per_table = &queues.emplace_back(workspace);
  CheckQueue* other_per_table = &queues.emplace_back(workspace);
  std::vector<std::future<CheckResult>> results;
  for (const auto group : {type_checks, row_checks, transaction_checks, schema_checks, catalog_checks}) {
    for (const Check& check : group()) {
      const auto queue = [&](CheckQueue& usual) -> CheckQueue& {
        return check.slow ? queues.emplace_back(workspace) : usual;
      };
      if (check.modes != Modes::kMultiTable) results.push_back(queue(*per_table).add(check, false));
      if (check.modes != Modes::kNeither) results.push_back(queue(multi_table).add(check, true));
      std::swap(per_table, other_per_table);
    }
  }
  std::vector<std::future<void>> threads;
  for (CheckQueue& queue : queues) threads.push_back(std::async(std::launch::async, &CheckQueue::run, &queue));
  for (auto& result : results) on_result(result.get());
  for (auto& thread : threads) thread.get();
}

}  // namespace starsink::cli::selftest
