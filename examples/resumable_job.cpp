// Loads four shards on several threads. However often it is killed and started again, each reading is stored once.
//
//   resumable_job PIPELINE READINGS_PER_SHARD
//
// The pipeline file needs exactly-once and a pipeline.name.

#include <starsink/starsink.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr size_t kShards = 4;

void load_shard(starsink::Writer& writer, starsink::Table readings, size_t shard, uint64_t count) {
  using starsink::Value;
  const size_t shard_column = readings.schema().find("shard").value();
  const size_t n_column = readings.schema().find("n").value();
  const std::string name = "shard-" + std::to_string(shard);
  const auto stored = writer.claim(name);
  const starsink::Partition partition = writer.partition(name);
  for (uint64_t n = stored ? stored->offset + 1 : 1; n <= count; ++n) {
    const std::array<starsink::Cell, 2> row = {{{shard_column, Value::integer(static_cast<int64_t>(shard))},
                                                {n_column, Value::integer(static_cast<int64_t>(n))}}};
    writer.upsert(readings, {row}, {.partition = partition});
    writer.end_transaction(partition, starsink::Position{.offset = n, .note = {}});
  }
  writer.release(name);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw starsink::Error(starsink::ErrorKind::kUsage, "usage: resumable_job PIPELINE READINGS_PER_SHARD");
  const uint64_t count = std::strtoull(argv[2], nullptr, 10);

  starsink::Hooks hooks;
  hooks.log = [](starsink::LogLevel /*level*/, std::string_view line) { std::cerr << std::string(line) + '\n'; };
  auto sink = starsink::Sink::open(starsink::Config::load(argv[1]), hooks);

  std::vector<std::future<void>> threads;
  threads.reserve(sink.parallelism());
  for (size_t subtask = 0; subtask < sink.parallelism(); ++subtask) {
    threads.push_back(std::async(std::launch::async, [&sink, subtask, count] {
      starsink::Writer& writer = sink.writer(subtask);
      const starsink::Table readings = writer.table("shop", "readings");
      for (size_t shard = subtask; shard < kShards; shard += sink.parallelism())
        load_shard(writer, readings, shard, count);
    }));
  }
  for (auto& thread : threads) thread.get();
  sink.close();
  return 0;
} catch (const starsink::Error& error) {
  std::cerr << error.what() << '\n';
  return error.exit_code();
}
