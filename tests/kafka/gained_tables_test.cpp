#include <fmt/format.h>

#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

class KafkaGainedTables : public KafkaJob, public testing::WithParamInterface<bool> {
 protected:
  void send_row(const std::string& table, int id) {
    kafka_.produce("log", 0, fmt::format(R"({{"table":"{}.{}","row":{{"id":{}}}}})", server_.database(), table, id));
    kafka_.flush();
  }
};

TEST_P(KafkaGainedTables, OnlyOneWhoseRecordsWerePassedOverStopsTheJob) {
  if (!GetParam()) use_at_least_once();
  kafka_.create_topic("log", 1);
  for (const char* table : {"first", "passed", "fresh"}) server_.create_table(table, "id INT NOT NULL", "id");
  source_["format"] = "events";
  source_["tables"] = server_.database() + ".first";
  send_row("passed", 1);
  send_row("first", 2);
  Process& narrow = start();
  ASSERT_TRUE(has_offset("log", 0, 2));
  stop(narrow);

  source_.erase("tables");
  send_row("fresh", 3);
  Process& wide = start();
  ASSERT_TRUE(has_rows("SELECT id FROM fresh", {{"3"}}));
  send_row("passed", 4);
  expect_exit(wide, 78, "passed was not a target of source table");

  const std::string table = server_.database() + ".passed";
  ASSERT_EQ(
      run_process({starsink_binary(), "reset", pipeline_file(), "--table", table, "--holds", "all", "--yes"}).exit_code,
      0);
  start();
  EXPECT_TRUE(has_rows("SELECT id FROM passed", {{"4"}}));
}

INSTANTIATE_TEST_SUITE_P(Under, KafkaGainedTables, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "ExactlyOnce" : "AtLeastOnce"; });

}  // namespace
}  // namespace starsink::test
