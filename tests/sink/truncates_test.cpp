// A TRUNCATE or a DROP removes no rows but those that came before it, and only if its transaction is stored.

#include <future>

#include "fixture.h"

namespace starsink::test {
namespace {

class Truncates : public BothModes {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    start({.followers = 1});
    server().execute("INSERT INTO orders VALUES (1, 1)");
    server().execute("INSERT INTO log VALUES (1, 'old')");
  }

  /// Flushes while the sandbox's clock stands before a statement that is an hour late, and then lets it land.
  void flush_past_late_statement(Writer& writer) {
    auto flushed = std::async(std::launch::async, [&] { writer.flush(); });
    EXPECT_TRUE(wait_until([&] { return logged().find("which may yet run") != std::string::npos; }));
    EXPECT_THAT(orders(), ElementsAre("1|1"));
    box().advance_clock(std::chrono::hours(1));
    flushed.get();
  }
  void truncate_and_write(Writer& writer) {
    writer.truncate(table(writer, "orders"));
    writer.upsert(table(writer, "orders"), R"({"id":2,"total":2})");
  }
};
INSTANTIATE_TEST_SUITE_P(Sink, Truncates, testing::Bool(), mode_name);

TEST_P(Truncates, LaterRowsWaitUntilAnUnansweredTruncateCannotLand) {
  auto sink = open();
  box().inject("sql:late-request,delay=3600000,text=TRUNCATE");
  truncate_and_write(sink.writer(0));
  flush_past_late_statement(sink.writer(0));
  EXPECT_THAT(orders(), ElementsAre("2|2"));
}

TEST_P(Truncates, ANewTableWaitsUntilAnUnansweredDropCannotLand) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const TableSchema schema = table(writer, "orders").schema();
  box().inject("sql:late-request,delay=3600000,text=DROP");
  writer.alter(table(writer, "orders"), DropTable{});
  flush_past_late_statement(writer);
  writer.upsert(writer.create_table(schema), R"({"id":2,"total":2})");
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("2|2"));
}

TEST_P(Truncates, ARestartWaitsForTheTruncateOfTheRunThatGaveUp) {
  box().inject("sql:late-request,delay=3600000,text=TRUNCATE");
  auto first = open({{"sink.retry.timeout", "200ms"}});
  truncate_and_write(first.writer(0));
  EXPECT_THAT(failure_of([&] { first.close(); }), fails(69, "may yet run TRUNCATE", "SHOW PROCESSLIST"));

  auto second = open({{"sink.retry.timeout", "200ms"}});
  truncate_and_write(second.writer(0));
  EXPECT_THAT(failure_of([&] { second.close(); }), fails(69, "may yet run TRUNCATE"));
  EXPECT_THAT(orders(), ElementsAre("1|1"));

  box().advance_clock(std::chrono::hours(1));
  auto third = open();
  truncate_and_write(third.writer(0));
  third.close();
  EXPECT_THAT(orders(), ElementsAre("2|2"));
}

TEST_P(Truncates, ALostTruncateIsSentAgain) {
  auto sink = open();
  box().inject("sql:lose-request,text=TRUNCATE");
  truncate_and_write(sink.writer(0));
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("2|2"));
}

TEST_P(Truncates, AnUnansweredTruncateStopsTheRunIfTheServerListsNoConnections) {
  auto sink = open();
  box().inject("sql:fail,statement=PROCESSLIST,times=100,text=unsupported");
  box().inject("sql:lose-reply,text=TRUNCATE");
  truncate_and_write(sink.writer(0));
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(78, "got no reply", "SHOW PROCESSLIST"));
}

TEST_P(Truncates, ATransactionThatUpdatesARowWhichItTruncatedHasNoEffect) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.truncate(table(writer, "orders"), {.partition = 0});
  writer.update(table(writer, "orders"), R"({"id":1})", {.partition = 0, .txn_end = true});
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(65, "no stored row"));
  EXPECT_THAT(orders(), ElementsAre("1|1"));
}

TEST_P(Truncates, ATransactionThatOnlyTheServerRefusesHasNoEffect) {
  Hooks skipping = hooks();
  skipping.on_rejected = [](const Rejection&) { return Verdict::kSkip; };
  auto sink = Sink::open(config(), skipping);
  Writer& writer = sink.writer(0);
  box().inject("reject-rows,text=poison");
  writer.truncate(table(writer, "log"), {.partition = 0});
  if (multi_table()) writer.truncate(table(writer, "orders"), {.partition = 0});
  writer.upsert(table(writer, "log"), R"({"n":2,"note":"poison"})", {.partition = 0, .txn_end = true});
  writer.upsert(table(writer, "log"), R"({"n":3})");
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "3"));
  EXPECT_THAT(orders(), ElementsAre("1|1"));
}

}  // namespace
}  // namespace starsink::test
