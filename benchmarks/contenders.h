#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/bench/driver.h"
#include "starsink/config.h"

namespace starsink::bench {

inline constexpr const char* kDatabase = "bench";
inline constexpr size_t kRowSize = 200;

/// What one run measured, by name.
using Figures = std::map<std::string, double>;

/// A contender's NAME=VALUE arguments, which docs/performance.md lists.
class Job {
 public:
  explicit Job(const std::vector<std::string>& words);

  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] double number(const std::string& name, double fallback = 0) const;
  [[nodiscard]] std::vector<TableName> tables() const;
  /// Returns the settings for multi-table mode, with those arguments applied that are options of the sink.
  [[nodiscard]] Config config() const;
  /// Calls `write` once to warm up and once to measure. `write` loads for the given time, waits until the rows are
  /// visible, and returns their number.
  [[nodiscard]] Figures measure(const std::function<uint64_t(Seconds)>& write) const;

 private:
  std::map<std::string, std::string> values_;
};

/// Creates the job's tables, unless they exist.
void create_tables(const Job& job);

// Each of these contenders runs in a process of its own.

/// The baseline client. It only appends rows to per-table buffers, and sends them with libcurl.
Figures run_floor(const Job& job);
Figures run_library(const Job& job);
/// Measures the time from writing a row until it is visible, under light load.
Figures run_latency(const Job& job);
/// Measures the time of a flush that has one row for each table, on warm connections.
Figures run_flush(const Job& job);
/// Reads a file of changes with simdjson, and finds each one's table, operation, column names and values.
Figures run_simdjson(const Job& job);

}  // namespace starsink::bench
