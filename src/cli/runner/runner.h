#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>

#include "config/settings.h"
#include "pipeline/pipeline.h"
#include "sources/source.h"
#include "starsink/hooks.h"

namespace starsink::cli {

/// What a run has done so far.
struct Summary {
  Stats stats;
  pipeline::Counters counters;
  std::chrono::duration<double> elapsed{};

  [[nodiscard]] uint64_t rows() const;
  [[nodiscard]] double rows_per_second() const;
};

/// One run of a pipeline file: its source, read into its sink. `run` is called once; the rest is safe from any thread.
class Runner {
 public:
  /// Of the hooks, `log` and `on_ddl` are used. A file source stops after `max_records`.
  Runner(config::Settings settings, Hooks hooks, uint64_t max_records = std::numeric_limits<uint64_t>::max());

  /// Checks the source's settings and the server, then reads until the input ends or `stop` is called. Every source
  /// transaction that has ended is committed, also when the source fails.
  void run();
  /// Stops the reading. False if it has not begun, and then it never will.
  bool stop();
  /// Gives up on what is not committed yet, so that `run` throws.
  void cancel();

  [[nodiscard]] Summary summary() const;

 private:
  void read_and_commit();
  void log(LogLevel level, std::string_view message) const;

  const config::Settings settings_;
  const Hooks hooks_;
  const uint64_t max_records_;

  mutable std::mutex mutex_;
  bool stopped_ = false;
  sources::Source* source_ = nullptr;  ///< This and the next are set while `run` reads and commits.
  pipeline::Pipeline* pipeline_ = nullptr;
  std::chrono::steady_clock::time_point started_;
  Summary final_summary_;
};

}  // namespace starsink::cli
