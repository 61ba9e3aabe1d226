#include <atomic>
#include <random>

#include "sink/fixture.h"

namespace starsink::test {

/// Batches with more tables than the cluster has scan threads. The keyless tables w0, w1 and so on hold the number of
/// the source transaction that wrote each row.
class Wide : public SinkFixture {
 protected:
  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }

  void start_with(int count, sandbox::Options options) {
    start(std::move(options));
    for (int i = 0; i < count; ++i) {
      server().execute(fmt::format("CREATE TABLE w{} (n INT) DUPLICATE KEY (n) DISTRIBUTED BY HASH (n)", i));
      every_row_ += fmt::format("{}SELECT n FROM w{}", i == 0 ? "" : " UNION ALL ", i);
    }
  }
  /// So that a hang fails a test in seconds.
  static Settings brisk(Settings more = {}) {
    more.insert({{"sink.request.timeout", "20s"}, {"sink.transaction.timeout", "20s"}, {"sink.retry.timeout", "20s"}});
    return more;
  }
  void write(Writer& writer, int table_number, int n, const Tags& tags) {
    writer.upsert(table(writer, fmt::format("w{}", table_number)), fmt::format(R"({{"n":{}}})", n), tags);
  }
  /// Source transaction n, over `width` tables in a row.
  void write_transaction(Writer& writer, int n, int first_table, int width, int count) {
    for (int i = 0; i < width; ++i)
      write(writer, (first_table + i) % count, n, {.partition = 0, .txn_end = i + 1 == width, .place = 100U + n});
  }
  void write_records(Writer& writer, int records, int count) {
    for (int n = 1; n <= records; ++n) {
      write(writer, n % count, n, {.partition = writer.partition("p")});
      writer.end_record(writer.partition("p"), Position{static_cast<uint64_t>(n), fmt::format("at:{};", n)});
    }
  }
  /// "rows|distinct numbers|highest number" over all the tables.
  std::string totals() {
    return rows("SELECT COUNT(*), COUNT(DISTINCT n), MAX(n) FROM (" + every_row_ + ") AS a").at(0);
  }
  /// Fails if any commit leaves anything but whole transactions 1 to n, of `width` rows each.
  void expect_whole_transactions_in_order(int width) {
    box().on_commit([this, width](const sandbox::Commit&) {
      const std::string seen = totals();
      const long highest = std::strtol(seen.substr(seen.rfind('|') + 1).c_str(), nullptr, 10);
      if (highest > 0) {
        EXPECT_EQ(seen, fmt::format("{0}|{1}|{1}", highest * width, highest));
      }
    });
  }

 private:
  std::string every_row_;
};

TEST_F(Wide, TwoHundredTablesLoadOnSixtyFourThreadsWithNoTransactionSplit) {
  start_with(200, {.version = "4.0.9", .scan_threads = 64, .backends = 1});
  expect_whole_transactions_in_order(5);
  auto sink = open(brisk());
  std::mt19937 random(1);
  for (int n = 1; n <= 80; ++n)
    write_transaction(sink.writer(0), n, n <= 40 ? n * 5 : static_cast<int>(random() % 200), 5, 200);
  sink.close();
  EXPECT_EQ(totals(), "400|80|80");
  EXPECT_EQ(box().stats().most_open_tables, 48U) << "a quarter of the threads stay free, and no more";
  EXPECT_THAT(sink.stats().retries, IsEmpty());
  EXPECT_THAT(logged(), AllOf(HasSubstr("200 tables"), HasSubstr("pipeline_connector_scan_thread_num_per_cpu")));
}

TEST_F(Wide, AClusterWithRoomTakesABatchUnderOneLabel) {
  start_with(60, {.scan_threads = 64});
  auto sink = open();
  for (int n = 1; n <= 30; ++n) write_transaction(sink.writer(0), n, n * 2, 2, 60);
  sink.close();
  EXPECT_EQ(sink.stats().commits, 1U);
  EXPECT_EQ(logged(), "");
}

TEST_F(Wide, SubtasksShareTheThreads) {
  start_with(24,
             {.version = "4.0.9", .commit_delay = std::chrono::milliseconds(50), .scan_threads = 16, .backends = 1});
  Config settings = config(brisk());
  settings.parallelism = 4;
  auto sink = Sink::open(settings);
  for (int n = 1; n <= 48; ++n) write_transaction(sink.writer(n % 4), n, n * 5, 3, 24);
  sink.close();
  EXPECT_EQ(totals(), "144|48|48");
  EXPECT_LE(box().stats().most_open_tables, 12U);
  EXPECT_THAT(sink.stats().retries, IsEmpty());
}

