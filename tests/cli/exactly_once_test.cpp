#include <fmt/format.h>

#include <csignal>
#include <random>
#include <thread>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

using sandbox::RequestKind;

class ExactlyOnce : public CliTest {
 protected:
  ExactlyOnce() {
    exactly_once();
    create_log();
  }

  /// `status --json`, through a jq filter.
  std::string status(const std::string& filter) {
    return std::string(trim(run_process({"jq", "-c", filter}, starsink("status", {"--json"}).out).out));
  }

  static std::string transaction(int partition, int first, int last) {
    const std::string tag = fmt::format(R"(,"partition":{})", partition);
    return log_rows(first, last - 1, tag) + log_rows(last, last, tag + R"(,"txn_end":true)");
  }
};

TEST_F(ExactlyOnce, FinishedFileLoadsNothingAndAGrownOneResumesAnywhere) {
  const std::string first = log_rows(1, 5);
  dir.write("input.ndjson", first.substr(0, first.size() - 1));
  ASSERT_THAT(starsink("run"), exits(0));
  const Finished again = starsink("run", {"--json"});
  EXPECT_THAT(again, exits(0, IsEmpty()));
  EXPECT_THAT(again.out, HasSubstr(R"({"rows":0,)"));

  dir.write("elsewhere/input.ndjson", log_rows(1, 9));
  pipeline["parallelism"] = "3";
  sink["sink.label-prefix"] = "other";
  pipeline_file("elsewhere");
  EXPECT_THAT(run_process({starsink_binary(), "run", "pipeline.yaml"}, {}, {.directory = dir.path("elsewhere")}),
              exits(0));
  EXPECT_EQ(logged(), "1-9");
}

// Later releases must go on matching this note, or every stored file position is refused after an upgrade.
TEST_F(ExactlyOnce, FingerprintKeepsItsStoredForm) {
  dir.write("input.ndjson", log_rows(1, 2));
  ASSERT_THAT(starsink("run"), exits(0));
  const Rows stored = server.rows("SELECT partition_name, source_offset, note FROM starsink_progress");
  // The three free characters stand for the inode.
  EXPECT_THAT(stored, testing::ElementsAre(testing::ElementsAre(
                          "input.ndjson", "75", testing::MatchesRegex("2:5WU9a9tCNn;f5WU...EjIJERG6aBi2h26aBi2h2"))));
}

TEST_F(ExactlyOnce, CsvResumesBehindItsHeader) {
  source = {{"type", "file"}, {"format", "csv"}, {"path", "log.csv"}, {"table", "public.log"}};
  dir.write("log.csv", "note,id\na,1\nb,2\n");
  ASSERT_THAT(starsink("run"), exits(0));
  dir.append("log.csv", "c,3\n");
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-3");
}

TEST_F(ExactlyOnce, ResumesAtABadLineOnceItIsFixed) {
  dir.write("input.ndjson", log_rows(1, 2) + "{oops}\n" + log_rows(4, 4));
  ASSERT_THAT(starsink("run"), exits(65));
  dir.write("input.ndjson", log_rows(1, 4));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-4");
}

TEST_F(ExactlyOnce, InterleavedPartitionsEachSkipToTheirOwnPlace) {
  source["transactions"] = "marked";
  pipeline["parallelism"] = "2";
  dir.write("input.ndjson",
            transaction(1, 1, 2) + log_rows(3, 3, R"(,"partition":1)") + transaction(2, 5, 6) + transaction(3, 7, 7));
  ASSERT_THAT(starsink("run"), exits(65, HasSubstr("partition 1")));
  EXPECT_EQ(logged(), "1-2 5-7");
  dir.append("input.ndjson", transaction(2, 8, 9) + transaction(1, 4, 4));
  pipeline["parallelism"] = "5";
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-9");
}

TEST_F(ExactlyOnce, EditedOrShortenedFileIsNamedAndNothingOfItIsLoaded) {
  source["transactions"] = "marked";
  const std::string start = transaction(1, 1, 5000);
  const std::string end = transaction(2, 5002, 9999);
  dir.write("input.ndjson", start + transaction(2, 5001, 5001) + end);
  ASSERT_THAT(starsink("run"), exits(0));

  const auto run_on = [&](const std::string& content) {
    dir.write("input.ndjson", content);
    return starsink("run");
  };
  const auto replaced = exits(65, HasSubstr("input.ndjson: this file was replaced"));
  const auto cut_short = exits(65, HasSubstr("input.ndjson: this file was cut short"));
  EXPECT_THAT(run_on(start + transaction(1, 7777, 7777) + end), replaced) << "the same start, end and length";
  EXPECT_THAT(run_on(start), cut_short);
  EXPECT_EQ(logged(), "1-9999");

  EXPECT_THAT(starsink("reset", {"--partition", "input.ndjson", "--yes"}), exits(0));
  EXPECT_THAT(run_on(transaction(1, 10'000, 10'001)), exits(0));
  EXPECT_EQ(logged(), "1-10001");
}

