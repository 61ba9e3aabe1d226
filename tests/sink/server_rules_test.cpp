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

}  // namespace starsink::test
