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
  /// Multi-table mode, and the arguments that are options of the sink.
  [[nodiscard]] Config config() const;
  /// Calls `write`, which returns its rows once they are visible, for the warm-up and then for the measured time.
  [[nodiscard]] Figures measure(const std::function<uint64_t(Seconds)>& write) const;

 private:
  std::map<std::string, std::string> values_;
};

/// Creates the job's tables, unless they exist.
void create_tables(const Job& job);

// Each of these has a process to itself.

/// Appends rows to per-table buffers and sends them with libcurl, and does nothing else.
Figures run_floor(const Job& job);
Figures run_library(const Job& job);
/// The time from writing a row until it is visible, under light load.
Figures run_latency(const Job& job);
/// The time of a flush that has one row for each table, on warm connections.
Figures run_flush(const Job& job);
/// Reads a file of changes with simdjson, and finds each one's table, operation, column names and values.
Figures run_simdjson(const Job& job);

}  // namespace starsink::bench
