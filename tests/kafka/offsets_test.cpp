// Where reading starts, what the group is told, and what happens when partitions or brokers go away.

#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

constexpr int16_t kFetchRequest = 1;
constexpr int16_t kOffsetCommitRequest = 8;

class KafkaOffsets : public KafkaJob {
 protected:
  KafkaOffsets() { kafka_.create_topic("log", 1); }

  void set_listed(bool listed) {
    rd_kafka_mock_topic_set_error(kafka_.cluster(), "log",
                                  listed ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  }
  void refuse(int16_t request, rd_kafka_resp_err_t error) {
    const std::vector<rd_kafka_resp_err_t> errors(1000, error);
    rd_kafka_mock_push_request_errors_array(kafka_.cluster(), request, errors.size(), errors.data());
  }
  void refuse_commits() { refuse(kOffsetCommitRequest, RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE); }
  testing::AssertionResult has_lag(const Process& process, int records) {
    return has_sample(process, R"(starsink_source_lag_records{partition="log-0"})", records);
  }
  testing::AssertionResult has_sample(const Process& process, const std::string& sample, int value) {
    const std::string log = process.err();
    const size_t start = log.find("http://", log.find("monitoring on"));
    const std::string url = log.substr(start, log.find('\n', start) - start);
    const std::string line = sample + ' ' + std::to_string(value) + '\n';
    return eventually([&] { return contains(run_process({"curl", "-s", "--noproxy", "*", url}).out, line); });
  }
  void give_up_on_requests_soon() { source_["properties.socket.timeout.ms"] = "1100"; }
  /// A new group has no offsets to fall back on, and no dead member to wait for.
  void change_group() { source_["properties.group.id"] = "another"; }
};

TEST_F(KafkaOffsets, TheGroupHearsOfAnOffsetOnlyOnceItsRowsAreVisible) {
  use_at_least_once();
  send(0, 1, 5);
  kafka_.commit(kGroup, "log", 0, 2);
  server_.sandbox().inject("commit:hold");
  pipeline_["metrics.listen"] = "127.0.0.1:0";
  Process& process = start();

  ASSERT_TRUE(eventually([&] { return server_.sandbox().stats().held_requests > 0; }));
  EXPECT_FALSE(wait_until([&] { return kafka_.committed(kGroup, "log", 0) != 2; }, std::chrono::milliseconds(1200)));
  EXPECT_TRUE(has_lag(process, 3));
  server_.sandbox().release();
  EXPECT_TRUE(has_offset("log", 0, 5));
  EXPECT_TRUE(has_lag(process, 0));
  EXPECT_TRUE(has_ids(3, 5));
  stop(process);
  EXPECT_THAT(process.err(), testing::Not(testing::HasSubstr("warn")));
}

TEST_F(KafkaOffsets, SigtermCommitsTheRowsAndThenTheirOffsets) {
  use_at_least_once();
  sink_["sink.buffer-flush.interval-ms"] = "600000";
  pipeline_["dead-letter"] = "dead.ndjson";
  send(0, 1, 5);
  kafka_.produce("log", 0, "{the offset passes a bad record too");
  pipeline_["metrics.listen"] = "127.0.0.1:0";
  Process& process = start();
  ASSERT_TRUE(logs(process, "Kafka: reading"));
  ASSERT_TRUE(has_sample(process, "starsink_source_records_total", 6));
  EXPECT_EQ(server_.value("SELECT COUNT(*) FROM log"), "0");

  stop(process);
  EXPECT_TRUE(has_ids(1, 5));
  EXPECT_TRUE(has_offset("log", 0, 6));
  EXPECT_TRUE(std::filesystem::exists(directory_.path("dead.ndjson")));
}

TEST_F(KafkaOffsets, TheStoredPositionIsTheTruthAndTheGroupFollowsIt) {
  send(0, 1, 5);
  change_group();
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 5));
  first.signal(SIGKILL);

  source_.erase("properties.group.id");
  pipeline_["parallelism"] = "3";
  kafka_.commit(kGroup, "log", 0, 1);
  start();
  EXPECT_TRUE(has_offset("log", 0, 5));
  send(0, 6, 8);
  EXPECT_TRUE(has_offset("log", 0, 8));
  EXPECT_TRUE(has_ids(1, 8));
}

