// DDL and TRUNCATE in another partition than the rows, and across restarts.

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "kafka/debezium_records.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

class KafkaStatements : public KafkaJob {
 protected:
  KafkaStatements() {
    other_blocks_ = "route:\n  - source-table: shop.t\n    sink-table: " + server_.database() + ".t\n";
  }

  /// Debezium's layout. Each record has the next position in the log, and all have one time.
  void use_debezium() {
    source_["format"] = "debezium-json";
    source_["topics"] = "[db, db.shop.t]";
    kafka_.create_topic("db", 1);
    kafka_.create_topic("db.shop.t", 2);
  }
  std::string source_block() {
    return fmt::format(R"("source":{{"connector":"mysql","db":"shop","table":"t","ts_ms":{},)"
                       R"("file":"binlog.000002","pos":{}}})",
                       time_, ++position_);
  }
  std::string statement(const std::string& sql) {
    return fmt::format(R"({{{},"databaseName":"shop","ddl":"{}","tableChanges":[]}})", source_block(), sql);
  }
  void state(const std::string& sql) { kafka_.produce("db", 0, statement(sql)); }
  /// A transaction of one row.
  void insert(int id, const std::string& others = "") {
    const bool marked = source_.contains("transaction-topic");
    kafka_.produce("db.shop.t", id % 2,
                   fmt::format(R"({{"before":null,"after":{{"id":{}{}}},{},"op":"c","transaction":{}}})", id, others,
                               source_block(), marked ? debezium_place(id, 1) : "null"),
                   fmt::format(R"({{"id":{}}})", id));
    if (marked) kafka_.produce("db.transaction", 0, debezium_end(id, {{"t", 1}}, "shop"));
  }
  void use_transaction_topic() {
    source_["transaction-topic"] = "db.transaction";
    kafka_.create_topic("db.transaction", 1);
  }

  void use_canal() {
    source_["format"] = "canal-json";
    source_["topics"] = "[canal]";
    kafka_.create_topic("canal", 2);
  }
  std::string canal(const std::string& members) {
    return fmt::format(R"({{"database":"shop","table":"t","es":1000,"ts":{},{}}})", ++position_, members);
  }
  std::string canal_statement(const std::string& sql) {
    return canal(fmt::format(R"("isDdl":true,"type":"ALTER","sql":"{}")", sql));
  }
  std::string canal_row(const std::string& row) {
    return canal(fmt::format(
        R"("isDdl":false,"type":"INSERT","pkNames":["id"],"mysqlType":{{"id":"int","c":"int"}},"data":[{}])", row));
  }

  Process& flush_and_start() {
    kafka_.flush();
    return start();
  }

  int position_ = 0;
  int time_ = 1000;
};

class KafkaBacklog : public KafkaStatements, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(WithTransactionTopic, KafkaBacklog, testing::Bool());

TEST_P(KafkaBacklog, IsReadInTheOrderOfTheLog) {
  use_debezium();
  if (GetParam()) {
    use_transaction_topic();
  } else {
    pipeline_["parallelism"] = "2";
  }
  state("CREATE TABLE t (id int PRIMARY KEY, a int, d int)");
  for (const int id : {1, 2}) insert(id, R"(,"a":1,"d":1)");
  state("TRUNCATE TABLE t");
  for (const int id : {3, 4}) insert(id, R"(,"a":2,"d":2)");
  state("ALTER TABLE t RENAME COLUMN a TO b");
  state("ALTER TABLE t DROP d");
  for (const int id : {5, 6}) insert(id, R"(,"b":3)");
  state("ALTER TABLE t ADD d int NOT NULL DEFAULT 9");
  for (const int id : {7, 8}) insert(id, R"(,"b":4,"d":4)");
  Process& process = flush_and_start();
  ASSERT_TRUE(has_offset("db.shop.t", 0, 4));
  ASSERT_TRUE(has_offset("db.shop.t", 1, 4));
  EXPECT_EQ(
      server_.rows("SELECT id, b, d FROM t ORDER BY id"),
      (Rows{{"3", "2", "9"}, {"4", "2", "9"}, {"5", "3", "9"}, {"6", "3", "9"}, {"7", "4", "4"}, {"8", "4", "4"}}));

  insert(10, R"(,"b":5,"d":5)");
  state("TRUNCATE TABLE t");
  insert(11, R"(,"b":6,"d":6)");
  kafka_.flush();
  EXPECT_TRUE(has_rows("SELECT id FROM t", {{"11"}}));
  stop(process);
}

