#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <future>
#include <random>
#include <utility>

#include "base/text.h"
#include "cli/bench/driver.h"
#include "cli/bench/report.h"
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

/// One label per table, then one shared label, each into new tables.
class Benchmark {
 public:
  Benchmark(const BenchArguments& arguments, Config config, Console& console, Signals& signals)
      : arguments_(arguments), config_(std::move(config)), console_(console), signals_(signals) {}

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
      // The same settings have just served a label per table, so it is multi-table mode that is refused.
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

 private:
  void throw_if_signalled(std::chrono::milliseconds wait) {
    if (const auto signal = signals_.wait(wait)) throw BenchInterrupted{*signal};
  }

  bench::Workload create_tables(Sink& sink) {
    std::random_device random;
    prefix_ = fmt::format("starsink_bench_{:08x}{:08x}_", random(), random());
    console_.log(LogLevel::kInfo, fmt::format("loading {}, {}.{}*, for {} s", counted(arguments_.tables, "table"),
                                              printable(config_.database), prefix_, arguments_.duration));
    for (size_t number = 0; number < arguments_.tables; ++number) {
      throw_if_signalled({});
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
          throw_if_signalled({});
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

BenchResult measure_and_remove(Benchmark& benchmark, bool shared_label, Console& console) {
  BenchResult result;
  try {
    result = benchmark.measure(shared_label);
  } catch (...) {
    try {
      benchmark.remove_tables();
    } catch (const Error& error) {
      console.log(LogLevel::kError, error.what());
    }
    throw;
  }
  benchmark.remove_tables();
  return result;
}

}  // namespace

int bench_command(const BenchArguments& arguments, Console& console) {
  if (arguments.row_size < bench::kMinRowSize || arguments.row_size > bench::kMaxRowSize) {
    throw Error(ErrorKind::kUsage,
                fmt::format("--row-size must be from {} to {} bytes", bench::kMinRowSize, bench::kMaxRowSize));
  }
  Signals signals;
  const config::Settings settings =
      config::load_settings(arguments.pipeline, {.for_library = true, .skip_connection = arguments.sandbox});
  console.configure(settings);
  Config config = bench_config(settings.sink, bench_database(arguments, settings));
  const auto sandbox = arguments.sandbox ? start_sandbox({.discard_rows = true}, "") : nullptr;
  if (sandbox) point_at(*sandbox, config);

  Benchmark benchmark(arguments, std::move(config), console, signals);
  std::vector<BenchResult> results;
  try {
    for (const bool shared_label : {false, true})
      results.push_back(measure_and_remove(benchmark, shared_label, console));
  } catch (const BenchInterrupted& interrupted) {
    console.log(LogLevel::kWarning, "interrupted, so there are no results");
    return 128 + interrupted.signal;
  }
  console.print((arguments.json ? bench_json : bench_text)(results, arguments.sandbox));
  return 0;
}

}  // namespace starsink::cli