TEST_F(ExactlyOnce, RefusesAPipeThatCannotResume) {
  EXPECT_THAT(starsink("run", {"--input", "-"}, log_rows(1, 1)), exits(78, HasSubstr("stdin is a pipe")));
  EXPECT_EQ(logged(), "");
}

TEST_F(ExactlyOnce, NamesAFileByItsPathFromTheFirstWildcard) {
  dir.write("a/part", log_rows(1, 1));
  dir.write("b/part", log_rows(2, 2));
  EXPECT_THAT(starsink("run", {"--input", dir.path("*/part")}), exits(0));
  EXPECT_EQ(status("[.partitions[].partition] | sort"), R"(["a/part","b/part"])");
}

TEST_F(ExactlyOnce, SaysWhatItLacks) {
  dir.write("input.ndjson", "");
  pipeline.erase("name");
  EXPECT_THAT(starsink("run"), exits(78, HasSubstr("pipeline.name")));
  exactly_once();
  sink[kMultiTable] = "false";
  EXPECT_THAT(starsink("run"), exits(78, HasSubstr(kMultiTable)));
}

TEST_F(ExactlyOnce, OverlappingWal2jsonIsSafeFromFilesAndPipes) {
  source["format"] = "wal2json";
  dir.write("input.ndjson", pgbench_transactions(0, 100));
  ASSERT_THAT(starsink("run"), exits(0));
  ASSERT_THAT(starsink("run", {"--input", "-"}, pgbench_transactions(50, 150) + pgbench_transactions(120, 200)),
              exits(0));
  dir.write("wal", pgbench_transactions(250, 300));
  dir.write("wal.1", pgbench_transactions(190, 260));
  ASSERT_THAT(starsink("run", {"--input", dir.path("wal*")}), exits(0));
  expect_pgbench_tables();
  EXPECT_THAT(starsink("status").out, testing::ContainsRegex("wal2json +0/[0-9A-F]+ "));
}

TEST_F(ExactlyOnce, UnlistedFileKeepsItsPlaceAsATombstoneUntilItExpires) {
  const std::string a = dir.write("a", log_rows(1, 2));
  const std::string b = dir.write("b", log_rows(4, 4));
  const std::string tombstones = "[.partitions[] | select(.tombstone) | .partition]";
  ASSERT_THAT(starsink("run", {"--input", a}), exits(0));
  ASSERT_THAT(starsink("run", {"--input", b}), exits(0));
  EXPECT_EQ(status(tombstones), R"(["a"])");
  EXPECT_THAT(starsink("status").out, HasSubstr("tombstone, retired 20"));

  dir.append("a", log_rows(3, 3));
  ASSERT_THAT(starsink("run", {"--input", a, "--input", b}), exits(0));
  EXPECT_EQ(logged(), "1-4");
  EXPECT_EQ(status(tombstones), "[]");

  source["removed-partitions.retention"] = "0";
  ASSERT_THAT(starsink("run", {"--input", b}), exits(0, HasSubstr("tombstone")));
  EXPECT_EQ(status("[.partitions[].partition]"), R"(["b"])");
}

TEST_F(ExactlyOnce, ResetAsksFirstAndForgetsOnePartitionOrAll) {
  EXPECT_THAT(starsink("status").out, HasSubstr("no stored positions"));
  source["path"] = "in/*";
  dir.write("in/a", log_rows(1, 1));
  dir.write("in/ab", log_rows(5, 5));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(status("[.job, (.partitions[0] | .position, .epoch > 0, .owner != null)]"),
            fmt::format(R"(["job",{},true,true])", log_rows(1, 1).size() - 1));

  EXPECT_THAT(starsink("reset"), exits(64, HasSubstr("--yes")));
  EXPECT_THAT(starsink("reset", {}, "n\n"), exits(64));
  EXPECT_THAT(starsink("reset", {"--partition", "z", "--yes"}), exits(64, HasSubstr("no partition 'z'")));
  EXPECT_THAT(starsink("reset", {"--partition", "a"}, "y\n"), exits(0));
  EXPECT_EQ(status("[.partitions[].partition]"), R"(["ab"])");
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1 1 5");
  EXPECT_THAT(starsink("reset", {"--yes"}), exits(0));
  EXPECT_EQ(status(".partitions"), "[]");
}

