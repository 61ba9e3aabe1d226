#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "cli/selftest/check.h"
#include "cli/selftest/report.h"
#include "cli/selftest/workspace.h"
#include "starsink/hooks.h"

namespace starsink::cli::selftest {

/// Runs every check that the server's version allows, a few at a time, each in tables of its own.
class CheckRunner {
 public:
  /// `on_result` gets the results in the order of the checks, one call at a time. A check that `Workspace::stop` has
  /// kept from ending is skipped.
  CheckRunner(Workspace& workspace, Hooks hooks, std::function<void(const CheckResult&)> on_result);

  /// Returns when all have ended. Throws kUnavailable if the server went away meanwhile.
  void run();
  /// Interrupts the running calls, if `Workspace::stop` asks for that. It is thread-safe.
  void interrupt();

 private:
  /// Each queue has its own threads.
  enum class Queue { kPerTable, kMultiTable, kSlow };
  struct QueuedCheck {
    Check check;
    bool multi_table = false;
    Queue queue = Queue::kPerTable;
    bool taken = false;
    std::optional<CheckResult> result;
  };

  void work(Queue queue);
  QueuedCheck* take(Queue queue);
  /// Runs a check, and repeats it after transient failures. `gave_up` says whether the thread's previous check ran out
  /// of retries, and is updated for this one.
  CheckResult attempt(const QueuedCheck& entry, bool& gave_up);
  /// Runs the check once, in tables of its own. Returns true if a transient failure ended it.
  bool run_once(const QueuedCheck& entry, bool impatient, CheckResult& result);
  /// Runs the check and fills in `result`. Returns true if a transient failure ended it.
  bool run_check(const Check& check, Trial& trial, CheckResult& result);
  void stop_if_unreachable(Trial& trial);
  void finish(QueuedCheck& entry, CheckResult result);

  Workspace& workspace_;
  const Hooks hooks_;
  const std::function<void(const CheckResult&)> on_result_;
  std::mutex mutex_;
  std::vector<QueuedCheck> entries_;
  size_t reported_ = 0;
  std::set<Trial*> running_;
  std::optional<Error> outage_;
};

}  // namespace starsink::cli::selftest
