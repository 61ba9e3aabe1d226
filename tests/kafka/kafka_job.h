#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "kafka/mock/cluster.h"
#include "starsink/admin.h"
#include "support/process.h"
#include "support/temp_dir.h"
#include "support/test_server.h"

namespace starsink::test {

/// A mock cluster, a server with a keyless table `log (id, note)`, and the real binary between them. A test changes
/// the options, which start as JSON rows from topic "log" under exactly-once, and then starts processes.
class KafkaJob : public testing::Test {
 protected:
  using Options = std::map<std::string, std::string>;
  static constexpr const char* kGroup = "starsink-job";

  explicit KafkaJob(int brokers = 1);
  void SetUp() override;
  /// Prints the processes' logs if the test has failed.
  void TearDown() override;

  std::string pipeline_file();
  Process& start();
  /// Stops a process as an operator would, and expects exit code 0.
  static void stop(Process& process);
  void use_at_least_once() { sink_.erase("sink.semantic"); }

  /// Sends rows with ids from `first` up to and including `last`.
  void send(int partition, int first, int last, const std::string& topic = "log", const std::string& note = "");
  /// Fails early if the last process that was started has ended.
  testing::AssertionResult eventually(const std::function<bool()>& condition);
  testing::AssertionResult has_rows(const std::string& sql, const Rows& rows);
  /// Waits until `log` has each id from `first` to `last`, and expects nothing else in it.
  testing::AssertionResult has_ids(int first, int last);
  testing::AssertionResult has_offset(const std::string& topic, int partition, int64_t offset);
  testing::AssertionResult logs(Process& process, const std::string& text);
  /// Waits for the process's end, and expects this exit code and message.
  static void expect_exit(Process& process, int code, const std::string& text);
  std::optional<PartitionProgress> progress(const std::string& partition);

  MockKafka kafka_;
  TestServer server_;
  TempDir directory_;
  Options source_;
  Options sink_;
  Options pipeline_;
  std::string other_blocks_;
  std::deque<Process> processes_;
};

}  // namespace starsink::test
