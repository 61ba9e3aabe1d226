#include "kafka/kafka_job.h"

#include <fmt/format.h>

#include <csignal>
#include <iostream>

#include "base/text.h"

namespace starsink::test {

KafkaJob::KafkaJob(int brokers) : kafka_(brokers) {
  source_ = {{"type", "kafka"},
             {"format", "json"},
             {"topics", "[log]"},
             {"properties.bootstrap.servers", kafka_.address()},
             {"properties.session.timeout.ms", "3000"},
             {"properties.heartbeat.interval.ms", "200"},
             {"properties.fetch.wait.max.ms", "50"},
             {"properties.reconnect.backoff.max.ms", "200"},
             {"properties.topic.metadata.refresh.interval.ms", "500"}};
  sink_ = {{"sink.database", server_.database()},
           {"sink.semantic", "exactly-once"},
           {"sink.transaction.multi-table.enabled", "true"},
           {"sink.buffer-flush.interval-ms", "100"}};
  pipeline_ = {{"name", "job"}};
}

void KafkaJob::SetUp() {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server_.create_table("log", "id INT, note VARCHAR(65533)");
}

void KafkaJob::TearDown() {
  if (!HasFailure()) return;
  for (const Process& process : processes_) std::cerr << "--- process " << process.pid() << '\n' << process.err();
}

std::string KafkaJob::pipeline_file() {
  const auto block = [](const std::string& name, const Options& options) {
    std::string text = name + ":\n";
    for (const auto& [option, value] : options) text += fmt::format("  {}: {}\n", option, value);
    return text;
  };
  return directory_.write(
      fmt::format("pipeline-{}.yaml", processes_.size()),
      block("source", source_) + server_.sink_yaml(sink_) + block("pipeline", pipeline_) + other_blocks_);
}

Process& KafkaJob::start() {
  return processes_.emplace_back(std::vector<std::string>{starsink_binary(), "run", pipeline_file()});
}

void KafkaJob::stop(Process& process) {
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait(), 0);
}

void KafkaJob::send(int partition, int first, int last, const std::string& topic, const std::string& note) {
  for (int id = first; id <= last; ++id) {
    kafka_.produce(topic, partition, fmt::format(R"({{"id":{},"note":"{}"}})", id, note));
  }
  kafka_.flush();
}

testing::AssertionResult KafkaJob::eventually(const std::function<bool()>& condition) {
  bool holds = false;
  std::ignore = wait_until([&] {
    const bool running = processes_.back().running();
    holds = condition();
    if (!holds) std::this_thread::sleep_for(std::chrono::milliseconds(40));  // Some conditions cost a query.
    return holds || !running;
  });
  return holds ? testing::AssertionSuccess() : testing::AssertionFailure();
}

testing::AssertionResult KafkaJob::has_rows(const std::string& sql, const Rows& rows) {
  return eventually([&] { return server_.rows(sql) == rows; })
         << sql << " gives " << testing::PrintToString(server_.rows(sql));
}

testing::AssertionResult KafkaJob::has_ids(int first, int last) {
  const std::string count = std::to_string(last - first + 1);
  const auto arrived = [&] { return std::stoi(server_.value("SELECT COUNT(DISTINCT id) FROM log")) > last - first; };
  std::ignore = eventually(arrived);
  const Rows found = server_.rows("SELECT COUNT(*), COUNT(DISTINCT id), MIN(id), MAX(id) FROM log");
  if (found == Rows{{count, count, std::to_string(first), std::to_string(last)}}) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "rows, ids, first and last are " << testing::PrintToString(found);
}

testing::AssertionResult KafkaJob::has_offset(const std::string& topic, int partition, int64_t offset) {
  return eventually([&] { return kafka_.committed(kGroup, topic, partition) == offset; })
         << "the group's offset is " << kafka_.committed(kGroup, topic, partition);
}

testing::AssertionResult KafkaJob::logs(Process& process, const std::string& text) {
  return eventually([&] { return contains(process.err(), text); }) << "the log lacks: " << text;
}

void KafkaJob::expect_exit(Process& process, int code, const std::string& text) {
  EXPECT_EQ(process.wait(), code);
  EXPECT_THAT(process.err(), testing::HasSubstr(text));
}

std::optional<PartitionProgress> KafkaJob::progress(const std::string& partition) {
  Config config;
  for (const auto& [option, value] : server_.sink_options()) config.set(option, value);
  config.job_name = "job";
  config.database = server_.database();
  for (auto& stored : read_progress(config)) {
    if (stored.partition == partition) return stored;
  }
  return std::nullopt;
}

}  // namespace starsink::test
