// The events and json formats.

#include <gmock/gmock.h>

#include "formats/transcript.h"

namespace starsink::formats {
namespace {

using test::transcribe;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const DecoderOptions kMarkedEvents{.transactions = Transactions::kMarked};

TEST(DeadLetterFile, IsKnownByAMemberOfItsFirstRecord) {
  const std::string header = R"({"starsink_dead_letter":1,"reason":"cut sh)";
  for (const char* before : {"", "\xEF\xBB\xBF", "[\n  ", "// mended\n", "/* mended */ "}) {
    EXPECT_TRUE(is_dead_letter_file(before + header)) << before;
  }
  for (const char* other : {"", "id,starsink_dead_letter\n", R"({"note":"starsink_dead_letter"})"}) {
    EXPECT_FALSE(is_dead_letter_file(other)) << other;
  }
}

TEST(Events, EveryRowIsATransactionByDefault) {
  EXPECT_THAT(transcribe({}, R"({"table":"d.t","row":{"id":1,"n":0.10,"j":{"a":[]}},"partition":3}
{"row":{"id":1},"op":"delete","t\u0061ble":"d.t"}
{"table":"d.t","op":"update","old":{"id":1},"row":{"id":2}}
{"table":"d.t","op":"truncate"})"),
              ElementsAre(R"(upsert d.t id=1 n=0.10 j={"a":[]})", "end", "delete d.t id=1", "end",
                          "update d.t id=2 was id=1 ...", "end", "truncate d.t", "end"));
}

TEST(Events, MarkedTransactionsRunPerPartition) {
  EXPECT_THAT(
      transcribe(kMarkedEvents, R"({"table":"d.t","row":{"id":1}}
{"table":"d.t","row":{"id":2},"partition":3,"txn_end":true}
{"table":"d.t","row":{"id":3},"partition":"3","txn_end":false}
{"txn_end":true})"),
      ElementsAre("upsert d.t id=1", "partition 3", "upsert d.t id=2", "end", "upsert d.t id=3", "partition 0", "end"));
}

TEST(Events, WhatIsNotUnderstoodIsRefusedWhole) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"table":"d.t","row":{"id":1},"txn_end":true})", "source.transactions"},
      {R"({"table":"d.t","row":{"id":1},"opp":"delete"})", "did you mean 'op'"},
      {R"({"table":"d.t","row":{"id":1},"op":"merge"})", "upsert, update, delete or truncate"},
      {R"({"table":"d.t","row":{"id":1,"id":2}})", "'id' twice"},
      {R"({"table":"d.t","row":{"id":1,"x":[tru]}})", "malformed JSON at byte 35"},
      {R"({"table":"d.t","row":{"id":1}} x})", "the end of the record"},
      {R"({"table":"d.t","row":[1]})", "expected an object"},
      {"```json", "code fence"},
      {R"({"table":"d.t"})", "no \"row\""},
      {R"({"row":{"id":1}})", "names no table"},
      {R"({"unparsed":"oops"})", "still \"unparsed\""},
      {R"({"table":"d.t","row":{"a":)" + std::string(129, '[') + std::string(129, ']') + "}}", "pipeline.max-nesting"},
  };
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(transcribe({}, line), ElementsAre(AllOf(StartsWith("error 65 at 1"), HasSubstr(cause))));
  }
}

TEST(Events, ADeadLetterHeaderOpensATransaction) {
  EXPECT_THAT(transcribe({}, R"({"starsink_dead_letter":1,"reason":"why","time":"then"}
{"table":"d.t","row":{"id":1}}
{"table":"d.t","row":{"id":2}}
{"starsink_dead_letter":1,"reason":"why"}
{"table":"d.t","row":{"id":3}}
{"txn_end":true})"),
              ElementsAre("upsert d.t id=1", "upsert d.t id=2", "abort", "upsert d.t id=3", "end"));
  EXPECT_THAT(transcribe({}, R"({"starsink_dead_letter":2})"),
              ElementsAre(AllOf(StartsWith("error 78"), HasSubstr("version 2"))));
}

TEST(Shapes, AreSharedByLikeRowsOfATableOnly) {
  const auto shapes = test::Transcript()
                          .read({}, R"({"table":"d.t","row":{"a":1,"b":2}}
{"table":"d.u","row":{"a":1,"b":2}}
{"table":"d.t","row":{"b":1,"a":2}}
{"table":"d.t","row":{"a":"x","b":null}})")
                          .shapes;
  ASSERT_EQ(shapes.size(), 4);
  EXPECT_EQ(shapes[0].id, shapes[3].id);
  EXPECT_NE(shapes[0].id, shapes[1].id);
  EXPECT_NE(shapes[0].id, shapes[2].id);
}

TEST(Shapes, AreForgottenOnceTheyGrowTooMany) {
  const auto decoder = make_decoder({.format = "json"});
  test::Transcript first;
  decoder->decode({.text = R"({"a":1})", .topic = "d.t"}, first);
  const std::string long_row = fmt::format(R"({{"{}":1}})", std::string(16'000, 'x'));
  for (int i = 0; i < 1300; ++i) {
    test::Transcript other;
    decoder->decode({.text = long_row, .topic = fmt::format("d.t{}", i)}, other);
  }
  decoder->decode({.text = R"({"a":1})", .topic = "d.t"}, first);
  EXPECT_NE(first.shapes.at(0).id, first.shapes.at(1).id);
}

TEST(JsonRows, TakeTheirTableFromTheSettingOrTheTopic) {
  EXPECT_THAT(transcribe({.format = "json", .table = "d.t"}, R"([{"id":1}])"), ElementsAre("upsert d.t id=1", "end"));
  test::Transcript seen;
  const auto decoder = make_decoder({.format = "json"});
  decoder->decode({.text = R"({"id":1})", .topic = "orders"}, seen);
  decoder->decode({.key = R"({"id":1})", .topic = "orders"}, seen);
  decoder->decode({.key = "plain", .topic = "orders"}, seen);
  EXPECT_THAT(seen.lines, ElementsAre("upsert orders id=1", "end", "delete orders id=1", "end"));
}

}  // namespace
}  // namespace starsink::formats
