#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/bench/driver.h"

namespace starsink::cli {

/// What `starsink bench` measured in one mode.
struct BenchResult {
  bool shared_label = false;
  std::string left_out;  ///< Why it did not run.
  uint64_t rows = 0;
  uint64_t bytes = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  size_t peak_bytes = 0;
  std::vector<double> commit_ms;  ///< One for each label.

  [[nodiscard]] double rows_per_second() const { return static_cast<double>(rows) / seconds; }
  [[nodiscard]] double mb_per_second() const { return static_cast<double>(bytes) / 1e6 / seconds; }
  [[nodiscard]] double peak_mb() const { return static_cast<double>(peak_bytes) / 1e6; }
  [[nodiscard]] double commit(double share) const { return bench::percentile(commit_ms, share); }
};

/// `results` has the label per table, then the shared label.
std::string bench_text(const std::vector<BenchResult>& results, bool sandbox);
std::string bench_json(const std::vector<BenchResult>& results, bool sandbox);

}  // namespace starsink::cli
