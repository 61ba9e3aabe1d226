#include "sink/fixture.h"

// Where the server stores something other than what it was sent, or fails in a way that needs reading.

namespace starsink::test {

class ServerRules : public BothModes {
 protected:
  static constexpr Tags kAlone{.txn_end = true};
};
INSTANTIATE_TEST_SUITE_P(Sink, ServerRules, testing::Bool(), mode_name);

TEST_P(ServerRules, BinaryKeepsItsBytesBesideArraysAndJson) {
  server().create_table("t", "k INT NOT NULL, bin VARBINARY(9) NULL, s STRING NULL, a ARRAY<STRING> NULL, j JSON NULL",
                        "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"bin":"deadbeef","s":"a\tb\n|~"})");
  writer.upsert(target, R"({"k":2,"bin":"","s":""})");
  writer.upsert(target, R"({"k":3})");
  writer.upsert(target, R"({"k":5,"bin":"00FF0a09","a":["q\"b\\n"],"j":{"x":"y"}})");
  writer.flush();
  writer.remove(target, R"({"k":3})");
  writer.update(target, R"({"k":1})", R"({"k":0})", kAlone);
  writer.upsert(target, R"({"k":4,"s":"\\N"})");
  sink.close();
  EXPECT_THAT(rows("SELECT k, hex(bin), s FROM t ORDER BY k"),
              ElementsAre("0|DEADBEEF|a\tb\n|~", "2||", "4|NULL|\\N", "5|00FF0A09|NULL"));
  EXPECT_EQ(server().value("SELECT a FROM t WHERE k = 5"), R"(["q\"b\\n"])");
  EXPECT_THAT(server().value("SELECT j FROM t WHERE k = 5"), testing::MatchesRegex(R"(\{"x": ?"y"\})"));
}

TEST_P(ServerRules, BinaryIsDecodedOrRefusedWhereAHeaderCannotNameTheColumns) {
  server().create_table("t", "k INT NOT NULL, `größe` INT NULL, bin VARBINARY(9) NULL", "k");
  server().create_table("u", "k INT NOT NULL, `bïn` VARBINARY(9) NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "t"), R"({"k":1,"größe":2,"bin":"ff00"})");
  writer.flush();
  EXPECT_THAT(rows("SELECT `größe`, hex(bin) FROM t"), ElementsAre("2|FF00"));

  writer.upsert(table(writer, "u"), R"({"k":1,"bïn":"ff00"})");
  if (multi_table()) {
    EXPECT_THAT(failure_of([&] { sink.close(); }), fails(78, "only ASCII"));
    EXPECT_THAT(rows("SELECT k FROM u"), IsEmpty());
  } else {
    sink.close();
    EXPECT_THAT(rows("SELECT hex(`bïn`) FROM u"), ElementsAre("FF00"));
  }
}

TEST_P(ServerRules, BinaryInsideAnArrayIsRefused) {
  server().create_table("t", "k INT NOT NULL, a ARRAY<VARBINARY> NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  EXPECT_THAT(failure_of([&] { writer.upsert(table(writer, "t"), R"({"k":1,"a":["ff"]})"); }),
              fails(65, "ARRAY<VARCHAR>"));
}

TEST_P(ServerRules, ALargeRowDoublesNoOther) {
  // Rows that leave `tag` to its default are rewritten, and only the default takes row 7 past the limit.
  server().create_table("t", fmt::format("n INT NULL, tag VARCHAR(20000) NULL DEFAULT '{}', big VARCHAR(1048576) NULL",
                                         std::string(15'000, 'd')));
  const std::map<int, size_t> sizes = {{0, 1'040'000}, {3, 1'010'000}, {4, 1'020'000}, {7, 988'000}, {11, 1'000'001}};
  for (const char* compression : {"none", "lz4"}) {
    server().execute("TRUNCATE TABLE t");
    auto sink = open({{"sink.compression", compression}});
    Writer& writer = sink.writer(0);
    std::vector<std::string> expected;
    for (int n = 0; n < 12; ++n) {
      const size_t size = sizes.contains(n) ? sizes.at(n) : 1;
      writer.upsert(table(writer, "t"), fmt::format(R"({{"n":{},{}"big":"{}"}})", n, n % 2 == 0 ? R"("tag":"",)" : "",
                                                    std::string(size, 'x')));
      expected.push_back(fmt::format("{}|{}", n, size));
    }
    sink.close();
    EXPECT_EQ(rows("SELECT n, length(big) FROM t ORDER BY n"), expected) << compression;
    EXPECT_EQ(sink.stats().commits, 1U);
  }
}

TEST_P(ServerRules, AnAggregateTableTakesAKeysRowsInOrder) {
  server().execute(
      "CREATE TABLE t (k INT, total BIGINT SUM DEFAULT '1', last INT REPLACE) AGGREGATE KEY (k) "
      "DISTRIBUTED BY HASH (k) PROPERTIES ('replication_num' = '1')");
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "t"), R"({"k":1,"last":1})");
  writer.upsert(table(writer, "t"), R"({"k":1,"total":10,"last":2})");
  sink.close();
  EXPECT_THAT(rows("SELECT k, total, last FROM t"), ElementsAre("1|11|2"));
}

}  // namespace starsink::test