TEST_F(KafkaOffsets, AKeylessTableSkipsWhatItHoldsWhenTheGroupIsBehind) {
  use_at_least_once();
  sink_.erase("sink.transaction.multi-table.enabled");
  send(0, 1, 5);
  server_.sandbox().inject("commit:hold-reply");
  Process& first = start();
  ASSERT_TRUE(eventually([&] { return server_.sandbox().stats().held_requests > 0; }));
  first.signal(SIGKILL);
  server_.sandbox().release();

  change_group();
  send(0, 6, 8);
  start();
  EXPECT_TRUE(eventually([&] { return kafka_.committed("another", "log", 0) == 8; }));
  EXPECT_TRUE(has_ids(1, 8));
}

TEST_F(KafkaOffsets, AKeylessTableSkipsNothingOfATopicThatWasMadeAnew) {
  use_at_least_once();
  send(0, 1, 3);
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 3));
  stop(first);

  MockKafka anew;
  anew.create_topic("log", 1);
  source_["properties.bootstrap.servers"] = anew.address();
  const auto send_anew = [&](int id, const char* group) {
    anew.produce("log", 0, R"({"id":)" + std::to_string(id) + "}");
    anew.flush();
    source_["properties.group.id"] = group;
  };
  send_anew(4, "shorter");
  expect_exit(start(), 65, "made anew");
  send_anew(5, "unused");
  send_anew(6, "as-long");
  expect_exit(start(), 65, "differs at position 3");
  const auto reset = run_process({starsink_binary(), "reset", pipeline_file(), "--partition", "log-0", "--yes"});
  EXPECT_EQ(reset.exit_code, 0);
  EXPECT_THAT(reset.out, testing::HasSubstr("The consumer group keeps its offsets"));
  send_anew(7, "reset");
  Process& last = start();
  EXPECT_TRUE(has_ids(1, 7));
  stop(last);
}

TEST_F(KafkaOffsets, ExactlyOnceSkipsNothingOfATopicThatWasMadeAnew) {
  send(0, 1, 2);
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 2));
  stop(first);

  MockKafka anew;
  anew.create_topic("log", 1);
  for (int id = 3; id <= 5; ++id) anew.produce("log", 0, R"({"id":)" + std::to_string(id) + "}");
  anew.flush();
  source_["properties.bootstrap.servers"] = anew.address();
  expect_exit(start(), 65, "log-0 offset 1 is not the record that was read there before");
  EXPECT_EQ(anew.committed(kGroup, "log", 0), -1);
  EXPECT_EQ(run_process({starsink_binary(), "reset", pipeline_file(), "--partition", "log-0", "--yes"}).exit_code, 0);
  change_group();
  Process& last = start();
  EXPECT_TRUE(has_ids(1, 5));
  stop(last);
}

TEST_F(KafkaOffsets, TheGroupLeadsExactlyOnceOnlyAfterAtLeastOnceHasRun) {
  server_.create_table("keyed", "id INT NOT NULL, note VARCHAR(20)", "id");
  source_["table"] = "test.keyed";
  const auto run = [&](const char* semantic, const char* group, int group_offset, int last_id) {
    sink_["sink.semantic"] = semantic;
    source_["properties.group.id"] = group;
    send(0, last_id, last_id);
    kafka_.commit(group, "log", 0, group_offset);
    Process& process = start();
    EXPECT_TRUE(eventually([&] { return server_.value("SELECT MAX(id) FROM keyed") == std::to_string(last_id); }));
    stop(process);
  };
  run("exactly-once", "a", 0, 1);
  run("at-least-once", "b", 1, 2);
  server_.execute("DELETE FROM keyed WHERE id = 2");  // It would come back if its record were read again.
  run("exactly-once", "c", 2, 3);
  run("exactly-once", "d", 4, 4);
  EXPECT_EQ(server_.rows("SELECT id FROM keyed ORDER BY id"), (Rows{{"1"}, {"3"}, {"4"}}));
}

