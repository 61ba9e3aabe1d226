#include <gmock/gmock.h>

#include "formats/debezium/peek.h"
#include "formats/transcript.h"
#include "formats/type_names.h"

namespace starsink::formats {
namespace {

using std::string_literals::operator""s;
using test::transcribe;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const DecoderOptions kDbz{.format = "debezium-json"};

std::string envelope(std::string_view op, std::string_view before, std::string_view after, std::string_view source = "",
                     std::string_view transaction = "null") {
  return fmt::format(R"({{"before":{},"after":{},"source":{{"db":"d","table":"t"{}}},"op":"{}","transaction":{}}})"
                     "\n",
                     before, after, source, op, transaction);
}

std::string creation(int id, std::string_view source = "", std::string_view transaction = "null") {
  return envelope("c", "null", fmt::format(R"({{"id":{}}})", id), source, transaction);
}

/// Decodes pairs of key and value from one topic.
test::Transcript from_topic(const std::vector<std::pair<std::string, std::string>>& records) {
  test::Transcript seen;
  const auto decoder = make_decoder({.format = "debezium-json", .endless = true});
  for (const auto& [key, value] : records) decoder->decode({.text = value, .key = key, .topic = "p.d.t"}, seen);
  std::erase(seen.lines, "end");
  return seen;
}

TEST(Debezium, DecodesEveryOperation) {
  EXPECT_THAT(
      transcribe(kDbz, envelope("r", "null", R"({"id":1})", R"(,"schema":"s")") +
                           envelope("u", R"({"id":1})", R"({"id":2})") + envelope("u", "null", R"({"id":2})") +
                           R"({"schema":null,"payload":)" + std::string(trim(envelope("d", R"({"id":2})", "null"))) +
                           "}\nnull\n" + envelope("t", "null", "null") + envelope("m", "null", "null") +
                           "{\"ts_ms\":1}\n"
                           R"({"schema":null,"payload":null})"),
      ElementsAre("upsert s.t id=1", "end", "update d.t id=2 was id=1", "end", "update d.t id=2", "end",
                  "delete d.t id=2", "end", "truncate d.t", "end"));
}

TEST(Debezium, RefusesWhatItDoesNotUnderstand) {
  EXPECT_THAT(transcribe(kDbz, envelope("d", "null", "null") + envelope("x", "null", "{}") +
                                   envelope("c", "null", "null") + "{\"id\":1}\n" + R"({"after":{"id":1}})"),
              ElementsAre(HasSubstr("REPLICA IDENTITY FULL"), HasSubstr("unknown Debezium op"), HasSubstr("\"after\""),
                          HasSubstr("source.format"), "late end", HasSubstr("no \"op\"")));
}

TEST(Debezium, TakesTypesFromEachRowsOwnSchemaBlock) {
  const auto block = [](int scale) {
    return fmt::format(
        R"({{"type":"struct","fields":[{{"type":"struct","field":"after","fields":[{{"field":"id","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{{"scale":"{}"}}}}]}}]}})",
        scale);
  };
  const auto wrapped = [&](int scale) { return R"({"schema":)" + block(scale) + R"(,"payload":)" + creation(1) + "}"; };
  const auto shapes = test::Transcript()
                          .read(kDbz, wrapped(2) + wrapped(4) + wrapped(2) + R"({"payload":)" + creation(1) +
                                          R"(,"schema":)" + block(4) + "}" + creation(1))
                          .shapes;
  std::vector<int> scales;
  for (const auto& shape : shapes) scales.push_back(shape.columns.at(0).type.scale);
  ASSERT_THAT(scales, ElementsAre(2, 4, 2, 4, -1));
  EXPECT_EQ(shapes[0].id, shapes[2].id);
}

TEST(Debezium, APlaceholderMeansUnchanged) {
  for (const auto* form :
       {R"("__debezium_unavailable_value")", R"("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")",
        R"([ "__debezium_unavailable_value" ])", R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])",
        "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]"}) {
    for (const auto* op : {"u", "c"}) {
      EXPECT_THAT(transcribe(kDbz, envelope(op, "null", fmt::format(R"({{"id":1,"v":{}}})", form))),
                  ElementsAre("update d.t id=1 v=(kept)", "end"))
          << form;
    }
  }
  EXPECT_THAT(transcribe({.format = "debezium-json", .settings = {.debezium_unavailable_value = "?"}},
                         envelope("u", "null", R"({"a":"?","b":"??"})")),
              ElementsAre(R"(update d.t a=(kept) b="??")", "end"));
}

TEST(Debezium, AChangedTransactionIdEndsATransactionInAFiniteInput) {
  const std::string stream = creation(1, R"(,"txId":7)") + creation(2, R"(,"txId":7)") + creation(3, R"(,"txId":8)");
  EXPECT_THAT(transcribe(kDbz, stream),
              ElementsAre("insert d.t id=1", "insert d.t id=2", "late end", "insert d.t id=3", "end"));
  for (const DecoderOptions& options :
       {DecoderOptions{.format = "debezium-json", .endless = true},
        DecoderOptions{.format = "debezium-json", .transactions = Transactions::kPerRow}}) {
    EXPECT_THAT(transcribe(options, stream),
                ElementsAre("insert d.t id=1", "end", "insert d.t id=2", "end", "insert d.t id=3", "end"));
  }
}

