#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/process.h"
#include "support/test_server.h"

namespace starsink::test {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using Keys = std::map<std::string, std::string>;
using Words = std::vector<std::string>;

inline constexpr const char* kMultiTable = "sink.transaction.multi-table.enabled";
inline constexpr const char* kBufferSize = "sink.transaction.multi-table.buffer-size";
inline constexpr const char* kInterval = "sink.buffer-flush.interval-ms";
inline constexpr const char* kPgbenchStream = "tests/data/pgbench.ndjson";

/// Matches a process that ended with `code`, and shows its output if it did not.
testing::Matcher<const Finished&> exits(int code, const testing::Matcher<const std::string&>& err = testing::_);
void PrintTo(const Finished& finished, std::ostream* out);

/// Runs the real binary on a pipeline file made from `source`, `sink` and `pipeline`. By default that reads events
/// from input.ndjson in multi-table mode, and routes schema "public" to the server's database.
class CliTest : public testing::Test {
 protected:
  explicit CliTest(sandbox::Options options = {}) : server(std::move(options)) {}

  void exactly_once();
  void read_pgbench_stream();

  /// Writes the pipeline file into `directory` of the test's own, and returns its path.
  std::string pipeline_file(const std::string& directory = ".") const;
  Finished starsink(const std::string& command, const Words& options = {}, std::string_view input = {}) const;
  std::unique_ptr<Process> start(const Words& options = {}) const;
  /// Sends SIGTERM, and expects a clean exit.
  static void stop(Process& process);

  /// Creates the keyless table `log`, in which a doubled row shows.
  void create_log() { server.create_table("log", "id BIGINT, note VARCHAR(65533)"); }
  /// Events for `log` with ids `first` to `last`. `extra` is more of each event's JSON, such as `,"txn_end":true`.
  static std::string log_rows(int first, int last, const std::string& extra = {});
  /// The ids in `log`, in order and with runs shortened: "1-5 5 7".
  std::string logged();
  [[nodiscard]] bool becomes_logged(const std::string& ids);

  /// The sums of the three balances and of the history's deltas. A missing table counts as 0.
  Words pgbench_sums();
  void expect_pgbench_tables();
  /// From now on, counts commits, and those after which the four sums differ. Sandbox only.
  void watch_pgbench_sums();

  std::atomic<int> commits = 0;
  std::atomic<int> torn_commits = 0;
  TestServer server;
  TempDir dir;
  Keys source{{"type", "file"}, {"format", "events"}, {"path", "input.ndjson"}};
  Keys sink{{kMultiTable, "true"}, {kInterval, "20"}};
  Keys pipeline;
  std::string tables;  ///< A `tables` block.

 private:
  void TearDown() override;
};

/// Normalises a value, so that PostgreSQL's and StarRocks' ways of printing it compare equal.
std::string comparable(std::string value);

/// The `sh` blocks of one section of a Markdown page.
Words shell_blocks(const std::string& page, const std::string& heading);

/// The pgbench stream's transactions from `first` up to, but not including, `last`.
std::string pgbench_transactions(int first, int last);

}  // namespace starsink::test
