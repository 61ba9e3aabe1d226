#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>

#include "growth/cases.h"

namespace starsink::bench {
namespace {

constexpr double kMostRatio = 15;
constexpr const char* kRowFormat = "| {:<17} | {:>9} | {:>6} | {:>14} | {:>5} | {:>15} | {:>8} | {:<6} |\n";

struct GrowthOptions {
  std::vector<std::string> cases;
  double scale = 1;
  int repetitions = 1;
  bool counts_only = false;
};

/// The median CPU time, and the highest peak.
Usage usage_at(const GrowthCase& measured, uint64_t size, int repetitions) {
  std::vector<Usage> runs;
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    Trial trial;
    measured.run(trial, size);
    runs.push_back(trial.usage());
  }
  std::ranges::sort(runs, {}, &Usage::cpu_seconds);
  Usage usage = runs[runs.size() / 2];
  usage.peak_bytes = std::ranges::max(runs, {}, &Usage::peak_bytes).peak_bytes;
  return usage;
}

/// Prints the case's row, and returns whether it has met both limits.
bool measure_growth(const GrowthCase& measured, const GrowthOptions& options) {
  const auto size = static_cast<uint64_t>(std::ceil(static_cast<double>(measured.size) * options.scale));
  const Usage small = usage_at(measured, size, options.repetitions);
  if (options.counts_only) {
    fmt::print(kRowFormat, measured.name, size, fmt::format("{:.2f}", small.cpu_seconds), "", "", "", "", "loaded");
    return true;
  }
  const Usage large = usage_at(measured, 10 * size, options.repetitions);
  const double ratio = large.cpu_seconds / small.cpu_seconds;
  const bool met =
      ratio <= kMostRatio && small.peak_bytes <= small.bound_bytes && large.peak_bytes <= large.bound_bytes;
  fmt::print(kRowFormat, measured.name, size, fmt::format("{:.2f}", small.cpu_seconds),
             fmt::format("{:.2f}", large.cpu_seconds), fmt::format("{:.1f}", ratio),
             fmt::format("{}, {}", small.peak_bytes >> 20, large.peak_bytes >> 20),
             fmt::format("{}, {}", small.bound_bytes >> 20, large.bound_bytes >> 20), met ? "met" : "missed");
  return met;
}

int run_growth(int argc, char** argv) {
  GrowthOptions options;
  std::vector<std::string> names;
  for (const GrowthCase& each : growth_cases()) names.emplace_back(each.name);
  CLI::App app(
      "Runs the binary on inputs of two sizes, and checks how its CPU time and memory grow. See docs/performance.md.",
      "scripts/bench growth");
  app.option_defaults()->always_capture_default();
  app.add_option("--cases", options.cases, "Only these cases")->delimiter(',')->check(CLI::IsMember(names));
  app.add_option("--scale", options.scale, "Multiplies every size")->check(CLI::Range(0.0001, 10.0));
  app.add_option("--repetitions", options.repetitions, "Runs at each size")->check(CLI::Range(1, 100));
  app.add_flag("--count-rows", options.counts_only, "Runs only the smaller size, and checks only the rows loaded");
  CLI11_PARSE(app, argc, argv);

  fmt::print(kRowFormat, "Case", "Size", "CPU s", "Tenfold, CPU s", "Ratio", "Peak MB of both", "Bound MB", "Result");
  fmt::print(kRowFormat, "---", "---", "---", "---", "---", "---", "---", "---");
  bool all_met = true;
  for (const GrowthCase& each : growth_cases()) {
    if (!options.cases.empty() && std::ranges::find(options.cases, each.name) == options.cases.end()) continue;
    try {
      all_met = measure_growth(each, options) && all_met;
    } catch (const std::exception& error) {
      fmt::print(kRowFormat, each.name, "", "", "", "", "", "", "failed");
      fmt::print(stderr, "{}: {}\n", each.name, error.what());
      all_met = false;
    }
    std::fflush(stdout);
  }
  return all_met ? 0 : 1;
}

}  // namespace
}  // namespace starsink::bench

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  return starsink::bench::run_growth(argc, argv);
}
