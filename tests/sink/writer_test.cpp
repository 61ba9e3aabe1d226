// The Writer's contract for tags, open transactions, completions, timeouts and unparsed rows.

#include <atomic>
#include <chrono>
#include <thread>

#include "sink/buffer/appender.h"
#include "sink/fixture.h"

namespace starsink::test {
namespace {

class WriterCalls : public SinkFixture {};

TEST_F(WriterCalls, TagsWithoutAPartitionAreAWholeTransaction) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "orders");
  writer.upsert(target, R"({"id":9,"total":9})", {.partition = 0});
  writer.upsert(target, R"({"id":1,"total":1})", {.place = 1});
  writer.upsert(target, R"({"id":2,"total":2})", {});
  writer.upsert(target, R"({"id":3,"total":3})", {.place = 3});
  writer.update(target, R"({"id":2,"total":20})", {.place = 4});
  writer.remove(target, R"({"id":3})", {.place = 5});
  EXPECT_THAT(failure_of([&] { writer.upsert(target, R"({"id":4})", {.txn_end = true}); }),
              fails(64, "txn_end needs a partition", ".partition = 0"));
  writer.flush();
  EXPECT_THAT(orders(), ElementsAre("1|1", "2|20"));

  writer.abort_transaction(0);
  writer.truncate(target, {.place = 6});
  sink.close();
  EXPECT_THAT(orders(), IsEmpty());
}

TEST_F(WriterCalls, ARowWithoutAPartitionNeverEndsAnOpenTransaction) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "orders");
  writer.upsert(target, R"({"id":1,"total":1})", {.partition = writer.partition("default")});
  EXPECT_THAT(failure_of([&] { writer.upsert(target, R"({"id":2,"total":2})"); }), fails(64, "default", "open"));
  writer.abort_transaction(writer.partition("default"));
  writer.upsert(target, R"({"id":3,"total":3})");
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("3|3"));
}

TEST_F(WriterCalls, ARowWithOnlyAPlaceIsReportedByThatPlace) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open();
  box().inject("reject-rows,text=poison");
  sink.writer(0).upsert(table(sink.writer(0), "log"), R"({"note":"poison"})", {.place = 17});
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(65, "partition default, place 17"));
}

TEST_F(WriterCalls, ReleaseAndClaimRefuseAnOpenTransactionAndKeepIt) {
  auto sink = Sink::open(exactly_once(), hooks());
  Writer& writer = sink.writer(0);
  const Partition partition = writer.partition("p");
  writer.claim("p");
  write_pair(writer, 1, partition, false);
  EXPECT_THAT(failure_of([&] { writer.release("p"); }), fails(65, "partition p", "end or abort", "release"));
  EXPECT_THAT(failure_of([&] { writer.claim("p"); }), fails(65, "partition p", "end or abort", "claim"));
  writer.end_transaction(partition, Position{1});
  EXPECT_EQ(writer.claim("p"), Position{1});

  writer.truncate(table(writer, "log"), {.partition = partition});
  EXPECT_THAT(failure_of([&] { writer.release("p"); }), fails(65, "open source transaction"));
  writer.abort_transaction(partition);
  writer.reject("bad", "", {.partition = partition});
  EXPECT_THAT(failure_of([&] { writer.release("p"); }), fails(65, "open source transaction"));
  writer.abort_transaction(partition);
  // A row that is refused opens no transaction.
  EXPECT_THAT(failure_of([&] { writer.upsert(table(writer, "log"), R"({"n":"x"})", {.partition = partition}); }),
              fails(65, "not a number"));
  writer.release("p");
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  EXPECT_THAT(orders(), ElementsAre("1|1"));
}

TEST_F(WriterCalls, UnderExactlyOnceARowWithoutAKeyNeedsAClaimedPartition) {
  server().execute("CREATE TABLE sums (k INT, n BIGINT SUM) AGGREGATE KEY (k) DISTRIBUTED BY HASH (k)");
  server().create_table("serial", "k BIGINT NOT NULL AUTO_INCREMENT, n INT NULL", "k");
  for (const char* validate : {"true", "false"}) {
    auto sink = Sink::open(exactly_once({{"sink.validate-rows", validate}}), hooks());
    Writer& writer = sink.writer(0);
    const Partition partition = writer.partition(validate);
    writer.claim(validate);
    for (const char* name : {"log", "sums", "serial"}) {
      const Table target = table(writer, name);
      const std::vector<Cell> cells = {{target.schema().find("n").value(), Value::integer(1)}};
      // The first row makes a template, so that the same text then takes the fast path.
      writer.upsert(target, R"({"n":1})", {.partition = partition});
      for (const Row row : {Row(R"({"n":1})"), Row(R"({"n": 1})"), Row(cells)}) {
        EXPECT_THAT(failure_of([&] { writer.upsert(target, row); }), fails(64, name, "twice", "Writer::claim"));
        EXPECT_THAT(failure_of([&] { writer.upsert(target, row, {.partition = 3}); }), fails(64, "Writer::claim"));
      }
    }
    writer.end_transaction(partition, Position{1});
    writer.upsert(table(writer, "orders"), R"({"id":1,"total":5})");
    sink.close();
  }
  EXPECT_THAT(log_numbers(), ElementsAre("1", "1"));
  EXPECT_THAT(rows("SELECT SUM(n) FROM sums"), ElementsAre("2"));
  EXPECT_THAT(rows("SELECT COUNT(*) FROM serial"), ElementsAre("2"));
  EXPECT_THAT(orders(), ElementsAre("1|5"));
}