TEST_F(Wide, ARestartFreesTheThreadsThatADeadProcessHolds) {
  start_with(12, {.version = "4.0.9", .scan_threads = 16, .backends = 1});
  auto dead = open();
  box().inject("commit:hold");
  write_transaction(dead.writer(0), 1, 0, 12, 12);
  dead.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  dead.cancel();

  auto sink = open(brisk());
  write_transaction(sink.writer(0), 1, 0, 12, 12);
  sink.close();
  EXPECT_EQ(totals(), "12|1|1");
  EXPECT_THAT(sink.stats().retries, IsEmpty());
}

TEST_F(Wide, WithoutThePrivilegeItAssumesASmallClusterUnlessTold) {
  start_with(40, {.backends = 1, .allow_operate = false});
  for (const auto& [given, most] : {std::pair{"0", 24U}, {"30", 30U}}) {
    auto sink = open({{"sink.transaction.multi-table.max-open-tables", given}});
    for (int n = 0; n < 40; ++n) write_transaction(sink.writer(0), n, n, 1, 40);
    sink.close();
    EXPECT_EQ(box().stats().most_open_tables, most);
  }
  EXPECT_THAT(logged(), HasSubstr("OPERATE ON SYSTEM"));
}

TEST_F(Wide, CheckNamesTheServerSetting) {
  start_with(0, {.scan_threads = 8, .backends = 1});
  std::vector<TableName> names(7, {"test", "orders"});
  EXPECT_THAT(check_server(config(), names, hooks()), IsEmpty());
  EXPECT_THAT(logged(), AllOf(HasSubstr("7 tables"), HasSubstr("up to 6 tables"),
                              HasSubstr("pipeline_connector_scan_thread_num_per_cpu")));
}

TEST_F(Wide, OneTransactionPastTheThreadsGetsAClearError) {
  start_with(16, {.version = "4.0.9", .scan_threads = 16, .backends = 1});
  auto sink = open(brisk());
  write_transaction(sink.writer(0), 1, 0, 15, 16);
  write_transaction(sink.writer(0), 2, 0, 16, 16);
  EXPECT_THAT(failure_of([&] { sink.close(); }),
              fails(78, "place 102", "16 tables", "16 scan threads", "pipeline_connector_scan_thread_num_per_cpu"));
  EXPECT_EQ(totals(), "15|1|1") << "one that fits goes alone, though it is past the usual share";
}

class Stalling : public Wide {
 protected:
  /// The retry timeout is shorter than two stalls, as it nearly is by default.
  Sink open_impatient() {
    return open({{"sink.request.timeout", "1500ms"}, {"sink.transaction.timeout", "3s"}, {"sink.retry.timeout", "2s"}});
  }
};

TEST_F(Stalling, AnUnknownCapacityIsFoundByHalving) {
  start_with(20, {.version = "4.0.9", .scan_threads = 6, .backends = 1, .allow_operate = false});
  expect_whole_transactions_in_order(2);
  auto sink = open_impatient();
  for (int n = 1; n <= 40; ++n) write_transaction(sink.writer(0), n, n * 2, 2, 20);
  sink.close();
  EXPECT_EQ(totals(), "80|40|40");
  EXPECT_THAT(logged(), HasSubstr("so 12 are now open at once"));
}

TEST_F(Stalling, AFullQueryQueueMakesTheNextAttemptNarrower) {
  start_with(12, {.query_queue_slots = 7});
  auto sink = open_impatient();
  write_records(sink.writer(0), 120, 12);
  sink.close();
  EXPECT_EQ(totals(), "120|120|120");
  EXPECT_THAT(logged(), HasSubstr("enable_query_queue_load"));
}

TEST_F(Stalling, OneTransactionThatKeepsStallingGetsAClearError) {
  start_with(30, {.version = "4.0.9", .scan_threads = 8, .backends = 1, .allow_operate = false});
  auto sink = open_impatient();
  write_transaction(sink.writer(0), 1, 0, 30, 30);
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(78, "30 tables", "pipeline_connector_scan_thread_num_per_cpu"));
}

class Halving : public BothModes {};
INSTANTIATE_TEST_SUITE_P(Sink, Halving, testing::Bool(), mode_name);

TEST_P(Halving, TheFirstTimeoutOrLostLoadHalvesTheBatch) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  for (const char* fault : {"commit:load-timeout", "load:lose-request", "commit:lose-request"}) {
    server().execute("TRUNCATE TABLE log");
    std::vector<uint64_t> sizes;
    auto sink = Sink::open(config(), {.on_commit = [&](const CommitReport& commit) { sizes.push_back(commit.rows); }});
    box().inject(fault);
    for (int n = 0; n < 8; ++n) sink.writer(0).upsert(table(sink.writer(0), "log"), fmt::format(R"({{"n":{}}})", n));
    sink.close();
    EXPECT_THAT(sizes, ElementsAre(4, 4)) << fault;
    EXPECT_EQ(log_numbers().size(), 8U);
  }
}

