#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <future>
#include <mutex>
#include <random>
#include <utility>

#include "base/text.h"
#include "cli/bench/driver.h"
#include "cli/commands/commands.h"
#include "cli/local_sandbox.h"
#include "cli/signals.h"
#include "config/loader.h"
#include "config/router.h"
#include "starsink/sink.h"

namespace starsink::cli {
namespace {

struct BenchInterrupted {
  int signal = 0;
};

/// The measurements of one mode.
struct BenchResult {
  bool shared_label = false;
  std::string left_out;  ///< Why the mode did not run; empty if it did.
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

size_t resident_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<size_t>(getpagesize());
}

std::string bench_database(const BenchArguments& arguments, const config::Settings& settings) {
  if (!arguments.database.empty()) return arguments.database;
  if (!settings.sink.database.empty()) return settings.sink.database;
  if (const auto shown = config::declared_targets(settings); !shown.empty()) return shown.front().name.database;
  if (arguments.sandbox) return "bench";
  throw Error(ErrorKind::kUsage, fmt::format("{} names no target database; give --database for the benchmark's tables",
                                             printable(arguments.pipeline)));
}

/// Keeps the connection and the tuning, and drops what belongs to the pipeline's own job, tables and columns.
Config bench_config(Config config, std::string database) {
  config.database = std::move(database);
  config.multi_table = false;
  config.semantic = Semantic::kAtLeastOnce;
  config.job_name.clear();
  config.tables.clear();
  config.retry_timeout = std::min<Config::Duration>(config.retry_timeout, std::chrono::seconds(30));
  for (const char* name :
       {"merge_condition", "partial_update", "partial_update_mode", "where", "partitions", "temporary_partitions"}) {
    config.load_properties.erase(name);
  }
  std::erase_if(config.create_properties, [](const auto& property) {
    return contains(property.first, "column") || contains(property.first, "partition") ||
           property.first == "colocate_with";
  });
  return config;
}

/// Loads generated rows into temporary tables, with a label per table or with one shared label.
class Benchmark {
 public:
  Benchmark(const BenchArguments& arguments, Config config, Console& console, Signals& signals)
      : arguments_(arguments), config_(std::move(config)), console_(console), signals_(signals) {}

  /// Measures one mode in new tables, and drops them afterwards, even if the load fails.
  BenchResult run(bool shared_label) {
    BenchResult result;
    try {
      result = measure(shared_label);
    } catch (...) {
      try {
        remove_tables();
      } catch (const Error& error) {
        console_.log(LogLevel::kError, error.what());
      }
      throw;
    }
    remove_tables();
    return result;
  }

 private:
  BenchResult measure(bool shared_label) {
    BenchResult result{.shared_label = shared_label};
    std::mutex mutex;
    Hooks hooks = console_.hooks();
    hooks.on_commit = [&](const CommitReport& report) {
      const std::scoped_lock lock(mutex);
      result.rows += report.rows;
      result.bytes += report.bytes;
      result.commit_ms.push_back(static_cast<double>(report.latency.count()) / 1e3);
    };
    Config config = config_;
    config.multi_table = shared_label;
    std::optional<Sink> sink;
    try {
      sink.emplace(Sink::open(config, hooks));
    } catch (const Error& error) {
      // The same settings have just worked in per-table mode, so the server is refusing multi-table mode.
      if (!shared_label || error.kind() != ErrorKind::kConfig) throw;
      result.left_out = error.what();
      return result;
    }
    drive(*sink, create_tables(*sink), result);
    sink->close();
    return result;
  }

  /// Drops the tables made so far, through a new sink, since the one that loaded them may have failed.
  void remove_tables() {
    if (created_.empty()) return;
    const auto names = std::exchange(created_, {});
    try {
      Sink sink = Sink::open(config_, console_.hooks());
      for (const auto& name : names) {
        if (const auto table = sink.writer(0).find_table(name)) sink.writer(0).alter(*table, DropTable{});
      }
      sink.close();
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("cannot remove the benchmark's tables; drop {}.{}* yourself. The cause: {}",
                                            printable(config_.database), prefix_, error.what()));
    }
  }

  void throw_if_signalled() {
    if (const auto signal = signals_.wait({})) throw BenchInterrupted{*signal};
  }

  bench::Workload create_tables(Sink& sink) {
    std::random_device random;
    prefix_ = fmt::format("starsink_bench_{:08x}{:08x}_", random(), random());
    console_.log(LogLevel::kInfo, fmt::format("loading {}, {}.{}*, for {} s", counted(arguments_.tables, "table"),
                                              printable(config_.database), prefix_, arguments_.duration));
    for (size_t number = 0; number < arguments_.tables; ++number) {
      throw_if_signalled();
      created_.push_back({config_.database, prefix_ + std::to_string(number)});
      sink.writer(0).create_table(bench::table_schema(created_.back(), true));
    }
    return {.tables = created_,
            .row_size = arguments_.row_size,
            .partitions = arguments_.partitions,
            .rate = arguments_.rate / static_cast<double>(sink.parallelism())};
  }