TEST(Debezium, FollowsBeginAndEnd) {
  const std::string begin = R"({"status":"BEGIN","id":"7:100","event_count":null,"data_collections":null})"
                            "\n";
  const std::string row = creation(1, "", R"({"id":"7:105","total_order":1,"data_collection_order":1})");
  const std::string end =
      R"({"status":"END","id":"7:110","event_count":1,"data_collections":[{"data_collection":"d.t","event_count":1}]})"
      "\n";
  EXPECT_THAT(
      transcribe(kDbz, begin + row + begin + row + end + begin + row),
      ElementsAre("begin", "insert d.t id=1", "abort", "begin", "insert d.t id=1", "end", "begin", "insert d.t id=1"));

  using Kind = DebeziumPeek::Kind;
  using testing::FieldsAre;
  EXPECT_THAT(peek_debezium(begin), FieldsAre(Kind::kBegin, "7", "", 0, 0, 0, ElementsAre()));
  EXPECT_THAT(peek_debezium(row), FieldsAre(Kind::kRow, "7", "d.t", 1, 1, 0, ElementsAre()));
  EXPECT_THAT(peek_debezium(end), FieldsAre(Kind::kEnd, "7", "", 0, 0, 1, ElementsAre(FieldsAre("d.t", 1))));
  EXPECT_EQ(peek_debezium(R"({"status":"BEGIN","id":"3e11-fa47:23"})").id, "3e11-fa47:23");
  EXPECT_EQ(peek_debezium(creation(1)).kind, Kind::kOther);
  EXPECT_EQ(peek_debezium("").kind, Kind::kOther);
}

TEST(Debezium, TakesTheKeyFromTheRecordAndSkipsItsTombstone) {
  const std::string key = R"({"schema":{"type":"struct","fields":[{"field":"id","type":"int64"}]},"payload":{"id":5}})";
  const auto seen = from_topic({{key, creation(5)}, {key, envelope("d", "null", "null")}, {key, ""}});
  ASSERT_THAT(seen.lines, ElementsAre("insert d.t id=5", "delete d.t id=5"));
  EXPECT_THAT(seen.shapes[0].key.value(), ElementsAre("id"));
  EXPECT_EQ(seen.shapes[1].columns[0].type.length, 64);
}

TEST(Debezium, ReadsFlattenedRowsWithEachKindOfDelete) {
  const std::string key = R"({"id":1})";
  EXPECT_THAT(
      from_topic({{key, R"({"id":1,"__deleted":"false"})"}, {key, R"({"id":1,"__deleted":"true"})"}, {key, ""}}).lines,
      ElementsAre("upsert p.d.t id=1", "delete p.d.t id=1"));
  EXPECT_THAT(from_topic({{key, R"({"id":1,"__op":"d","__db":"d","__table":"t"})"}}).lines,
              ElementsAre("delete d.t id=1"));
  EXPECT_THAT(
      from_topic({{key, ""}, {key, R"({"id":1,"op":"x","status":"END","payload":{}})"}, {key, ""}}).lines,
      ElementsAre("delete p.d.t id=1 ?", R"(upsert p.d.t id=1 op="x" status="END" payload={})", "delete p.d.t id=1"));
  EXPECT_THAT([] { from_topic({{"Struct{id=1}", R"({"id":1})"}, {"Struct{id=1}", ""}}); },
              ThrowsMessage<Error>(HasSubstr("key.converter")));
}

TEST(Debezium, TakesJsonInConfluentsFramingOnly) {
  const std::string prefix = "\0\0\0\0\x07"s;
  EXPECT_THAT(from_topic({{prefix + R"({"id":1})", prefix + envelope("d", "null", "null")}}).lines,
              ElementsAre("delete d.t id=1"));
  for (const std::string& binary : {prefix + "\x02\x06one", prefix + "\0\x08\x01"s}) {
    EXPECT_THAT([&] { from_topic({{"", binary}}); }, ThrowsMessage<Error>(HasSubstr("Avro or Protobuf")));
  }
}

TEST(Debezium, FollowsSchemaChanges) {
  const auto change = [](std::string_view ddl, std::string_view changes, std::string_view snapshot = "false") {
    return fmt::format(
        R"({{"source":{{"connector":"mysql","snapshot":"{}"}},"databaseName":"d","ddl":"{}","tableChanges":[{}]}})",
        snapshot, ddl, changes);
  };
  const std::string dropped = R"({"type":"DROP","id":"\"d\".\"t\""})";
  test::Transcript seen;
  seen.read(
      kDbz,
      change("DROP TABLE IF EXISTS t", dropped, "true") + change("SET names utf8", "") +
          change(
              "CREATE TABLE t LIKE u",
              R"({"type":"CREATE","id":"\"d\".\"t\"","table":{"primaryKeyColumnNames":["id"],"columns":[{"name":"id","typeName":"INT UNSIGNED","length":null},{"name":"n","typeName":"DECIMAL","length":9,"scale":2}]}})") +
          change("ALTER TABLE t RENAME COLUMN n TO m", "") + change("", dropped));
  ASSERT_THAT(seen.lines,
              ElementsAre("create d.t d.u id n key id", "end", "rename d.t n m", "end", "drop table d.t", "end"));
  EXPECT_EQ(seen.steps[0].columns[0].type, formats::mysql_type("int unsigned"));
  EXPECT_EQ(seen.steps[0].columns[1].type, formats::mysql_type("decimal(9,2)"));
  for (const char* malformed : {R"("DROP")", R"({"type":"CREATE","id":"t","table":"t"})"}) {
    EXPECT_THAT(transcribe(kDbz, change("", malformed)), ElementsAre(HasSubstr("error 65"), "end")) << malformed;
  }
}

}  // namespace
}  // namespace starsink::formats
