// Topics as people really have them.

#include <fmt/format.h>

#include "kafka/debezium_records.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

using KafkaRecords = KafkaJob;

std::string in_confluent_framing(const std::string& bytes) { return std::string("\0\0\0\0\x07", 5) + bytes; }

TEST_F(KafkaRecords, KcatRowsGoToTheTablesThatRouteGivesTheirTopics) {
  source_.erase("topics");
  source_["topic-pattern"] = R"('app\.log-\d+')";
  other_blocks_ = "route:\n  - source-table: app.log-\\.*\n    sink-table: test.log\n";
  for (const char* topic : {"app.log-1", "app.log-1-old"}) {
    kafka_.create_topic(topic, 2);
    const std::string rows = topic == std::string("app.log-1") ? "{\"id\":1}\n{\"id\":2}\n" : "{\"id\":99}\n";
    ASSERT_EQ(run_process({"kcat", "-P", "-b", kafka_.address(), "-t", topic, "-z", "lz4"}, rows).exit_code, 0);
  }
  Process& process = start();
  ASSERT_TRUE(has_ids(1, 2));

  kafka_.create_topic("app.log-2", 1);
  kafka_.produce("app.log-2", 0, in_confluent_framing(R"({"id":3})"));
  EXPECT_TRUE(has_ids(1, 3));
  stop(process);
}

TEST_F(KafkaRecords, DebeziumKeysComeFromTheRecordKeyAndTombstonesAdvanceTheOffset) {
  source_["format"] = "debezium-json";
  source_["topics"] = "[shop.public.items]";
  other_blocks_ = "route:\n  - source-table: public.items\n    sink-table: test.items\n";
  server_.create_table("items", "id INT NOT NULL, note VARCHAR(20)", "id");
  const std::string topic = "shop.public.items";
  kafka_.create_topic(topic, 1);
  kafka_.produce(topic, 0, std::nullopt, R"({"id":9})");  // Its delete lies before where reading starts.
  kafka_.produce(topic, 0, debezium_row("items", 1), R"({"id":1})");
  kafka_.produce(topic, 0, debezium_row("items", 2), R"({"id":2})");
  kafka_.produce(topic, 0, R"({"before":null,"after":null,"source":{"schema":"public","table":"items"},"op":"d"})",
                 in_confluent_framing(R"({"id":1})"));
  kafka_.produce(topic, 0, std::nullopt, R"({"id":1})");
  start();

  ASSERT_TRUE(has_offset(topic, 0, 5));
  EXPECT_EQ(server_.rows("SELECT id FROM items"), (Rows{{"2"}}));
  EXPECT_EQ(progress(topic + "-0").value().position.value().offset, 5);
}

TEST_F(KafkaRecords, EachMarkOfAFlattenedDeleteWorks) {
  source_["format"] = "debezium-json";
  source_["topics"] = "[items]";
  server_.create_table("items", "id INT NOT NULL, note VARCHAR(20)", "id");
  kafka_.create_topic("items", 1);
  const auto key = [](int id) { return fmt::format(R"({{"id":{}}})", id); };
  for (int id = 1; id <= 4; ++id) {
    kafka_.produce("items", 0, fmt::format(R"({{"id":{},"note":"n","__deleted":"false"}})", id), key(id));
  }
  kafka_.produce("items", 0, R"({"id":1,"note":null,"__deleted":"true"})", key(1));
  kafka_.produce("items", 0, R"({"id":2,"note":null,"__op":"d"})", key(2));
  kafka_.produce("items", 0, std::nullopt, key(3));
  start();

  ASSERT_TRUE(has_offset("items", 0, 7));
  EXPECT_EQ(server_.rows("SELECT * FROM items"), (Rows{{"4", "n"}}));
}

TEST_F(KafkaRecords, EveryFormatIsRead) {
  const std::map<std::string, std::vector<std::string>> records{
      {"events", {R"({"table":"test.log","row":{"id":1}})"}},
      {"csv", {"2,two"}},
      {"canal-json", {R"({"database":"test","table":"log","type":"INSERT","isDdl":false,"data":[{"id":"3"}]})"}},
      {"maxwell-json", {R"({"database":"test","table":"log","type":"insert","xid":7,"commit":true,"data":{"id":4}})"}},
      {"wal2json",
       {R"({"action":"B","xid":7,"lsn":"0/10"})",
        R"({"action":"I","schema":"test","table":"log","columns":[{"name":"id","type":"integer","value":5}],)"
        R"("pk":[]})",
        R"({"action":"C","xid":7,"lsn":"0/10"})"}}};
  const Options common = source_;
  for (const auto& [format, values] : records) {
    kafka_.create_topic(format, 1);
    for (const std::string& value : values) kafka_.produce(format, 0, value);
    source_ = common;
    source_["format"] = pipeline_["name"] = format;
    source_["topics"] = "[" + format + "]";
    if (format == "csv") source_.insert({{"csv.header", "false"}, {"table", "test.log"}});
    start();
  }
  EXPECT_TRUE(has_ids(1, 5));
}

TEST_F(KafkaRecords, TheFirstRecordShowsTheDatabaseIfThePipelineFileDoesNot) {
  sink_.erase("sink.database");
  source_["format"] = "events";
  kafka_.create_topic("log", 2);
  kafka_.produce("log", 1, R"({"table":"test.log","row":{"id":1}})");
  Process& first = start();
  ASSERT_TRUE(has_ids(1, 1));
  stop(first);

  source_["properties.group.id"] = "without offsets";
  kafka_.produce("log", 1, R"({"table":"test.log","row":{"id":2}})");
  start();
  EXPECT_TRUE(has_ids(1, 2));
}