TEST_F(KafkaOffsets, AKeyedJobLeavesExactlyOnceWithoutDdl) {
  server_.create_table("keyed", "id INT NOT NULL, note VARCHAR(20)", "id");
  source_["table"] = "test.keyed";
  const auto run = [&](int last_id) {
    send(0, last_id, last_id);
    Process& process = start();
    EXPECT_TRUE(eventually([&] { return server_.value("SELECT MAX(id) FROM keyed") == std::to_string(last_id); }));
    stop(process);
  };
  run(1);
  server_.execute("DROP TABLE starsink_positions");  // Release 1.0.0 did not have it.
  sink_["sink.semantic"] = "at-least-once";
  sink_["sink.ddl.enabled"] = "false";
  change_group();
  run(2);
}

TEST_F(KafkaOffsets, LatestIsFixedAtTheFirstStart) {
  source_["startup-mode"] = "latest";
  send(0, 1, 3);
  Process& first = start();
  ASSERT_TRUE(has_offset("log", 0, 3));
  stop(first);

  send(0, 4, 6);
  start();
  EXPECT_TRUE(has_ids(4, 6));
}

TEST_F(KafkaOffsets, ATimestampAfterTheLastRecordStartsAtTheEnd) {
  source_["startup-mode"] = "timestamp";
  source_["startup-timestamp"] = "2100-01-01T00:00:00Z";
  send(0, 1, 3);
  start();
  ASSERT_TRUE(has_offset("log", 0, 3));
  send(0, 4, 5);
  EXPECT_TRUE(has_ids(4, 5));
}

TEST_F(KafkaOffsets, AStoredOffsetOutOfRangeAtEitherEndStopsTheRun) {
  send(0, 1, 5);
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 5));
  stop(first);

  // The mock drops a partition's oldest records beyond 5 MB.
  send(0, 6, 150, "log", std::string(60'000, 'x'));
  change_group();
  expect_exit(start(), 65, "log-0 offset 5 is out of range: the partition now starts at");

  MockKafka made_anew;
  made_anew.create_topic("log", 1);
  made_anew.produce("log", 0, R"({"id":6})");
  made_anew.flush();
  source_["properties.bootstrap.servers"] = made_anew.address();
  expect_exit(start(), 65, "log-0 offset 5 is out of range: the partition ends at 1");
  EXPECT_TRUE(has_ids(1, 5));
}

TEST_F(KafkaOffsets, ATopicThatVanishesAndReturnsResumesFromItsTombstone) {
  kafka_.create_topic("idle", 1);
  source_["topics"] = "[log, idle]";
  source_["table"] = "test.log";
  refuse_commits();
  send(0, 1, 1, "idle");
  send(0, 2, 5);
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 5));

  set_listed(false);
  ASSERT_TRUE(eventually([&] { return progress("log-0").value().retired_at.has_value(); }));
  EXPECT_EQ(progress("log-0").value().position.value().offset, 4);
  EXPECT_FALSE(progress("idle-0").value().retired_at);
  set_listed(true);
  send(0, 6, 7);
  ASSERT_TRUE(has_ids(1, 7));
  EXPECT_FALSE(progress("log-0").value().retired_at);

  // And across a restart, after the subscription has left it out for a while.
  stop(first);
  change_group();
  source_["topics"] = "[idle]";
  Process& second = start();
  ASSERT_TRUE(eventually([&] { return progress("log-0").value().retired_at.has_value(); }));
  second.signal(SIGKILL);
  source_["topics"] = "[log, idle]";
  source_["properties.group.id"] = "a third";
  send(0, 8, 8);
  start();
  EXPECT_TRUE(has_ids(1, 8));
}

