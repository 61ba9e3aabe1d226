#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "sink/fixture.h"
#include "support/temp_dir.h"

namespace starsink::test {

using Buffering = SinkFixture;
class AnyMode : public BothModes {};
INSTANTIATE_TEST_SUITE_P(Sink, AnyMode, testing::Bool(), mode_name);

TEST_P(AnyMode, FlushMakesRowsVisibleUnderOneLabelOrOneATable) {
  auto sink = open();
  write_pair(sink.writer(0), 1);
  write_pair(sink.writer(0), 2);
  EXPECT_THAT(orders(), IsEmpty());
  sink.flush();
  EXPECT_THAT(orders(), ElementsAre("1|1", "2|1"));
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
  EXPECT_EQ(sink.stats().commits, multi_table() ? 1U : 2U);
}

TEST_P(AnyMode, TheIntervalFlushesThoughTheWriterNeverCallsAgain) {
  auto sink = open({{kInterval, "20"}});
  sink.writer(0).upsert(table(sink.writer(0), "orders"), R"({"id":1,"total":5})");
  EXPECT_TRUE(wait_until([&] { return orders() == std::vector<std::string>{"1|5"}; }));
}

TEST_P(AnyMode, AnOpenTransactionStaysBehindAndHoldsUpNobody) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  write_pair(writer, 1, 7, false);
  write_pair(writer, 2, writer.partition("other"));
  writer.flush();
  EXPECT_THAT(log_numbers(), ElementsAre("2"));
  writer.end_transaction(writer.partition("7"));
  writer.flush();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
}

TEST_P(AnyMode, TheTransactionThatEndedLastWinsItsKey) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "orders");
  writer.upsert(target, R"({"id":1,"total":10})", {.partition = 1});
  writer.upsert(target, R"({"id":"01","total":20})", {.partition = 2, .txn_end = true});
  writer.end_transaction(1);
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("1|10"));
  EXPECT_EQ(sink.stats().tables.begin()->second.rows_sent, 1U);
}

TEST_P(AnyMode, ATransactionManyTimesTheBufferSpillsAndCommitsWhole) {
  const TempDir spill;
  auto sink = open({{kBufferSize, "16kb"}, {"sink.spill-directory", spill.path()}, {kInterval, "5"}});
  Writer& writer = sink.writer(0);
  for (int n = 0; n < 3000; ++n) write_pair(writer, n % 2000, 1, false);
  write_pair(writer, 5000, 2);
  writer.flush();
  EXPECT_THAT(log_numbers(), ElementsAre("5000"));
  EXPECT_GT(sink.stats().spilled_bytes, 160U * 1024);
  EXPECT_TRUE(std::filesystem::is_empty(spill.path())) << "a named spill file would outlive a crash";

  const uint64_t commits = sink.stats().commits;
  writer.end_transaction(1);
  writer.flush();
  EXPECT_EQ(server().value("SELECT COUNT(*) FROM orders"), "2001");
  EXPECT_EQ(server().value("SELECT COUNT(*) FROM log"), "3001");
  EXPECT_EQ(sink.stats().commits - commits, multi_table() ? 1U : 2U);
}

TEST_F(Buffering, AFullDiskIsAClearErrorAndEndedTransactionsAreKept) {
  const TempDir spill;
  auto sink = open({{kBufferSize, "16kb"}, {"sink.spill-directory", spill.path()}});
  write_pair(sink.writer(0), 1);
  // The limit makes writes fail as on a full disk. The sink's threads take no signal, so SIGXFSZ stays pending there.
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tiny{4096, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tiny);
  const std::string failure = failure_of([&] {
    for (int n = 2; n < 5000; ++n) write_pair(sink.writer(0), n, 0, false);
  });
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(failure, fails(74, "cannot spill", "sink.spill-directory"));
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_F(Buffering, TheSizeLimitFlushesWithoutSplittingATransaction) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  std::atomic<int> uneven = 0;
  box().on_commit([&](const sandbox::Commit&) {
    if (server().value("SELECT COUNT(*) FROM orders") != server().value("SELECT COUNT(*) FROM log")) ++uneven;
  });
  auto sink = open({{kBufferSize, "4kb"}});
  for (int n = 0; n < 1000; ++n) write_pair(sink.writer(0), n, n % 3);
  sink.close();
  box().on_commit(nullptr);
  EXPECT_GT(sink.stats().commits, 24U);
  EXPECT_EQ(uneven, 0);
  EXPECT_EQ(log_numbers().size(), 1000U);
  EXPECT_LT(box().stats().http_connections, 12U) << "connections are reused";
}