TEST_F(KafkaRecords, RecordsThatShowNoDatabaseAreExit78) {
  sink_.erase("sink.database");
  kafka_.create_topic("log", 1);
  send(0, 1, 1);
  expect_exit(start(), 78, "sink.database");
}

TEST_F(KafkaRecords, AvroAndProtobufAreRefusedByNameAfterTheRecordsBeforeThem) {
  use_at_least_once();
  kafka_.create_topic("log", 1);
  send(0, 1, 2);
  kafka_.produce("log", 0, in_confluent_framing("\x06\x04hi"));
  send(0, 3, 3);
  Process& process = start();

  expect_exit(process, 65, "log-0 offset 2");
  EXPECT_THAT(process.err(), testing::AllOf(testing::HasSubstr("Avro"), testing::HasSubstr("Protobuf")));
  EXPECT_TRUE(has_ids(1, 2));
  EXPECT_TRUE(has_offset("log", 0, 2));
}

TEST_F(KafkaRecords, ABadRecordGoesToTheDeadLetterFileAndItsOffsetIsPassed) {
  pipeline_["dead-letter"] = "dead.ndjson";
  kafka_.create_topic("log", 1);
  send(0, 1, 2);
  kafka_.produce("log", 0, "{broken");
  start();

  EXPECT_TRUE(has_offset("log", 0, 3));
  EXPECT_TRUE(has_ids(1, 2));
  EXPECT_THAT(read_file(directory_.path("dead.ndjson")), testing::HasSubstr("log-0 offset 2"));
}

/// The table test.t in the topics eu and us, which have two partitions each.
class KafkaShards : public KafkaJob {
 protected:
  void SetUp() override {
    KafkaJob::SetUp();
    if (IsSkipped()) return;
    use_at_least_once();
    source_["format"] = "canal-json";
    source_["topics"] = "[eu, us]";
    for (const char* topic : {"eu", "us"}) kafka_.create_topic(topic, 2);
  }
  void insert(const std::string& topic, int partition, int id) {
    const std::string row = fmt::format(R"({{"id":{},"region":"{}"}})", id, topic);
    const std::map<std::string, std::string> records{
        {"canal-json", R"({"database":"test","table":"t","type":"INSERT","pkNames":["id"],"data":[)" + row + "]}"},
        {"maxwell-json", R"({"database":"test","table":"t","type":"insert","commit":true,"data":)" + row + "}"}};
    const auto record = records.find(source_["format"]);
    kafka_.produce(topic, partition, record == records.end() ? row : record->second);
  }
  void expect_stop_at_second_topic() {
    server_.create_table("t", "id INT NOT NULL, region VARCHAR(9)", "id");
    insert("eu", 0, 1);
    insert("eu", 1, 2);
    Process& process = start();
    ASSERT_TRUE(has_rows(kAll, of_eu_));
    insert("us", 0, 1);
    expect_exit(process, 78, kBoth);
    EXPECT_EQ(server_.rows(kAll), of_eu_);
  }

  static constexpr const char* kAll = "SELECT id, region FROM t ORDER BY id, region";
  static constexpr const char* kBoth = "test.t of topic eu and test.t of topic us";
  const Rows of_eu_{{"1", "eu"}, {"2", "eu"}};
};

TEST_F(KafkaShards, ASecondCanalTopicStopsEachRunUntilItHasAJobOfItsOwn) {
  expect_stop_at_second_topic();
  expect_exit(start(), 78, kBoth);

  source_["topics"] = "[us]";
  pipeline_["name"] = "us";
  other_blocks_ = "route:\n  - source-table: test.t\n    sink-table: test.t_us\n";
  start();
  ASSERT_TRUE(eventually([&] { return server_.rows("SHOW TABLES LIKE 't_us'").size() == 1; }));
  EXPECT_TRUE(has_rows("SELECT * FROM t_us", {{"1", "us"}}));
  EXPECT_EQ(server_.rows(kAll), of_eu_);
}

TEST_F(KafkaShards, ASecondMaxwellTopicStops) {
  source_["format"] = "maxwell-json";
  expect_stop_at_second_topic();
}

TEST_F(KafkaShards, ASecondTopicOfFlattenedRowsStops) {
  source_["format"] = "debezium-json";
  source_["table"] = "test.t";
  expect_stop_at_second_topic();
}

TEST_F(KafkaShards, TopicsShareATableWhoseKeyNamesThem) {
  server_.create_table("t", "id INT NOT NULL, region VARCHAR(9) NOT NULL", "id, region");
  for (const char* topic : {"eu", "us"}) insert(topic, 0, 1);
  start();
  EXPECT_TRUE(has_rows(kAll, {{"1", "eu"}, {"1", "us"}}));
}

TEST_F(KafkaShards, TopicsShareATableWithDisjointKeys) {
  server_.create_table("t", "id INT NOT NULL, region VARCHAR(9)", "id");
  other_blocks_ = "tables:\n  - name: test.t\n    disjoint-keys: true\n";
  insert("eu", 0, 1);
  insert("us", 0, 2);
  start();
  EXPECT_TRUE(has_rows(kAll, {{"1", "eu"}, {"2", "us"}}));
}

TEST_F(KafkaShards, PlainRowsOfOneTableMayBeInSeveralTopics) {
  source_["format"] = "json";
  source_["table"] = "test.t";
  server_.create_table("t", "id INT NOT NULL, region VARCHAR(9)", "id");
  insert("eu", 0, 1);
  insert("us", 0, 2);
  start();
  EXPECT_TRUE(has_rows(kAll, {{"1", "eu"}, {"2", "us"}}));
}

}  // namespace
}  // namespace starsink::test
