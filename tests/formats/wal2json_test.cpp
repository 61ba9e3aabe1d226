#include <gmock/gmock.h>

#include "formats/transcript.h"

namespace starsink::formats {
namespace {

using test::transcribe;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const DecoderOptions kWal{.format = "wal2json"};
const std::string kWalId = R"({"name":"id","type":"integer","value":1})";
const std::string kWalBody = R"({"name":"body","type":"text","value":"long"})";

std::string wal_mark(char action, std::string_view lsn) {
  return fmt::format(R"({{"action":"{}","lsn":"{}"}})"
                     "\n",
                     action, lsn);
}

std::string wal_row(char action, std::string_view members) {
  return fmt::format(R"({{"action":"{}","schema":"s","table":"t",{},"pk":[{{"name":"id","type":"integer"}}]}})"
                     "\n",
                     action, members);
}

const std::string kWalInsert = wal_row('I', R"("columns":[)" + kWalId + "]");

TEST(Wal2json, GivesTheCommitLsnAtBothEnds) {
  test::Transcript seen;
  seen.read(kWal, wal_mark('B', "1/A0") + kWalInsert +
                      R"({"action":"T","schema":"s","table":"t"})"
                      "\n" +
                      wal_row('D', R"("identity":[)" + kWalId + "]") + wal_mark('C', "1/A0") +
                      R"({"action":"M","transactional":false,"xid":null})");
  EXPECT_THAT(seen.lines,
              ElementsAre("begin 1000000a0", "insert s.t id=1", "truncate s.t", "delete s.t id=1", "end 1000000a0"));
  EXPECT_THAT(seen.shapes.at(0).key.value(), ElementsAre("id"));
  EXPECT_EQ(seen.shapes.at(0).columns.at(0).type, (SourceType{.kind = SourceKind::kInteger, .length = 32}));
}

TEST(Wal2json, AnUnchangedLargeValueIsKeptOrTakenFromTheOldRow) {
  const std::string columns = R"("columns":[)" + kWalId + R"(],"identity":[)" + kWalId;
  EXPECT_THAT(
      transcribe({.format = "wal2json", .transactions = Transactions::kPerRow},
                 wal_mark('B', "0/1") + wal_row('U', columns + "]") + wal_row('U', columns + "," + kWalBody + "]")),
      ElementsAre("update s.t id=1 was id=1 ...", "end", R"(update s.t id=1 body="long" was id=1 body="long" ...)",
                  "end"));
}

TEST(Wal2json, ASecondBeginDiscardsTheOpenTransactionOnlyIfThatComesAgain) {
  EXPECT_THAT(transcribe(kWal, wal_mark('B', "0/5") + kWalInsert + wal_mark('B', "0/5")),
              ElementsAre("begin 5", "insert s.t id=1", "abort", "begin 5"));
  EXPECT_THAT(transcribe(kWal, wal_mark('B', "0/5") + wal_mark('B', "0/6")),
              ElementsAre("begin 5", HasSubstr("not sent again"), "late end 5", "begin 6"));
}

TEST(Wal2json, ATransactionWithADamagedEndStillEnds) {
  EXPECT_THAT(transcribe(kWal, wal_mark('B', "0/5") + "{\"action\":\"C\n" + wal_mark('B', "0/6")),
              ElementsAre("begin 5", StartsWith("error 65 at 2"), StartsWith("incomplete"), "late end 5", "begin 6"));
}

/// An insert as wal2json writes it with include-default, which does not escape the default.
std::string wal_with_default(const std::string& expression) {
  const std::string column = R"(","type":"text","value":"x","default":")" + expression + R"("})";
  return wal_row('I', R"("columns":[)" + kWalId + R"(,{"name":"a)" + column + R"(,{"name":"b)" + column + "]");
}

TEST(Wal2json, ReadsDefaultsThatAreNotEscaped) {
  const std::pair<std::string, Backfill> cases[] = {
      {R"x(nextval('"Order_id_seq"'::regclass))x", {.unknown = true}},
      {R"('USER'::"Role")", {.json = R"("USER")"}},
      {R"('USER'::\"Role\")", {.json = R"("USER")"}},
      {R"('it''s'::"it's ""a""")", {.unknown = true}},
      {R"('C:\dir\'::text)", {.json = R"("C:\\dir\\")"}},
      {R"('C:\new'::text)", {.unknown = true}},
      {"'a\tb'::text", {.json = R"("a\tb")"}},
      {"'a \r\n\n{b}\n'::text", {.json = R"("a \r\n\n{b}\n")"}},
      {"'{}\n'::text", {.json = R"("{}\n")"}},
      {"\nCASE\n    WHEN true THEN 'a'::text\n    ELSE NULL::text\nEND", {.unknown = true}},
      {R"('[{"name":"a"},{"name":"b"}]'::text)", {.json = R"("[{\"name\":\"a\"},{\"name\":\"b\"}]")"}},
      {R"('a","value":"b'::text)", {.json = R"("a\",\"value\":\"b")"}},
  };
  for (const auto& [expression, backfill] : cases) {
    test::Transcript seen;
    seen.read(kWal, wal_mark('B', "0/1") + wal_with_default(expression) + wal_with_default(expression));
    const std::string row = R"(insert s.t id=1 a="x" b="x")";
    ASSERT_THAT(seen.lines, ElementsAre("begin 1", row, row)) << expression;
    EXPECT_EQ(seen.shapes.at(0).columns.at(1).backfill, backfill) << expression;
    EXPECT_EQ(seen.shapes.at(0).columns.at(2).backfill, backfill) << expression;
  }
}

TEST(Wal2json, ReadsDefaultsInRecordsThatWereRewritten) {
  const std::string columns = R"("columns":[{"name":"id","type":"integer","value":1,"default":"5","optional":true},)"
                              R"({"name": "a", "type": "text", "value": "x", "default": "'y'::text" }, )"
                              R"({"name":"b","type":"integer","value":2,"default":"6"}])";
  EXPECT_THAT(transcribe(kWal, wal_mark('B', "0/1") + wal_row('I', columns)),
              ElementsAre("begin 1", R"(insert s.t id=1 a="x" b=2)"));
}

TEST(Wal2json, ARecordWithLineBreaksEndsAtOnePlaceHoweverItArrives) {
  const std::string broken = wal_with_default("'a\n\nb'::text");
  const std::string cut_off = broken.substr(0, broken.find("b'::"));
  const std::string input = wal_mark('B', "0/1") + broken + cut_off + wal_mark('B', "0/1") + cut_off;
  for (const size_t piece : {size_t{1}, input.size()}) {
    Framer framer({.raw_breaks = format_named("wal2json").raw_breaks});
    std::vector<uint64_t> starts;
    for (size_t at = 0; at < input.size() + piece; at += piece) {
      at < input.size() ? framer.feed(std::string_view(input).substr(at, piece)) : framer.finish();
      while (const auto record = framer.next()) starts.push_back(record->line);
    }
    EXPECT_THAT(starts, ElementsAre(1, 2, 7, 9, 10)) << piece;
  }
}

TEST(Wal2json, NamesTheMissingOption) {
  const std::string begin = wal_mark('B', "0/1");
  const std::pair<std::string, std::string> cases[] = {
      {R"({"xid":1,"change":[]})", "format-version=2"},
      {kWalInsert, "include-transaction=1"},
      {R"({"action":"B"})", "include-lsn=1"},
      {begin + wal_row('I', R"("columns":[{"name":"id","value":1}])"), "include-types=1"},
      {begin + R"({"action":"I","schema":"s","table":"t","columns":[)" + kWalId + "]}", "include-pk=1"},
  };
  for (const auto& [stream, option] : cases) {
    EXPECT_THAT(transcribe({.format = "wal2json", .need_positions = true}, stream),
                Contains(AllOf(StartsWith("error 78"), HasSubstr(option))));
  }
  EXPECT_THAT(transcribe(kWal, "{\"action\":\"B\"}\n{\"action\":\"C\"}"), ElementsAre("begin", "end"));
}

TEST(Wal2json, AMalformedKeyListIsABadRow) {
  for (const char* pk : {"null", R"("id")", R"(["id"])"}) {
    const std::string row = R"({"action":"I","schema":"s","table":"t","columns":[)" + kWalId + R"(],"pk":)" + pk + "}";
    EXPECT_THAT(transcribe(kWal, wal_mark('B', "0/1") + row), ElementsAre("begin 1", StartsWith("error 65"))) << pk;
  }
}

TEST(Wal2json, RefusesWhatItDoesNotUnderstand) {
  for (const auto* line : {R"({"action":"X"})", R"({"id":1})", R"({"action":"B","lsn":"5"})"}) {
    EXPECT_THAT(transcribe(kWal, line), ElementsAre(StartsWith("error 65")));
  }
}

}  // namespace
}  // namespace starsink::formats