TEST_F(KafkaStatements, ASwapComesBetweenTheRowsAfterARestart) {
  use_debezium();
  pipeline_["parallelism"] = "2";
  source_["tables"] = "shop.t";
  const auto state_for = [&](const std::string& table, const std::string& sql) {
    std::string record = statement(sql);
    replace_all(record, R"("table":"t")", fmt::format(R"("table":"{}")", table));
    kafka_.produce("db", 0, record);
  };
  state("CREATE TABLE t (id int PRIMARY KEY, a int, d int)");
  state_for("_t_gho", "create table _t_gho like t");
  state_for("_t_gho", "alter table _t_gho change a b int, drop d, add fee int default 9");
  for (const int id : {1, 2}) insert(id, R"(,"a":1,"d":1)");
  Process& first = flush_and_start();
  ASSERT_TRUE(has_offset("db", 0, 3));
  stop(first);

  for (const int id : {3, 4}) insert(id, R"(,"a":2,"d":2)");
  state_for("_t_del", "rename table t to _t_del");
  state_for("_t_gho", "rename table _t_gho to t");
  for (const int id : {5, 6}) insert(id, R"(,"b":3,"fee":3)");
  Process& second = flush_and_start();
  ASSERT_TRUE(has_offset("db.shop.t", 0, 3) && has_offset("db.shop.t", 1, 3));
  EXPECT_EQ(server_.rows("SELECT * FROM t WHERE id IN (1, 4, 5) ORDER BY id"),
            (Rows{{"1", "1", "9"}, {"4", "2", "9"}, {"5", "3", "3"}}));
  stop(second);
}

TEST_F(KafkaStatements, AListedStatementIsPassedAndAnEqualLaterOneIsNot) {
  use_canal();
  const std::string refused = canal_statement("ALTER TABLE t DROP PRIMARY KEY");
  const auto send_row = [&](int id) { kafka_.produce("canal", 0, canal_row(fmt::format(R"({{"id":"{}"}})", id))); };
  send_row(1);
  kafka_.produce("canal", 0, refused);
  send_row(2);
  Process& first = flush_and_start();
  const std::string option = "pipeline.skip-statements: ";
  expect_exit(first, 65, option);
  const std::string log = first.err();
  const size_t list = log.find(option) + option.size();
  pipeline_["skip-statements"] = log.substr(list, log.find(']', list) + 1 - list);

  source_["properties.group.id"] = "second";  // A new group does not wait for the old one's session to end.
  Process& second = start();
  ASSERT_TRUE(has_rows("SELECT id FROM t ORDER BY id", {{"1"}, {"2"}}));
  kafka_.produce("canal", 0, refused);
  kafka_.flush();
  expect_exit(second, 65, option);
  EXPECT_THAT(second.err(), testing::HasSubstr("going past statement"));
}

class KafkaOvertakenTruncate : public KafkaStatements {
 protected:
  /// The TRUNCATE between rows 2 and 4 reaches Kafka once the process has stored both.
  Process& start_and_overtake() {
    state("CREATE TABLE t (id int PRIMARY KEY)");
    insert(2);
    const std::string late = statement("TRUNCATE TABLE t");
    insert(4);
    Process& first = flush_and_start();
    EXPECT_TRUE(has_offset("db.shop.t", 0, 2));
    kafka_.produce("db", 0, late);
    kafka_.flush();
    return first;
  }
};

TEST_F(KafkaOvertakenTruncate, StopsUntilTheRowsAreReadAgain) {
  use_debezium();
  expect_exit(start_and_overtake(), 65, "again from before this change");

  source_["properties.group.id"] = "second";  // A new group does not wait for the old one's session to end.
  expect_exit(start(), 65, "again from before this change");
  EXPECT_EQ(server_.rows("SELECT id FROM t ORDER BY id"), (Rows{{"2"}, {"4"}}));

  source_["properties.group.id"] = "third";
  ASSERT_EQ(run_process({starsink_binary(), "reset", pipeline_file(), "--yes", "--partition", "db.shop.t-0"}).exit_code,
            0);
  start();
  EXPECT_TRUE(has_rows("SELECT id FROM t", {{"4"}}));
}

