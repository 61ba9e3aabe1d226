// A parked table holds the group's offsets, and the other tables go on.

#include <fmt/format.h>

#include <csignal>

#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

/// The keyless table `journal` gets into trouble. `log` has no key either, and `stock` has one.
class KafkaParking : public KafkaJob {
 protected:
  void SetUp() override {
    KafkaJob::SetUp();
    if (IsSkipped()) return;
    use_at_least_once();
    sink_.erase("sink.transaction.multi-table.enabled");
    pipeline_["schema.change.behavior"] = "evolve";
    source_["format"] = "events";
    source_["topics"] = "[shop]";
    kafka_.create_topic("shop", 2);
    server_.create_table("journal", "id INT, note VARCHAR(100)");
    server_.create_table("stock", "id INT NOT NULL, note VARCHAR(100)", "id");
  }

  void event(int partition, const std::string& table, const std::string& op, int id = 0, const std::string& note = "") {
    const std::string row = op == "truncate" ? "" : fmt::format(R"(,"row":{{"id":{},"note":"{}"}})", id, note);
    kafka_.produce("shop", partition,
                   fmt::format(R"({{"table":"{}.{}","op":"{}"{}}})", server_.database(), table, op, row));
    kafka_.flush();
  }
  /// Three records in partition 0.
  void step(int n) {
    event(0, "journal", "upsert", n);
    event(0, "log", "upsert", n);
    event(0, "stock", "upsert", 1, std::to_string(n));
  }
  /// The two partitions get a subtask each.
  void use_two_subtasks() { pipeline_["parallelism"] = "3"; }
  void use_canal() {
    source_["format"] = "canal-json";
    use_two_subtasks();
  }
  void canal(int partition, const std::string& table, const std::string& members) {
    ++time_;
    kafka_.produce("shop", partition,
                   fmt::format(R"({{"database":"{}","table":"{}","es":{}000,"ts":{}000,{}}})", server_.database(),
                               table, time_, time_, members));
    kafka_.flush();
  }
  void canal_row(int partition, const std::string& table, const std::string& type, int id) {
    canal(partition, table,
          fmt::format(R"("isDdl":false,"type":"{}","pkNames":{},"mysqlType":{{"id":"int"}},"data":[{{"id":"{}"}}])",
                      type, table == "journal" ? "null" : R"(["id"])", id));
  }
  void canal_statement(int partition, const std::string& table, const std::string& sql) {
    canal(partition, table, fmt::format(R"("isDdl":true,"type":"QUERY","sql":"{}")", sql));
  }
  static void stop_parked(Process& process, int code = 65) {
    process.signal(SIGTERM);
    EXPECT_EQ(process.wait(), code);
  }
  int64_t committed(int partition) { return kafka_.committed(kGroup, "shop", partition); }
  void ignore_deletes() {
    other_blocks_ = "tables:\n  - name: " + server_.database() + ".journal\n    deletes: ignore\n";
  }

 private:
  int time_ = 0;
};

class KafkaParkingCause : public KafkaParking, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(FoundByTheServer, KafkaParkingCause, testing::Bool());

TEST_P(KafkaParkingCause, HoldsOnlyItsPartitionAndNoOtherTableGoesBack) {
  use_two_subtasks();
  server_.sandbox().inject("reject-rows,times=always,text=poison");
  step(1);
  event(0, "journal", GetParam() ? "upsert" : "delete", 0, "poison");
  step(2);
  step(3);
  Process& parked = start();
  ASSERT_TRUE(logs(parked, "journal is parked"));
  event(1, "log", "upsert", 4);
  ASSERT_TRUE(has_offset("shop", 1, 1));
  ASSERT_TRUE(has_offset("shop", 0, 3));
  ASSERT_TRUE(has_ids(1, 4));
  ASSERT_TRUE(has_rows("SELECT note FROM stock", {{"3"}}));
  parked.signal(SIGTERM);
  EXPECT_EQ(parked.wait(), 65);
  EXPECT_EQ(committed(0), 3);
  EXPECT_EQ(server_.rows("SELECT id FROM journal"), (Rows{{"1"}}));

  // If `stock` got its rows again, they would replace this value.
  server_.execute("INSERT INTO stock VALUES (1, 'kept')");
  server_.sandbox().clear_faults();
  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(has_offset("shop", 0, 10));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id FROM journal WHERE id > 0 ORDER BY id"), (Rows{{"1"}, {"2"}, {"3"}}));
  EXPECT_EQ(server_.value("SELECT note FROM stock"), "kept");
  EXPECT_TRUE(has_ids(1, 4));
}

