#include "contenders.h"

#include <random>
#include <thread>

#include "starsink/sink.h"

namespace starsink::bench {
namespace {

double milliseconds_since(Clock::time_point start) { return Seconds(Clock::now() - start).count() * 1e3; }

std::vector<Table> open_tables(Writer& writer, const Job& job) {
  std::vector<Table> tables;
  for (const auto& name : job.tables()) tables.push_back(writer.table(name.database, name.table));
  return tables;
}

}  // namespace

Job::Job(const std::vector<std::string>& words) {
  for (const auto& word : words) values_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
}

std::string Job::text(const std::string& name) const { return values_.contains(name) ? values_.at(name) : ""; }

double Job::number(const std::string& name, double fallback) const {
  return values_.contains(name) ? std::stod(values_.at(name)) : fallback;
}

std::vector<TableName> Job::tables() const {
  std::vector<TableName> names(static_cast<size_t>(number("tables")));
  for (size_t index = 0; index < names.size(); ++index) {
    names[index] = {kDatabase, text("table-prefix") + std::to_string(index)};
  }
  return names;
}

Config Job::config() const {
  Config config{.username = "root", .multi_table = true, .database = kDatabase};
  config.job_name = "bench-" + std::to_string(std::random_device()());
  for (const auto& [name, value] : values_) {
    if (name.starts_with("sink.") || name.ends_with("-url")) config.set(name, value);
  }
  return config;
}

Figures Job::measure(const std::function<uint64_t(Seconds)>& write) const {
  const uint64_t warm_up_rows = number("warm-up") > 0 ? write(Seconds(number("warm-up"))) : 0;
  const auto start = Clock::now();
  const auto cpu_start = cpu_time();
  const uint64_t rows = write(Seconds(number("seconds")));
  return {{"rows", static_cast<double>(rows)},
          {"warm_up_rows", static_cast<double>(warm_up_rows)},
          {"seconds", Seconds(Clock::now() - start).count()},
          {"cpu_seconds", (cpu_time() - cpu_start).count()}};
}

void create_tables(const Job& job) {
  Sink sink = Sink::open(job.config());
  for (const auto& name : job.tables()) {
    sink.writer(0).create_table(table_schema(name, !name.table.starts_with("append")));
  }
  sink.close();
}

Figures run_library(const Job& job) {
  const Config config = job.config();
  Sink sink = Sink::open(config);
  Driver driver(sink.writer(0), {.tables = job.tables(),
                                 .row_size = kRowSize,
                                 .partitions = static_cast<uint32_t>(job.number("partitions", 1)),
                                 .positions = config.semantic == Semantic::kExactlyOnce});
  const auto limit = static_cast<uint64_t>(job.number("rows", 1e18));
  Figures figures = job.measure([&](Seconds duration) { return driver.run(duration, limit); });
  sink.close();
  for (const auto& [name, table] : sink.stats().tables) figures["rows_sent"] += static_cast<double>(table.rows_sent);
  return figures;
}

Figures run_latency(const Job& job) {
  std::vector<double> latencies;  // Only the subtask's thread touches it until the sink is closed.
  Sink sink = Sink::open(job.config());
  Writer& writer = sink.writer(0);
  const auto tables = open_tables(writer, job);
  Rows rows(kRowSize);
  std::mt19937 random(1);
  std::exponential_distribution<double> pause(job.number("rate"));
  const auto end = Clock::now() + Seconds(job.number("seconds"));
  size_t written = 0;
  do {
    const auto start = Clock::now();
    writer.upsert(tables[written++ % tables.size()], rows.next(), {.partition = 0});
    writer.end_transaction(0, {},
                           [&latencies, start](const Error*) { latencies.push_back(milliseconds_since(start)); });
    std::this_thread::sleep_for(Seconds(pause(random)));
  } while (Clock::now() < end);
  sink.close();
  return {{"rows", static_cast<double>(written)},
          {"p50_ms", percentile(latencies, 0.5)},
          {"p99_ms", percentile(latencies, 0.99)}};
}

Figures run_flush(const Job& job) {
  constexpr size_t kWarmUps = 2;
  constexpr size_t kFlushes = 7;
  Sink sink = Sink::open(job.config());
  Writer& writer = sink.writer(0);
  const auto tables = open_tables(writer, job);
  Rows rows(kRowSize);
  std::vector<double> times;
  for (size_t flush = 0; flush < kFlushes; ++flush) {
    for (const auto& table : tables) writer.upsert(table, rows.next(), {.partition = 0});
    const auto start = Clock::now();
    writer.end_transaction(0);
    writer.flush();
    if (flush >= kWarmUps) times.push_back(milliseconds_since(start));
  }
  sink.close();
  return {{"rows", static_cast<double>(kFlushes * tables.size())},
          {"round_trips", percentile(times, 0.5) / job.number("reply-delay-ms")}};
}

}  // namespace starsink::bench
