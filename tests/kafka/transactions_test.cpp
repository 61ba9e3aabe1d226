// Debezium's transaction topic, with the real binary.

#include <atomic>
#include <csignal>

#include "kafka/debezium_records.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

class KafkaTransactions : public KafkaJob {
 protected:
  static constexpr const char* kLog = "shop.public.log";
  static constexpr const char* kItems = "shop.public.items";
  static constexpr const char* kMarks = "shop.transaction";

  KafkaTransactions() {
    source_["format"] = "debezium-json";
    source_["topics"] = "[shop.public.log, shop.public.items]";
    source_["transaction-topic"] = kMarks;
    other_blocks_ = "route:\n  - source-table: public.\\.*\n    sink-table: test.<>\n    replace-symbol: <>\n";
    server_.create_table("items", "id INT, note VARCHAR(20)");
    kafka_.create_topic(kLog, 2);
    kafka_.create_topic(kItems, 2);
    kafka_.create_topic(kMarks, 1);
  }

  /// Transaction `xid` adds a row with that id to each table.
  void send_log_row(int xid, int partition = 0) {
    kafka_.produce(kLog, partition, debezium_row("log", xid, debezium_place(xid, 1)));
  }
  void send_item_row(int xid, int partition = 0) {
    kafka_.produce(kItems, partition, debezium_row("items", xid, debezium_place(xid, 2)));
  }
  void send_marks(int xid) {
    kafka_.produce(kMarks, 0, debezium_begin(xid));
    kafka_.produce(kMarks, 0, debezium_end(xid, {{"log", 1}, {"items", 1}}));
  }
  void send_whole(int xid) {
    send_marks(xid);
    send_log_row(xid, xid % 2);
    send_item_row(xid, xid / 2 % 2);
  }
};

TEST_F(KafkaTransactions, KeylessTablesGetEachRowOnceUnderAtLeastOnce) {
  use_at_least_once();
  send_whole(1);
  server_.sandbox().inject("commit:hold-reply");
  Process& first = start();
  ASSERT_TRUE(eventually([&] { return server_.sandbox().stats().held_requests > 0; }));
  first.signal(SIGKILL);
  server_.sandbox().release();

  send_whole(2);
  Process& second = start();
  EXPECT_TRUE(has_offset(kMarks, 0, 4));
  EXPECT_TRUE(has_ids(1, 2));
  EXPECT_EQ(server_.value("SELECT COUNT(*) FROM items"), "2");
  stop(second);
}

TEST_F(KafkaTransactions, BothTablesAgreeAtEveryCommitThroughKillsAndFaults) {
  std::atomic<int> torn = 0;
  server_.sandbox().on_commit([&](const sandbox::Commit&) {
    const auto summary = [&](const std::string& table) {
      return server_.rows("SELECT COUNT(*), MAX(id) FROM " + table);
    };
    if (summary("log") != summary("items")) ++torn;
  });
  server_.sandbox().configure([](sandbox::Options& options) { options.fault_rate = 0.03; });
  int sent = 0;
  for (int round = 0; round < 4; ++round) {
    if (round > 0) processes_.back().signal(SIGKILL);
    start();
    const int target = sent + 30;
    ASSERT_TRUE(eventually([&] {
      for (int count = 0; count < 5; ++count) send_whole(++sent);
      return std::stoi(server_.value("SELECT COUNT(*) FROM log")) >= target;
    }));
  }
  EXPECT_TRUE(has_ids(1, sent));
  EXPECT_TRUE(has_offset(kMarks, 0, 2 * sent));
  stop(processes_.back());
  server_.sandbox().on_commit(nullptr);
  EXPECT_EQ(torn, 0);
}

TEST_F(KafkaTransactions, ARowReleasedBeyondAWaitingOneIsNotDoubledByARestart) {
  kafka_.produce(kLog, 0, debezium_row("log", 1));
  send_log_row(3);
  send_log_row(2);
  send_item_row(2);
  send_marks(2);
  send_marks(3);
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 2));
  EXPECT_TRUE(has_offset(kLog, 0, 1));
  EXPECT_THAT(progress("kafka/transactions").value().position.value().note,
              testing::ContainsRegex("^kafka/2 .*shop.public.log-0=0:1:[0-9a-f]+,2:3"));
  stop(first);

  send_item_row(3);
  start();
  EXPECT_TRUE(has_ids(1, 3));
  EXPECT_TRUE(has_offset(kLog, 0, 3));
}

TEST_F(KafkaTransactions, AtLeastOnceResumesFromTheGroupsOffsets) {
  use_at_least_once();
  send_whole(1);
  send_marks(2);
  send_log_row(2, 1);
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 1));
  stop(first);
  EXPECT_TRUE(has_offset(kLog, 1, 1));

  send_item_row(2);
  start();
  EXPECT_TRUE(has_ids(1, 2));
}

TEST_F(KafkaTransactions, ATransactionLargerThanTheBufferCommitsWhole) {
  constexpr int kRows = 4000;
  sink_["sink.transaction.multi-table.buffer-size"] = "1mb";
  for (int id = 1; id <= kRows; ++id) {
    kafka_.produce(kLog, id % 2, debezium_row("log", id, debezium_place(7, id), std::string(1000, 'x')));
  }
  kafka_.flush();
  kafka_.produce(kMarks, 0, debezium_end(7, {{"log", kRows}}));
  start();
  ASSERT_TRUE(eventually([&] { return server_.value("SELECT COUNT(*) FROM log") != "0"; }));
  EXPECT_EQ(server_.value("SELECT COUNT(*) FROM log"), std::to_string(kRows));
}