  void drive(Sink& sink, const bench::Workload& workload, BenchResult& result) {
    std::deque<bench::Driver> drivers;
    for (size_t index = 0; index < sink.parallelism(); ++index)
      drivers.emplace_back(sink.writer(index), workload, index);
    malloc_trim(0);
    const auto start = bench::Clock::now();
    const auto cpu_start = bench::cpu_time();
    std::vector<std::future<uint64_t>> runs;
    try {
      for (auto& driver : drivers) {
        runs.push_back(std::async(std::launch::async, [&] { return driver.run(bench::Seconds(arguments_.duration)); }));
      }
      for (auto& run : runs) {
        do {
          throw_if_signalled();
          result.peak_bytes = std::max(result.peak_bytes, resident_bytes());
        } while (run.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready);
        run.get();
      }
    } catch (...) {
      for (auto& driver : drivers) driver.stop();
      sink.cancel();
      throw;
    }
    result.seconds = bench::Seconds(bench::Clock::now() - start).count();
    result.cpu_seconds = (bench::cpu_time() - cpu_start).count();
  }

  const BenchArguments& arguments_;
  Config config_;
  Console& console_;
  Signals& signals_;
  std::string prefix_;
  std::vector<TableName> created_;
};

std::string mode_json(const BenchResult& result) {
  if (!result.left_out.empty()) return fmt::format(R"({{"left_out":{}}})", json_string(result.left_out));
  return fmt::format(R"({{"rows":{},"bytes":{},"seconds":{:.3f},"rows_per_second":{:.0f},"mb_per_second":{:.3f},)"
                     R"("labels":{},"commit_ms":{{"p50":{:.3f},"p95":{:.3f},"p99":{:.3f}}},"cpu_seconds":{:.3f},)"
                     R"("peak_mb":{:.1f}}})",
                     result.rows, result.bytes, result.seconds, result.rows_per_second(), result.mb_per_second(),
                     result.commit_ms.size(), result.commit(0.5), result.commit(0.95), result.commit(0.99),
                     result.cpu_seconds, result.peak_mb());
}

std::string bench_text(const std::vector<BenchResult>& results, bool sandbox) {
  TextRows rows{{"MODE", "ROWS", "ROWS/S", "MB/S", "LABELS", "P50 MS", "P95 MS", "P99 MS", "CPU S", "PEAK MB"}};
  std::string notes = "The percentiles are of commit latency: from a label's first request until it is visible.\n";
  const auto fixed = [](double value, int digits) { return fmt::format("{:.{}f}", value, digits); };
  for (const auto& result : results) {
    if (!result.left_out.empty()) {
      notes += fmt::format("The shared label is left out: {}\n", result.left_out);
      continue;
    }
    rows.push_back({result.shared_label ? "shared label" : "label per table", std::to_string(result.rows),
                    fixed(result.rows_per_second(), 0), fixed(result.mb_per_second(), 1),
                    std::to_string(result.commit_ms.size()), fixed(result.commit(0.5), 1),
                    fixed(result.commit(0.95), 1), fixed(result.commit(0.99), 1), fixed(result.cpu_seconds, 2),
                    fixed(result.peak_mb(), 0)});
  }
  if (sandbox)
    notes += "The sandbox is not StarRocks. It discards the rows, and its CPU and memory are counted here.\n";
  return aligned(rows) + notes;
}

}  // namespace

int bench_command(const BenchArguments& arguments, Console& console) {
  Signals signals;
  const config::Settings settings =
      config::load_settings(arguments.pipeline, {.for_library = true, .skip_connection = arguments.sandbox});
  console.configure(settings);
  Config config = bench_config(settings.sink, bench_database(arguments, settings));
  const auto sandbox = arguments.sandbox ? start_sandbox({.discard_rows = true}, "") : nullptr;
  if (sandbox) point_at(*sandbox, config);

  Benchmark benchmark(arguments, std::move(config), console, signals);
  try {
    const BenchResult per_table = benchmark.run(/*shared_label=*/false);
    const BenchResult shared = benchmark.run(/*shared_label=*/true);
    console.print(arguments.json ? fmt::format("{{\"sandbox\":{},\"label_per_table\":{},\"shared_label\":{}}}\n",
                                               arguments.sandbox, mode_json(per_table), mode_json(shared))
                                 : bench_text({per_table, shared}, arguments.sandbox));
    return 0;
  } catch (const BenchInterrupted& interrupted) {
    console.log(LogLevel::kWarning, "interrupted, so there are no results");
    return 128 + interrupted.signal;
  }
}

}  // namespace starsink::cli