TEST_F(KafkaParking, ATruncateOfAnotherTableHoldsAllPartitionsAndRunsOnce) {
  step(1);
  event(0, "journal", "delete");
  event(0, "stock", "truncate");
  step(2);
  Process& parked = start();
  ASSERT_TRUE(has_rows("SELECT note FROM stock", {{"2"}}));
  event(1, "stock", "upsert", 7, "later");
  ASSERT_TRUE(has_rows("SELECT id FROM stock ORDER BY id", {{"1"}, {"7"}}));
  parked.signal(SIGTERM);
  EXPECT_EQ(parked.wait(), 65);
  EXPECT_LE(committed(1), 0);

  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(has_offset("shop", 0, 8));
  ASSERT_TRUE(has_offset("shop", 1, 1));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id, note FROM stock ORDER BY id"), (Rows{{"1", "2"}, {"7", "later"}}));
  EXPECT_EQ(server_.rows("SELECT id FROM journal ORDER BY id"), (Rows{{"1"}, {"2"}}));
  EXPECT_TRUE(has_ids(1, 2));
}

class KafkaParkingSubtasks : public KafkaParking, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(BothAreHeld, KafkaParkingSubtasks, testing::Bool());

TEST_P(KafkaParkingSubtasks, RowsThatTheOtherHasTruncatedDoNotReturn) {
  use_two_subtasks();
  event(0, "journal", "delete");
  step(1);
  Process& parked = start();
  ASSERT_TRUE(has_ids(1, 1));
  if (GetParam()) {
    event(1, "journal", "upsert", 2);
    event(1, "stock", "upsert", 2);
  }
  ASSERT_TRUE(has_rows("SELECT COUNT(*) FROM stock", {{GetParam() ? "2" : "1"}}));
  ASSERT_TRUE(has_rows("SELECT COUNT(*) FROM starsink_positions WHERE sent_label IS NOT NULL", {{"0"}}));
  for (const char* table : {"stock", "log"}) {
    event(1, table, "truncate");
    ASSERT_TRUE(has_rows(fmt::format("SELECT id FROM {}", table), {}));
  }
  stop_parked(parked);
  EXPECT_LE(committed(1), 0);

  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(has_offset("shop", 0, 4));
  ASSERT_TRUE(has_offset("shop", 1, GetParam() ? 4 : 2));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id FROM stock"), Rows());
  EXPECT_EQ(server_.rows("SELECT id FROM log"), Rows());
  EXPECT_EQ(server_.value("SELECT COUNT(*) FROM journal"), GetParam() ? "2" : "1");
}

TEST_F(KafkaParking, ADropWaitsWhileAnotherSubtaskHoldsTheTablesRows) {
  use_canal();
  canal_row(0, "journal", "DELETE", 1);
  canal_row(0, "stock", "INSERT", 1);
  Process& parked = start();
  ASSERT_TRUE(has_rows("SELECT id FROM stock", {{"1"}}));
  canal_statement(1, "stock", "DROP TABLE stock");
  canal_statement(1, "stock", "CREATE TABLE stock (id int PRIMARY KEY)");
  canal_row(1, "stock", "INSERT", 2);
  ASSERT_TRUE(logs(parked, "stock is not dropped while another table is parked"));
  stop_parked(parked);

  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(has_offset("shop", 0, 2));
  ASSERT_TRUE(has_offset("shop", 1, 3));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id FROM stock"), (Rows{{"2"}}));
}