TEST_F(KafkaOvertakenTruncate, WithATransactionTopicStopsUntilAllIsReadAgain) {
  use_debezium();
  use_transaction_topic();
  use_at_least_once();
  expect_exit(start_and_overtake(), 65, "read all topics again");
  expect_exit(start(), 65, "read all topics again");
  EXPECT_EQ(server_.rows("SELECT id FROM t ORDER BY id"), (Rows{{"2"}, {"4"}}));

  ASSERT_EQ(run_process({starsink_binary(), "reset", pipeline_file(), "--yes"}).exit_code, 0);
  source_["properties.group.id"] = "from-the-start";
  start();
  EXPECT_TRUE(has_rows("SELECT id FROM t", {{"4"}}));
}

class KafkaLateRows : public KafkaStatements {
 protected:
  /// Rows 1 and 3 reach Kafka after a TRUNCATE has run, and only row 1 is from before it.
  void send_around_truncate() {
    state("CREATE TABLE t (id int PRIMARY KEY)");
    insert(2);
    const int early = position_++;
    state("TRUNCATE TABLE t");
    insert(4);
    flush_and_start();
    ASSERT_TRUE(has_offset("db.shop.t", 0, 2));
    const int last = std::exchange(position_, early);
    insert(1);
    position_ = last;
    insert(3);
    kafka_.flush();
    ASSERT_TRUE(has_offset("db.shop.t", 1, 2));
  }
};

TEST_F(KafkaLateRows, OneFromBeforeATruncateIsLeftOut) {
  use_debezium();
  use_at_least_once();
  sink_.erase("sink.transaction.multi-table.enabled");
  pipeline_["parallelism"] = "2";
  send_around_truncate();
  EXPECT_EQ(server_.rows("SELECT id FROM t ORDER BY id"), (Rows{{"3"}, {"4"}}));

  position_ = 0;  // After a failover, a new row has a lower position.
  time_ = 2000;
  insert(6);
  kafka_.flush();
  EXPECT_TRUE(has_rows("SELECT id FROM t ORDER BY id", {{"3"}, {"4"}, {"6"}}));
}

TEST_F(KafkaLateRows, OneStaysIfTheTruncateIsNotFollowed) {
  use_debezium();
  use_transaction_topic();
  sink_["exclude.schema.changes"] = "truncate.table";
  send_around_truncate();
  EXPECT_EQ(server_.value("SELECT COUNT(*) FROM t"), "4");
}

TEST_F(KafkaLateRows, OneOfADroppedTableStaysOutOfItsSuccessor) {
  use_debezium();
  use_transaction_topic();
  state("CREATE TABLE t (id int PRIMARY KEY, old int)");
  const int early = position_++;
  state("DROP TABLE t");
  state("CREATE TABLE t (id int PRIMARY KEY)");
  flush_and_start();
  ASSERT_TRUE(has_offset("db", 0, 3));
  const int last = std::exchange(position_, early);
  insert(1, R"(,"old":1)");
  position_ = last;
  insert(3);
  kafka_.flush();
  EXPECT_TRUE(has_rows("SELECT * FROM t", {{"3"}}));
}

TEST_F(KafkaStatements, OldRowsGetTheDefaultThatCanalStatesInItsFirstPartition) {
  use_canal();
  use_at_least_once();
  kafka_.produce("canal", 0, canal_row(R"({"id":"1"})"));
  kafka_.produce("canal", 1, canal_row(R"({"id":"2"})"));
  kafka_.produce("canal", 0, canal_statement("ALTER TABLE t ADD c int NOT NULL DEFAULT 5"));
  kafka_.produce("canal", 1, canal_row(R"({"id":"3","c":"6"})"));
  flush_and_start();
  ASSERT_TRUE(has_offset("canal", 1, 2));
  EXPECT_EQ(server_.rows("SELECT id, c FROM t ORDER BY id"), (Rows{{"1", "5"}, {"2", "5"}, {"3", "6"}}));
}

}  // namespace
}  // namespace starsink::test
