#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "cli/console.h"
#include "cli/runner/summary.h"
#include "config/settings.h"
#include "pipeline/pipeline.h"
#include "sources/source.h"

namespace starsink::cli {

/// Reads a pipeline's source into its sink. Call `run` once; the other methods are thread-safe.
class Runner {
 public:
  /// What the dry run of `check` has in addition.
  struct Checking {
    sources::Inspection* inspection;
    Hooks hooks;  ///< In place of the console's.
  };

  /// `settings` must outlive the runner.
  Runner(const config::Settings& settings, Console& console, std::optional<Checking> checking = {})
      : settings_(settings),
        console_(console),
        checking_(std::move(checking)),
        summary_{.dry_run = settings.sink.dry_run} {}

  /// Checks the source's settings and the server, then reads until the input ends or `stop` is called. It commits every
  /// complete source transaction, even if the source fails.
  void run();
  /// Tells the source to stop reading. Returns false if reading has not begun, in which case it never will.
  bool stop();
  /// Abandons whatever is not committed yet, so that `run` throws.
  void cancel();

  Summary summary();
  /// The source, for reloading. It is null until `run` has made it.
  std::shared_ptr<sources::Source> source();

 private:
  void read_and_commit();
  void update_summary();

  const config::Settings& settings_;
  Console& console_;
  const std::optional<Checking> checking_;

  std::mutex mutex_;
  std::shared_ptr<sources::Source> source_;
  pipeline::Pipeline* pipeline_ = nullptr;  ///< Set while `run` reads and commits.
  std::chrono::steady_clock::time_point started_;
  Summary summary_;
};

}  // namespace starsink::cli