TEST_P(AnyMode, ASlowServerBlocksTheWriterWhileTheNextBatchFills) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open({{kBufferSize, "16kb"}});
  box().inject("commit:hold");
  std::atomic<int> written = 0;
  std::thread producer([&] {
    for (; written < 2000; ++written) write_pair(sink.writer(0), written);
  });
  EXPECT_TRUE(wait_until([&] { return box().stats().held_requests == 1 && sink.writer(0).buffer_use() >= 1; }));
  EXPECT_LT(written, 300);
  EXPECT_LE(sink.stats().buffered_bytes, 18U * 1024);
  box().release();
  producer.join();
  sink.close();
  EXPECT_EQ(log_numbers().size(), 2000U);
}

TEST_F(Buffering, TablesLoadConcurrently) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open();
  box().inject("load:hold,times=2");
  write_pair(sink.writer(0), 1);
  sink.writer(0).request_flush();
  EXPECT_TRUE(wait_until([&] { return box().stats().held_requests == 2; }));
  box().release();
  sink.close();
}

TEST_P(AnyMode, AnIdleSinkOpensNoTransaction) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open({{kInterval, "1"}});
  write_pair(sink.writer(0), 1, 0, false);
  sink.writer(0).abort_transaction(0);
  sink.writer(0).end_transaction(0);
  sink.close();
  EXPECT_THAT(box().requests(RequestKind::kBegin), IsEmpty());
}

TEST_F(Buffering, SubtasksCommitIndependently) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  Config settings = config();
  settings.parallelism = 4;
  auto sink = Sink::open(settings);
  std::set<Writer*> chosen;
  for (int key = 0; key < 100; ++key) chosen.insert(&sink.writer_for(std::to_string(key)));
  EXPECT_EQ(chosen.size(), 4U);
  EXPECT_EQ(&sink.writer_for(""), &sink.writer(2)) << "the choice is promised across releases";

  box().inject("commit:hold");
  write_pair(sink.writer(0), 1);
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  write_pair(sink.writer(1), 2);
  sink.writer(1).flush();
  EXPECT_THAT(log_numbers(), ElementsAre("2"));
  box().release();
  sink.flush();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
}

TEST_F(Buffering, ADestructorCommitsOrTellsOfTheLoss) {
  {
    auto sink = open();
    write_pair(sink.writer(0), 1);
    write_pair(sink.writer(0), 2, 5, false);
  }
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  EXPECT_THAT(logged(), AllOf(HasSubstr("not stored"), HasSubstr("partition 5, place 4")));

  const auto without_a_log = [&] {
    auto sink = Sink::open(config());
    write_pair(sink.writer(0), 3, 5, false);
  };
  EXPECT_THAT(failure_of(without_a_log), fails(65, "never ended"));
}

TEST_F(Buffering, CancelWakesABlockedFlushAndFailsItsCompletions) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open();
  box().inject("commit:hold");
  std::atomic<int> told = 0;
  write_pair(sink.writer(0), 1, 0, false);
  sink.writer(0).end_transaction(0, {}, [&](const Error* error) { told = error != nullptr ? error->exit_code() : -1; });
  std::thread canceller([&] {
    EXPECT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
    sink.cancel();
  });
  EXPECT_THAT(failure_of([&] { sink.flush(); }), fails(69, "cancelled"));
  canceller.join();
  EXPECT_EQ(told, 69);
}

TEST_F(Buffering, TheHostKeepsItsSignalDispositions) {
  const auto handler = [](int) {};
  const auto before = std::signal(SIGPIPE, handler);
  open().close();
  EXPECT_EQ(std::signal(SIGPIPE, before), +handler);
}

}  // namespace starsink::test