TEST_F(KafkaOffsets, AnExpiredTombstoneIsRemovedAndTheLogSaysSo) {
  source_["removed-partitions.retention"] = "1s";
  send(0, 1, 2);
  Process& process = start();
  ASSERT_TRUE(has_ids(1, 2));

  set_listed(false);
  EXPECT_TRUE(eventually([&] { return !progress("log-0").value_or(PartitionProgress()).position; }));
  EXPECT_TRUE(logs(process, "tombstone"));
}

TEST_F(KafkaOffsets, AtLeastOnceRereadsNothingAfterAFlapEvenIfTheGroupTookNoOffset) {
  use_at_least_once();
  refuse_commits();
  send(0, 1, 5);
  Process& process = start();
  ASSERT_TRUE(has_ids(1, 5));

  set_listed(false);
  ASSERT_TRUE(logs(process, "gave up log-0"));
  EXPECT_TRUE(logs(process, "did not take the group's offsets"));
  set_listed(true);
  send(0, 6, 7);
  EXPECT_TRUE(has_ids(1, 7));
}

TEST_F(KafkaOffsets, ABrokerOutageIsRiddenOutUpToTheRetryTimeout) {
  give_up_on_requests_soon();
  sink_["sink.retry.timeout"] = "6s";
  send(0, 1, 2);
  Process& process = start();
  ASSERT_TRUE(has_ids(1, 2));

  rd_kafka_mock_broker_set_down(kafka_.cluster(), 1);
  ASSERT_TRUE(logs(process, "do not answer"));
  rd_kafka_mock_broker_set_up(kafka_.cluster(), 1);
  send(0, 3, 4);
  ASSERT_TRUE(has_ids(1, 4));

  rd_kafka_mock_broker_set_down(kafka_.cluster(), 1);
  expect_exit(process, 69, "the Kafka brokers at " + kafka_.address() + " did not answer");
}

TEST_F(KafkaOffsets, AMissingGrantIsExit77) {
  refuse(kFetchRequest, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  expect_exit(start(), 77, "Grant Read");
}

TEST_F(KafkaOffsets, ARefusedLoginIsExit77AndThePasswordIsNotLogged) {
  source_.insert({{"properties.security.protocol", "sasl_plaintext"},
                  {"properties.sasl.mechanism", "PLAIN"},
                  {"properties.sasl.username", "etl"},
                  {"properties.sasl.password", "open-sesame"},
                  {"properties.debug", "all"}});
  give_up_on_requests_soon();
  pipeline_["log.level"] = "debug";
  Process& process = start();
  expect_exit(process, 77, "refused the login");
  EXPECT_THAT(process.err(), testing::Not(testing::HasSubstr("open-sesame")));
}

TEST_F(KafkaOffsets, CheckNamesAMissingTopicAndBrokersThatAreDown) {
  EXPECT_EQ(run_process({starsink_binary(), "check", pipeline_file()}).exit_code, 0);

  source_["topics"] = "[log, lgo]";
  const Finished missing = run_process({starsink_binary(), "check", pipeline_file()});
  EXPECT_EQ(missing.exit_code, 78);
  EXPECT_THAT(missing.out + missing.err, testing::HasSubstr("no topic 'lgo'"));

  rd_kafka_mock_broker_set_down(kafka_.cluster(), 1);
  give_up_on_requests_soon();
  sink_["sink.retry.timeout"] = "1s";
  const Finished down = run_process({starsink_binary(), "check", pipeline_file()});
  EXPECT_EQ(down.exit_code, 69);
  EXPECT_THAT(down.out + down.err, testing::HasSubstr("Connection refused"));
}

TEST_F(KafkaOffsets, AnUnknownPropertyIsExit78) {
  source_["properties.sesion.timeout.ms"] = "1";
  expect_exit(start(), 78, "did you mean 'session.timeout.ms'");
}

}  // namespace
}  // namespace starsink::test