TEST_F(KafkaTransactions, AMissingRowStopsTheRunAfterTheTimeout) {
  source_["transaction-timeout"] = "2s";
  send_whole(1);
  send_marks(2);
  send_log_row(2);
  send_whole(3);
  expect_exit(start(), 65, "public.items has 0 of 1 rows");
  EXPECT_TRUE(has_ids(1, 1));
}

TEST_F(KafkaTransactions, ASecondProcessTakesOverAndTheFirstExits75) {
  send_whole(1);
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 1));
  ASSERT_TRUE(logs(start(), "Kafka: reading"));
  send_whole(2);
  expect_exit(first, 75, "taken");
  EXPECT_TRUE(has_ids(1, 2));
}

TEST_F(KafkaTransactions, ATopicThatVanishesAndReturnsIsReadOnFromWhereItWas) {
  send_whole(1);
  send_item_row(2);
  Process& process = start();
  ASSERT_TRUE(has_ids(1, 1));
  rd_kafka_mock_topic_set_error(kafka_.cluster(), kItems, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  ASSERT_TRUE(logs(process, "gave up shop.public.items-0"));
  rd_kafka_mock_topic_set_error(kafka_.cluster(), kItems, RD_KAFKA_RESP_ERR_NO_ERROR);
  send_log_row(2);
  send_marks(2);
  send_whole(3);
  EXPECT_TRUE(has_rows("SELECT id FROM items ORDER BY id", {{"1"}, {"2"}, {"3"}}));
}

TEST_F(KafkaTransactions, ExactlyOnceGoesOnWhereAtLeastOnceHasStopped) {
  server_.create_table("keyed", "id INT NOT NULL, note VARCHAR(20)", "id");
  other_blocks_ = "route:\n  - source-table: public.log\n    sink-table: test.keyed\n";
  const auto run = [&](int xid, const char* semantic) {
    kafka_.produce(kMarks, 0, debezium_end(xid, {{"log", 1}}));
    send_log_row(xid, xid == 2 ? 1 : 0);
    if (xid == 1) kafka_.produce(kLog, 1, debezium_row("log", 1));
    sink_["sink.semantic"] = semantic;
    Process& process = start();
    EXPECT_TRUE(has_offset(kMarks, 0, xid));
    EXPECT_TRUE(has_offset(kLog, 1, xid == 1 ? 1 : 2));
    stop(process);
  };
  run(1, "exactly-once");
  run(2, "at-least-once");
  server_.execute("DELETE FROM keyed WHERE id = 2");  // It would come back if its record were read again.
  run(3, "exactly-once");
  run(4, "exactly-once");
  EXPECT_EQ(server_.rows("SELECT id FROM keyed ORDER BY id"), (Rows{{"1"}, {"3"}, {"4"}}));
}

TEST_F(KafkaTransactions, AJobThatGainsTheTopicPassesOverTheRowsThatItHasStored) {
  for (int xid = 1; xid <= 3; ++xid) {
    send_marks(xid);
    send_log_row(xid);
    send_item_row(xid);
  }
  kafka_.flush();
  kafka_.commit(kGroup, kLog, 0, 1);
  kafka_.commit(kGroup, kItems, 0, 2);
  Process& process = start();
  EXPECT_TRUE(has_offset(kMarks, 0, 6));
  EXPECT_TRUE(has_ids(2, 3));
  EXPECT_EQ(server_.rows("SELECT id FROM items"), Rows{{"3"}});
  stop(process);
}

TEST_F(KafkaTransactions, AnotherClustersTopicsStopTheRun) {
  send_whole(4);
  Process& first = start();
  ASSERT_TRUE(has_ids(4, 4));
  stop(first);

  MockKafka other;
  for (const char* topic : {kLog, kItems, kMarks}) other.create_topic(topic, 1);
  for (const int xid : {5, 6}) {
    other.produce(kLog, 0, debezium_row("log", xid, debezium_place(xid, 1)));
    other.produce(kItems, 0, debezium_row("items", xid, debezium_place(xid, 2)));
    other.produce(kMarks, 0, debezium_end(xid, {{"log", 1}, {"items", 1}}));
  }
  other.flush();
  source_["properties.bootstrap.servers"] = other.address();
  expect_exit(start(), 65, "reset PIPELINE --partition kafka/transactions");
  EXPECT_EQ(run_process({starsink_binary(), "reset", pipeline_file(), "--partition", "kafka/transactions", "--yes"})
                .exit_code,
            0);
  Process& last = start();
  EXPECT_TRUE(has_ids(4, 6));
  stop(last);
}

TEST_F(KafkaTransactions, ATransactionTopicWithTwoPartitionsIsRefused) {
  kafka_.create_topic("split.transaction", 2);
  source_["transaction-topic"] = "split.transaction";
  expect_exit(start(), 78, "it needs exactly one");
}

}  // namespace
}  // namespace starsink::test