TEST_F(KafkaParking, AnOnlineSchemaChangeOfAParkedTableWaits) {
  use_canal();
  canal_row(0, "journal", "INSERT", 1);
  canal_row(0, "journal", "DELETE", 1);
  Process& parked = start();
  ASSERT_TRUE(logs(parked, "journal is parked"));
  canal_statement(1, "_journal_gho", "create table _journal_gho like journal");
  canal_statement(1, "_journal_gho", "alter table _journal_gho add fee int default 9");
  canal_row(1, "stock", "INSERT", 1);
  ASSERT_TRUE(has_rows("SELECT id FROM stock", {{"1"}}));
  stop_parked(parked);

  ignore_deletes();
  canal_statement(1, "_journal_del", "rename table journal to _journal_del, _journal_gho to journal");
  Process& mended = start();
  ASSERT_TRUE(has_offset("shop", 1, 4));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id, fee FROM journal"), (Rows{{"1", "9"}}));
}

TEST_F(KafkaParking, OneTargetsTroubleDoesNotParkItsSibling) {
  source_["format"] = "debezium-json";
  other_blocks_ = fmt::format(
      "route:\n  - source-table: shop.t\n    sink-table: {0}.log\n  - source-table: shop.t\n    sink-table: {0}.stock\n"
      "tables:\n  - name: {0}.stock\n    merge-condition: missing\n    deletes: ignore\n",
      server_.database());
  for (const int id : {1, 2}) {
    kafka_.produce("shop", 0,
                   fmt::format(R"({{"op":"r","after":{{"id":{}}},"source":{{"connector":"mysql","db":"shop",)"
                               R"("table":"t","snapshot":"true","ts_ms":1000,"file":"binlog.000002","pos":4}}}})",
                               id));
  }
  kafka_.flush();
  Process& parked = start();
  EXPECT_TRUE(has_ids(1, 2));
  stop_parked(parked, 78);
  EXPECT_THAT(parked.err(), testing::HasSubstr("stock is parked"));
  EXPECT_THAT(parked.err(), testing::Not(testing::HasSubstr("log is parked")));
}

TEST_F(KafkaParking, ADroppedTargetIsCreatedAgainOnlyAfterAReset) {
  use_canal();
  canal_row(0, "stock", "INSERT", 1);
  Process& first = start();
  ASSERT_TRUE(has_offset("shop", 0, 1));
  server_.execute("DROP TABLE stock");
  canal_row(0, "stock", "INSERT", 2);
  ASSERT_TRUE(logs(first, "stock is parked"));
  stop_parked(first, 78);
  Process& second = start();
  ASSERT_TRUE(logs(second, "a new one would lack its earlier rows"));
  stop_parked(second, 78);
  EXPECT_EQ(committed(0), 1);

  Config config;
  for (const auto& [option, value] : server_.sink_options()) config.set(option, value);
  config.job_name = pipeline_.at("name");
  reset_table(config, {server_.database(), "stock"}, TableHolds::kNothing);
  Process& third = start();
  ASSERT_TRUE(has_offset("shop", 0, 2));
  stop(third);
  EXPECT_EQ(server_.rows("SELECT id FROM stock"), (Rows{{"2"}}));
}

TEST_F(KafkaParking, AMemberThatTakesThePartitionOverCatchesUp) {
  step(1);
  event(0, "journal", "delete");
  step(2);
  Process& parked = start();
  ASSERT_TRUE(has_ids(1, 2));
  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(logs(mended, "Kafka: reading"));
  step(3);
  ASSERT_TRUE(has_ids(1, 3));
  parked.signal(SIGTERM);
  EXPECT_EQ(parked.wait(), 65);
  ASSERT_TRUE(has_offset("shop", 0, 10));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id FROM journal ORDER BY id"), (Rows{{"1"}, {"2"}, {"3"}}));
  EXPECT_EQ(server_.value("SELECT note FROM stock"), "3");
  EXPECT_TRUE(has_ids(1, 3));
}

}  // namespace
}  // namespace starsink::test
