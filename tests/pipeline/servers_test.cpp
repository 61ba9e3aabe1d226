// One table on two servers whose records give no server's name.

#include <fmt/format.h>

#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

class TwoServers : public PipelineTest {
 protected:
  void SetUp() override { use("maxwell-json"); }

  /// A Maxwell row whose column `origin` is its server's id.
  static std::string row(int server_id, int second, int id) {
    return fmt::format(R"({{"database":"shop","table":"t","type":"insert","ts":{0},"xid":{0},"commit":true,)"
                       R"("server_id":{1},"primary_key_columns":["id"],"data":{{"id":{2},"origin":{1}}}}})"
                       "\n",
                       1700000000 + second, server_id, id);
  }
  static auto stops_at(const std::string& first, const std::string& second) {
    return FailsWith(
        78, AllOf(HasSubstr(fmt::format("shop.t of {} and shop.t of {}", first, second)), HasSubstr("disjoint-keys")));
  }
  template <typename Step>
  static Outcome outcome_of(const Step& step) {
    Outcome outcome;
    try {
      step();
    } catch (const Error& error) {
      outcome.exit_code = error.exit_code();
      outcome.error = error.what();
    }
    return outcome;
  }
  Rows contents() { return rows("SELECT id, origin FROM t ORDER BY 1, 2"); }

  const std::string first_log = row(1, 0, 1) + row(1, 900, 2);
  const Rows first_rows{{"1", "1"}, {"2", "1"}};
};

TEST_F(TwoServers, ThatWroteAtOnceStopEachRunUntilTheTableIsEmptied) {
  EXPECT_THAT(run(std::vector{first_log, row(2, 300, 1)}), stops_at("server_id 1", "server_id 2"));
  EXPECT_EQ(contents(), first_rows);
  EXPECT_THAT(run(row(2, 300, 1)), stops_at("server_id 1", "server_id 2"));
  ASSERT_THAT(run(first_log), Succeeds());
  EXPECT_EQ(contents(), first_rows);

  server.execute("TRUNCATE TABLE t");
  ASSERT_THAT(run(row(2, 300, 1) + row(2, 400, 2)), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "2"}, {"2", "2"}}));
}

TEST_F(TwoServers, InOneStreamStopUntilTheirKeysAreDeclaredDisjoint) {
  const std::string input = row(2, 0, 3) + first_log + row(2, 300, 4);
  EXPECT_THAT(run(input), stops_at("server_id 1", "server_id 2"));
  tables = "[{name: $DB.t, disjoint-keys: true}]";
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1"}, {"2", "1"}, {"3", "2"}, {"4", "2"}}));
}

TEST_F(TwoServers, ShareATableWhoseKeyNamesThem) {
  tables = "[{name: $DB.t, primary-key: [id, origin]}]";
  ASSERT_THAT(run(first_log + row(2, 300, 1)), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1"}, {"1", "2"}, {"2", "1"}}));
}

TEST_F(TwoServers, AFailoverPassesWithASlowClockAResendAndAFailback) {
  const std::string before = first_log + row(1, 905, 2);
  const std::string after = row(2, 870, 1) + row(2, 2000, 3);
  ASSERT_THAT(run(std::vector{before + after, row(1, 905, 2) + after, row(1, 3000, 3)}), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "2"}, {"2", "1"}, {"3", "1"}}));
}

TEST_F(TwoServers, AKafkaPartitionMayLagBehindAFailover) {
  const auto running = open();
  const auto ahead = open_kafka_stream(*running, "log-0");
  const auto behind = open_kafka_stream(*running, "log-1");
  ahead->write({.text = row(2, 900, 1), .end = 1, .topic = "log"});
  behind->write({.text = row(1, 0, 2), .end = 1, .topic = "log"});
  running->writer(0).flush();
  EXPECT_EQ(contents(), (Rows{{"1", "2"}, {"2", "1"}}));
  const auto overlap = [&] { ahead->write({.text = row(3, 0, 1), .end = 2, .topic = "log"}); };
  EXPECT_THAT(outcome_of(overlap), stops_at("server_id 2", "server_id 3"));
}

TEST_F(TwoServers, ASecondTopicsFirstTombstoneStopsEachRun) {
  use("debezium-json");
  source["table"] = "shop.t";
  server.create_table("t", "id INT NOT NULL, origin INT", "id");
  const auto tombstone = [&](Pipeline& running, const std::string& topic) {
    return outcome_of([&] {
      const auto stream = open_kafka_stream(running, topic + "-1");
      stream->write({.end = 1, .key = R"({"id":1})", .topic = topic});
      running.writer(0).flush();
    });
  };
  {
    const auto running = open();
    const auto stream = open_kafka_stream(*running, "eu-0");
    stream->write({.text = R"({"id":1,"origin":1})", .end = 1, .key = R"({"id":1})", .topic = "eu"});
    running->writer(0).flush();
    EXPECT_THAT(tombstone(*running, "us"), stops_at("topic eu", "topic us"));
  }
  EXPECT_THAT(tombstone(*open(), "us"), stops_at("topic eu", "topic us"));
  EXPECT_EQ(contents(), (Rows{{"1", "1"}}));
  EXPECT_THAT(tombstone(*open(), "eu"), Succeeds());
  EXPECT_THAT(contents(), IsEmpty());
}

// With `source.transaction-topic`, all topics go through one such stream.
TEST_F(TwoServers, AreToldApartByTopicInAStreamOfSeveralTopics) {
  use("debezium-json");
  source["table"] = "shop.t";
  server.create_table("t", "id INT NOT NULL, origin INT", "id");
  const auto running = open();
  sources::ManualStream stream(*running, ChangeSinkOptions{.partition = "all"});
  stream.write({.text = R"({"id":1,"origin":1})", .end = 1, .topic = "eu"});
  const auto second = [&] { stream.write({.text = R"({"id":1,"origin":2})", .end = 2, .topic = "us"}); };
  EXPECT_THAT(outcome_of(second), stops_at("topic eu", "topic us"));
}

}  // namespace
}  // namespace starsink::pipeline