TEST_F(ExactlyOnce, SecondProcessMakesTheFirstExit75) {
  source["follow"] = "true";
  dir.write("input.ndjson", log_rows(1, 3));
  const auto first = start();
  ASSERT_TRUE(becomes_logged("1-3"));
  const std::string owner = status(".partitions[0].owner");
  const auto second = start();
  ASSERT_TRUE(wait_until([&] { return status(".partitions[0].owner") != owner; }));
  dir.append("input.ndjson", log_rows(4, 6));
  EXPECT_EQ(first->wait(), 75) << first->err();
  ASSERT_TRUE(becomes_logged("1-6"));
  stop(*second);
}

class PausedInACommit : public ExactlyOnce, public testing::WithParamInterface<const char*> {};

TEST_P(PausedInACommit, FirstProcessDoublesNoRow) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  source["follow"] = "true";
  dir.write("input.ndjson", log_rows(1, 3));
  const auto first = start();
  ASSERT_TRUE(becomes_logged("1-3"));
  server.sandbox().inject(GetParam());
  dir.append("input.ndjson", log_rows(4, 6));
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests == 1; }));
  first->signal(SIGSTOP);

  dir.append("input.ndjson", log_rows(7, 9));
  source["follow"] = "false";
  ASSERT_THAT(starsink("run"), exits(0));
  server.sandbox().release();
  first->signal(SIGCONT);
  EXPECT_EQ(first->wait(), 75) << first->err();
  EXPECT_EQ(logged(), "1-9");
}

INSTANTIATE_TEST_SUITE_P(At, PausedInACommit,
                         testing::Values("begin:hold", "load:hold-reply", "commit:hold", "commit:hold-reply"));

// The stream grows between kills, so that each process has rows to load. Each kill comes up to 3 ms after the
// server has seen a given number of requests of one kind.
TEST_F(ExactlyOnce, FiftyKillsUnderFaultsLeaveExactlyTheExpectedTables) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  constexpr int kKills = 50;
  constexpr int kStep = 300 / kKills;
  const std::vector<std::pair<RequestKind, unsigned>> moments{{RequestKind::kAny, 60},   {RequestKind::kStreamLoad, 1},
                                                              {RequestKind::kBegin, 2},  {RequestKind::kLoad, 12},
                                                              {RequestKind::kCommit, 1}, {RequestKind::kCommit, 3}};
  source["format"] = "wal2json";
  source["follow"] = "true";
  sink[kBufferSize] = "8kb";
  auto& sandbox = server.sandbox();
  sandbox.configure([](sandbox::Options& options) { options.fault_rate = 0.02; });
  watch_pgbench_sums();
  const auto history_rows = [&] {
    return server.rows("SHOW TABLES LIKE 'pgbench_history'").empty()
               ? 0
               : std::stoi(server.value("SELECT COUNT(*) FROM pgbench_history"));
  };

  std::mt19937 random(20260131);
  int killed_with_rows_left = 0;
  for (int kill = 1; kill <= kKills; ++kill) {
    dir.append("input.ndjson", pgbench_transactions((kill - 1) * kStep, kill * kStep));
    const auto [kind, most] = moments[random() % moments.size()];
    const size_t count = 1 + random() % most;
    sandbox.clear_requests();
    const auto process = start();
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    for (int polls = 1; sandbox.requests(kind).size() < count; ++polls) {
      if (polls % 50 == 0 && history_rows() >= kill * kStep) break;
      ASSERT_TRUE(process->running() && std::chrono::steady_clock::now() < deadline) << process->err();
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    process->signal(SIGKILL);
    ASSERT_EQ(process->wait(), 128 + SIGKILL) << process->err();
    killed_with_rows_left += history_rows() < kill * kStep ? 1 : 0;
  }
  source["follow"] = "false";
  ASSERT_THAT(starsink("run"), exits(0));
  expect_pgbench_tables();
  EXPECT_EQ(torn_commits, 0);
  EXPECT_GT(killed_with_rows_left, 10);
  EXPECT_GT(sandbox.stats().faults_injected, 0U);
}

}  // namespace
}  // namespace starsink::test
