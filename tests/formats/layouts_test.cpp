#include <gmock/gmock.h>

#include "formats/property.h"
#include "formats/transcript.h"

namespace starsink::formats {
namespace {

/// Fills each '@' with a JSON value and each '#' with a name, from few enough that layouts repeat and nearly repeat.
std::string fill_pattern(std::string_view pattern) {
  std::string text;
  for (const char c : pattern) {
    if (c == '@') {
      text += *rc::gen::element("1", "12.5", "null", "true", R"("a")", R"("__debezium_unavailable_value")",
                                R"({"a":[]})", " 1", "01");
    } else if (c == '#') {
      text += *rc::gen::weightedElement<const char*>({{8, "a"}, {1, "ab"}, {1, "b"}});
    } else {
      text += c;
    }
  }
  return text + '\n';
}

/// Records from a topic are always parsed in full.
void expect_same_as_parsing(const std::string& format, const test::Lines& patterns) {
  test::expect_property(
      [&] {
        std::string input;
        for (int i = 0; i < 40; ++i) input += fill_pattern(*rc::gen::elementOf(patterns));
        const DecoderOptions options{.format = format, .transactions = Transactions::kMarked, .table = "d.t"};
        RC_ASSERT(test::transcribe(options, input) == test::Transcript().read(options, input, "topic").lines);
      },
      50);
}

TEST(Layouts, GiveTheSameEventsAsParsing) {
  expect_same_as_parsing(
      "events", {R"({"table":"d.#","row":{"id":@,"#":@},"partition":@,"txn_end":@})",
                 R"({"table":"d.#","row":{"id":@}})", R"({"table":"d.#","row":@,"table":"d.#","row":{"id":@}})",
                 R"({"table":"d.#","op":"update","old":{"#":@},"row":{"id":@}})"});
  expect_same_as_parsing("json", {R"({"#":@})", R"({"#":@,"#":@})", R"({"#": @ })"});
  expect_same_as_parsing(
      "wal2json",
      {R"({"action":"B"})", R"({"action":"C"})",
       R"({"action":"U","xid":@,"lsn":@,"table":"#","columns":[{"name":"#","type":"text","value":@}],"identity":[{"name":"a","type":"text","value":@}],"pk":[]})"});
  expect_same_as_parsing(
      "debezium-json",
      {R"({"before":null,"after":{"#":@},"source":{"table":"#","pos":@,"txId":@,"snapshot":@},"op":"c","ts_ms":@})",
       R"({"before":{"#":@},"after":{"#":@},"source":{"table":"#"},"op":"u","transaction":{"id":@}})",
       R"({"before":{"#":@},"after":null,"source":{"table":"#"},"op":"d"})"});
}

TEST(Layouts, ARecordThatRepeatsAKeyMisroutesNoLaterOne) {
  const std::string usual = R"({"table":"d.a","row":{"id":1}})"
                            "\n";
  const std::string odd = R"({"table":"d.a","row":null,"table":"d.b","op":"update","row":{"id":2}})"
                          "\n";
  EXPECT_THAT(test::transcribe({.format = "events"}, usual + odd + odd + usual),
              testing::ElementsAre("upsert d.a id=1", "end", "update d.b id=2 ...", "end", "update d.b id=2 ...", "end",
                                   "upsert d.a id=1", "end"));
}

}  // namespace
}  // namespace starsink::formats