TEST_F(Wide, RowsWithoutTransactionsGoSomeTablesAtATime) {
  start_with(200, {.scan_threads = 64, .backends = 1});
  auto sink = open(brisk());
  Writer& writer = sink.writer(0);
  for (int n = 1; n <= 2000; ++n)
    writer.upsert(table(writer, fmt::format("w{}", n % 200)), fmt::format(R"({{"n":{}}})", n));
  sink.close();
  EXPECT_EQ(totals(), "2000|2000|2000");
  EXPECT_EQ(sink.stats().commits, 5U);
}

TEST_F(Wide, RecordsAreAcknowledgedOnlyOnceEveryTableHasThem) {
  start_with(6, {});
  auto sink = open({{"sink.transaction.multi-table.max-open-tables", "2"}});
  Writer& writer = sink.writer(0);
  std::atomic<int> acknowledged = 0;
  for (int n = 1; n <= 12; ++n) {
    write(writer, n % 6, n, {.partition = 0});
    writer.end_record(0, {}, [&](const Error* error) { acknowledged += error == nullptr ? 1 : 0; });
  }
  box().inject("commit:hold,skip=2");
  writer.request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  EXPECT_EQ(acknowledged, 0);
  box().release();
  sink.close();
  EXPECT_EQ(acknowledged, 12);
}

TEST_F(Wide, EachCopyOfARecordIsStoredOrSetAsideButNotBoth) {
  start_with(4, {});
  int set_aside = 0;
  const auto count_rows = [&](const Rejection& rejection) {
    rejection.for_each_row([&](const RejectedRow&) { ++set_aside; });
    return Verdict::kSkip;
  };
  auto sink = Sink::open(config({{"sink.transaction.multi-table.max-open-tables", "1"}}), {.on_rejected = count_rows});
  box().inject("reject-rows,text=666");
  for (int bad = 0; bad < 4; ++bad) {
    for (int i = 0; i < 4; ++i) write(sink.writer(0), i, i == bad ? 666 : 1, {.partition = 0});
    sink.writer(0).end_record(0);
  }
  sink.close();
  EXPECT_EQ(totals(), "6|1|1");
  EXPECT_EQ(set_aside, 10);
}

TEST_F(Wide, ExactlyOnceResumesBetweenTheLabelsOfOneBatch) {
  start_with(12, {});
  const auto run = [&](const char* open_tables, int records, int commits_before_crash) {
    auto sink = Sink::open(exactly_once({{"sink.transaction.multi-table.max-open-tables", open_tables}}));
    Writer& writer = sink.writer(0);
    writer.claim("p");
    write_records(writer, records, 12);
    if (commits_before_crash == 0) return sink.close();
    box().inject(fmt::format("begin:hold,skip={}", commits_before_crash));
    writer.request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
    sink.cancel();
    box().release();
  };
  run("5", 120, 1);
  EXPECT_THAT(totals(), testing::StartsWith("30|30|"));
  EXPECT_EQ(read_progress(exactly_once()).at(0).ahead, (Position{120, "at:120;"}));
  // Other tables get ahead by less, and then the position passes one partial commit but not the other.
  run("6", 60, 1);
  EXPECT_THAT(totals(), testing::StartsWith("50|50|"));
  run("4", 84, 0);
  EXPECT_EQ(read_progress(exactly_once()).at(0).position, (Position{84, "at:84;"}));
  run("100", 132, 0);
  EXPECT_EQ(totals(), "132|132|132");
  EXPECT_THAT(rows("SELECT format_version, note FROM starsink_progress"), ElementsAre("1|at:132;"));
}

TEST_F(Wide, ARepeatedTruncateWipesNoTableThatWasAhead) {
  start_with(4, {});
  const auto run = [&](bool crashes) {
    auto sink = Sink::open(exactly_once({{"sink.transaction.multi-table.max-open-tables", "3"}}));
    Writer& writer = sink.writer(0);
    const Partition partition = writer.partition("p");
    writer.claim("p");
    for (int i = 0; i < 4; ++i) writer.truncate(table(writer, fmt::format("w{}", i)), {.partition = partition});
    writer.end_record(partition, Position{0});
    write_records(writer, 8, 4);
    if (!crashes) return sink.close();
    box().inject("begin:hold,skip=2");
    writer.request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
    sink.cancel();
    box().release();
  };
  run(true);
  run(false);
  EXPECT_EQ(totals(), "8|8|8");
}

}  // namespace starsink::test
