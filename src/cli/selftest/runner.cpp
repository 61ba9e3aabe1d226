#include "cli/selftest/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/text.h"
#include "cli/selftest/trial.h"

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

}  // namespace

CheckRunner::CheckRunner(Workspace& workspace, Hooks hooks, std::function<void(const CheckResult&)> on_result)
    : workspace_(workspace), hooks_(std::move(hooks)), on_result_(std::move(on_result)) {
  for (const auto group : {type_checks, row_checks, transaction_checks, exactly_once_checks, schema_checks}) {
    for (const Check& check : group()) {
      const auto queue = [&](Queue usual) { return check.slow ? Queue::kSlow : usual; };
      if (check.modes != Modes::kMultiTable) entries_.push_back({check, false, queue(Queue::kPerTable)});
      if (check.modes != Modes::kNeither) entries_.push_back({check, true, queue(Queue::kMultiTable)});
    }
  }
}

void CheckRunner::run() {
  // A table that is open in a multi-table transaction holds a thread of a BE, so those checks go one at a time.
  std::vector<Queue> queues{Queue::kMultiTable, Queue::kPerTable, Queue::kPerTable};
  queues.insert(queues.end(), std::ranges::count(entries_, Queue::kSlow, &QueuedCheck::queue), Queue::kSlow);
  std::vector<std::future<void>> workers;
  for (const Queue queue : queues) workers.push_back(std::async(std::launch::async, [this, queue] { work(queue); }));
  for (auto& worker : workers) worker.get();
  if (outage_) throw Error(*outage_);
}

void CheckRunner::interrupt() {
  const std::scoped_lock lock(mutex_);
  for (Trial* trial : running_) trial->interrupt();
}

void CheckRunner::work(Queue queue) {
  bool gave_up = false;
  while (QueuedCheck* entry = take(queue)) finish(*entry, attempt(*entry, gave_up));
}

CheckRunner::QueuedCheck* CheckRunner::take(Queue queue) {
  const std::scoped_lock lock(mutex_);
  for (QueuedCheck& entry : entries_) {
    if (entry.queue == queue && !std::exchange(entry.taken, true)) return &entry;
  }
  return nullptr;
}

CheckResult CheckRunner::attempt(const QueuedCheck& entry, bool& gave_up) {
  CheckResult result{.name = entry.check.name, .status = Status::kSkipped};
  if (entry.check.modes != Modes::kNeither) result.mode = entry.multi_table ? kMultiTableMode : kPerTableMode;
  result.detail = reason_to_skip(entry.check, entry.multi_table, workspace_.version);
  if (result.detail.empty() && workspace_.stop() != Stop::kNo) result.detail = kStoppedEarly;
  if (!result.detail.empty()) return result;

  // If commits never succeed, fewer and shorter runs keep every check from waiting for the full retry timeout.
  const int runs = gave_up ? kRunsAfterGivingUp : kRunsOfACheck;
  bool failed_transiently = run_once(entry, gave_up, result);
  for (int done = 1; failed_transiently && done < runs && workspace_.stop() == Stop::kNo; ++done) {
    std::this_thread::sleep_for(kPauseBetweenRuns * done * done);
    failed_transiently = run_once(entry, true, result);
  }
  if (failed_transiently && workspace_.stop() != Stop::kNo) {
    result.status = Status::kSkipped;
    result.detail = kStoppedEarly;
  } else if (failed_transiently) {
    result.detail += fmt::format("; the check was run {} times", runs);
  }
  gave_up = failed_transiently || (gave_up && result.status != Status::kOk);
  return result;
}

bool CheckRunner::run_once(const QueuedCheck& entry, bool impatient, CheckResult& result) {
  Trial trial(workspace_, entry.multi_table, hooks_);
  if (impatient)
    trial.config.retry_timeout = std::min<Config::Duration>(trial.config.retry_timeout, std::chrono::seconds(1));
  std::unique_lock lock(mutex_);
  running_.insert(&trial);
  lock.unlock();
  const bool failed_transiently = run_check(entry.check, trial, result);
  try {
    if (workspace_.stop() == Stop::kNo) trial.remove();
  } catch (...) {
    // What is left stays listed in the workspace, which tries again at the end and reports it.
  }
  lock.lock();
  running_.erase(&trial);
  return failed_transiently;
}

bool CheckRunner::run_check(const Check& check, Trial& trial, CheckResult& result) {
  const auto conclude = [&](Status status, std::string detail) {
    result.status = status;
    result.detail = std::move(detail);
  };
  try {
    check.run(trial);
    conclude(Status::kOk, "");
  } catch (const Interrupted&) {
    conclude(Status::kSkipped, kStoppedEarly);
  } catch (const Error& error) {
    conclude(Status::kFailed, error.what());
    if (error.kind() == ErrorKind::kDenied)
      result.detail += "; the self-test needs CREATE TABLE, and SELECT, INSERT, DELETE, ALTER and DROP on all tables";
    if (error.kind() != ErrorKind::kUnavailable) return false;
    stop_if_unreachable(trial);
    return true;
  } catch (const std::exception& failure) {
    conclude(Status::kFailed, failure.what());
  }
  return false;
}

/// Stops the self-test if the server is unreachable. An outage says nothing about its rules, and every later check
/// would wait for it too.
void CheckRunner::stop_if_unreachable(Trial& trial) {
  try {
    trial.connection.execute("SYNC");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable) return;
    const std::scoped_lock lock(mutex_);
    outage_.emplace(error.kind(), fmt::format("lost the server during the self-test: {}", error.what()));
    workspace_.raise(Stop::kNow);
  } catch (const Interrupted&) {
  }
}

void CheckRunner::finish(QueuedCheck& entry, CheckResult result) {
  const std::scoped_lock lock(mutex_);
  entry.result = std::move(result);
  while (reported_ < entries_.size() && entries_[reported_].result) on_result_(*entries_[reported_++].result);
}

}  // namespace starsink::cli::selftest
