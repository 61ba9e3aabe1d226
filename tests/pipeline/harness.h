#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/pipeline.h"
#include "sources/kafka/partition_forwarder.h"
#include "support/temp_dir.h"
#include "support/test_server.h"

namespace starsink::pipeline {

using test::Rows;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// How a run ended.
struct Outcome {
  int exit_code = 0;
  std::string error;
  Counters counters;
  Stats stats;
};

inline void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << "exit " << outcome.exit_code << ": " << outcome.error;
}
MATCHER(Succeeds, "") { return arg.exit_code == 0; }
MATCHER_P2(FailsWith, code, message,
           "exits " + std::to_string(code) + " with a message that " + testing::DescribeMatcher<std::string>(message)) {
  return arg.exit_code == code && testing::ExplainMatchResult(message, arg.error, result_listener);
}

/// Runs pipelines in process against a test server. Every source table is routed to the server's database, which
/// "$DB" stands for in the settings and the input.
class PipelineTest : public testing::Test {
 protected:
  using Options = std::map<std::string, std::string>;

  /// Runs the inputs, named "in1", "in2" and so on, as the file source would.
  Outcome run(const std::vector<std::string>& inputs);
  Outcome run(const std::string& input) { return run(std::vector{input}); }
  /// Feeds back the dead-letter file at `path`.
  Outcome replay(const std::string& path);
  std::unique_ptr<Pipeline> open();
  /// Reads the inputs into an open pipeline, and finishes it.
  Outcome feed(Pipeline& running, const std::vector<std::string>& inputs, const std::string& letters_path = {});
  /// Runs the inputs until the sandbox holds a request, and there ends the run as a crash would.
  void crash_when_held(const std::vector<std::string>& inputs);

  /// A Kafka partition's stream, which reports its visible offset in `visible`.
  std::unique_ptr<sources::kafka::PartitionStream> open_kafka_stream(Pipeline& running, const std::string& partition) {
    return std::make_unique<sources::kafka::PartitionStream>(running, ChangeSinkOptions{.partition = partition},
                                                             visible);
  }

  void use(const std::string& format) { source["format"] = format; }
  void behave(const std::string& behavior) { pipeline["schema.change.behavior"] = behavior; }
  void use_exactly_once() { sink["sink.semantic"] = "exactly-once"; }
  void use_dead_letters() { pipeline["dead-letter"] = dead_letter_path(); }
  [[nodiscard]] std::string dead_letter_path() const { return directory.path("dead.ndjson"); }
  [[nodiscard]] std::string with_database(std::string text) const;

  Rows rows(const std::string& sql) { return server.rows(sql); }
  /// A table's column names, and one column's type as information_schema gives it.
  std::vector<std::string> columns(const std::string& table);
  std::string type_of(const std::string& table, const std::string& column);
  bool exists(const std::string& table) { return !columns(table).empty(); }
  /// The log's lines that contain `part`.
  std::vector<std::string> logged(const std::string& part);

  test::TestServer server;
  test::TempDir directory;
  Options source{{"type", "file"}, {"format", "events"}};
  Options sink{{"sink.transaction.multi-table.enabled", "true"}};
  Options pipeline{{"name", "job"}};
  std::string routes = R"([{source-table: '\.*.\.*', sink-table: $DB.<>, replace-symbol: <>}])";
  std::string tables = "[]";
  bool dry_run = false;
  std::atomic<uint64_t> visible = 0;
  std::vector<std::string> ddl;  ///< Of the last run, less what exactly-once creates for itself.

 private:
  std::mutex mutex_;
  std::vector<std::string> log_;
};

/// wal2json lines. A column is "name:type=value", and the first is the key.
namespace wal {
using Columns = std::vector<std::string>;
std::string insert(const std::string& table, const Columns& row);
std::string update(const std::string& table, const Columns& row, const Columns& identity = {});
std::string remove(const std::string& table, const Columns& identity);
std::string truncate(const std::string& table);
std::string begin(int lsn);
std::string transaction(int lsn, const std::string& changes);
}  // namespace wal

/// Canal lines for the database "shop".
namespace canal {
std::string insert(const std::string& table, const std::string& row, const std::string& types);
std::string ddl(const std::string& table, const std::string& type, const std::string& sql);
}  // namespace canal

/// Each followed by a line break.
std::string lines(const std::vector<std::string>& each);

}  // namespace starsink::pipeline