TEST_F(WriterCalls, AFlushThatTimesOutLeavesTheSubtaskRunning) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open();
  Writer& writer = sink.writer(0);
  box().inject("commit:hold");
  write_pair(writer, 1);
  EXPECT_THAT(failure_of([&] { writer.flush(std::chrono::milliseconds(20)); }), fails(69, "timeout"));
  write_pair(writer, 2);
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  box().release();
  writer.flush(std::chrono::milliseconds::max());
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
}

TEST_F(WriterCalls, AFailedSubtaskThrowsItsFailureHoweverShortTheTimeout) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.reject("no good", "");
  EXPECT_THAT(failure_of([&] { writer.flush(); }), fails(65, "no good"));
  for (int i = 0; i < 20; ++i)
    ASSERT_THAT(failure_of([&] { writer.flush(std::chrono::milliseconds(0)); }), fails(65, "no good"));
}

TEST_F(WriterCalls, CancelCallsEachAcceptedCompletionOnceAndNoOther) {
  for (int round = 0; round < 20; ++round) {
    auto sink = open();
    std::atomic<int> accepted = 0;
    std::atomic<int> called = 0;
    std::jthread writing([&] {
      EXPECT_THAT(failure_of([&] {
                    for (;; ++accepted) sink.writer(0).end_transaction(0, {}, [&](const Error*) { ++called; });
                  }),
                  fails(69, "cancelled"));
    });
    EXPECT_TRUE(wait_until([&] { return accepted > 0; }));
    sink.cancel();
    const int called_by_then = called;
    writing.join();
    EXPECT_EQ(called_by_then, accepted);
    EXPECT_THAT(failure_of([&] { sink.close(); }), fails(69, "cancelled"));
    EXPECT_EQ(called, accepted);
  }
}

// The race above is too narrow to meet often. Here the log fails just after the Writer's own check would have passed.
TEST(Appender, RefusesACompletionThatTheReaderWouldNeverSee) {
  const Config config;
  sink::RowLog log(1 << 20, [] {});
  sink::Appender appender(config, log);
  const uint32_t partition = appender.partition("p");
  log.fail({ErrorKind::kUnavailable, "cancelled"});
  log.read();
  EXPECT_THAT(failure_of([&] { appender.end(partition, {}, [](const Error*) { ADD_FAILURE(); }); }),
              fails(69, "cancelled"));
  for (const auto& unread : log.read()) EXPECT_EQ(unread.from, unread.to);
}

TEST_F(WriterCalls, TryUpsertTakesOnlyTheFieldsOfItsOwnHandle) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "orders");
  const auto expect = [&](const std::vector<ExpectedField>& fields) { return writer.expect_fields(target, fields); };
  const Table id_first = expect({{0}, {1}}).value();
  const Table id_last = expect({{1}, {0}}).value();
  const Table short_total = expect({{0}, {1, 2}}).value();
  EXPECT_EQ(id_first, target);
  EXPECT_FALSE(expect({{1}})) << "lacks the key";
  EXPECT_FALSE(expect({{0}, {0}}));
  EXPECT_FALSE(expect({{0}, {2}}));

  EXPECT_TRUE(writer.try_upsert(id_first, R"({"id":1,"total":100})"));
  EXPECT_TRUE(writer.try_upsert(id_last, R"({"total":null,"id":2})"));
  EXPECT_TRUE(writer.try_upsert(short_total, R"({"id":3,"total":99})"));
  EXPECT_FALSE(writer.try_upsert(short_total, R"({"id":9,"total":100})"));
  EXPECT_FALSE(writer.try_upsert(id_last, R"({"id":9,"total":1})"));
  writer.upsert(target, R"({"id":4,"total":"4"})");
  EXPECT_FALSE(writer.try_upsert(target, R"({"id":9,"total":1})"));
  for (const char* row : {R"({"id":9,"total":"4"})", R"({"id":9,"total":4.0})", R"({"id":9, "total":4})",
                          R"({"id":9,"total":9999999999})", R"({"id":null,"total":4})", R"({"id":9,"total":4)", ""})
    EXPECT_FALSE(writer.try_upsert(id_first, row)) << row;

  // A handle from before a schema change must not stand for a later handle's fields.
  writer.alter(target, AddColumn{{.name = "note", .type = ColumnType::parse("INT")}});
  const Table renewed = expect({{1}, {0}}).value();
  EXPECT_FALSE(writer.try_upsert(id_first, R"({"id":9,"total":1})"));
  EXPECT_FALSE(writer.try_upsert(id_first, R"({"total":1,"id":9})"));
  EXPECT_TRUE(writer.try_upsert(renewed, R"({"total":5,"id":5})"));
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("1|100", "2|NULL", "3|99", "4|4", "5|5"));
}

}  // namespace
}  // namespace starsink::test
