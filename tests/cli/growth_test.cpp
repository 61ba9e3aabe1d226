// Inputs whose form, and not their size, could take the process past the memory bound.

#include <fmt/format.h>

#include <filesystem>
#include <random>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

/// Under a sanitizer there is no bound, and smaller inputs take the same paths.
class Growth : public CliTest {
 protected:
  static constexpr size_t kBuffer = size_t{1} << 20;
  static constexpr int kMostOpen = 2048 + 64;
  static constexpr size_t kOwnNameBytes = size_t{128} << 10;

  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    sink[kBufferSize] = std::to_string(kBuffer);
    sink[kInterval] = "1000";
  }

  Finished run_bounded(const std::string& input, size_t longest_line, const Words& options = {}) {
    dir.write("input.ndjson", input);
    Finished run = starsink("run", options);
    RecordProperty("peak_rss_kib", std::to_string(run.peak_rss_bytes >> 10));
    if (!kSanitized) {
      EXPECT_LT(run.peak_rss_bytes, 2 * kBuffer + 48'000'000 + 6 * longest_line);
    }
    return run;
  }
};

TEST_F(Growth, ShortUpdatesKeepLongStoredValues) {
  constexpr int kRows = kSanitized ? 4 : 20;
  server.create_table("t", "id INT NOT NULL, n INT, s VARCHAR(1048576)", "id");
  std::string input;
  for (int id = 0; id < kRows; ++id) {
    server.execute(fmt::format("INSERT INTO t VALUES ({}, 0, '{}')", id, std::string(600'000, 'x')));
    input += fmt::format("{{\"table\":\"public.t\",\"op\":\"update\",\"row\":{{\"id\":{},\"n\":1}}}}\n", id);
  }
  EXPECT_THAT(run_bounded(input, 100), exits(0));
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM t WHERE n = 1 AND length(s) = 600000"), std::to_string(kRows));
}

TEST_F(Growth, EveryRowHasAnotherSetOfColumns) {
  constexpr int kColumns = 200;
  constexpr int kRows = kSanitized ? 100 : 350;
  std::string columns = "id INT NOT NULL";
  for (int column = 0; column < kColumns; ++column) columns += fmt::format(", c{} INT", column);
  server.create_table("t", columns, "id");
  std::mt19937 dice(1);
  std::string input;
  int sum = 0;
  for (int id = 0; id < kRows; ++id) {
    input += fmt::format(R"({{"table":"public.t","row":{{"id":{})", id);
    for (int column = 0; column < kColumns; ++column) {
      if (dice() % 2 == 0) continue;
      input += fmt::format(R"(,"{}{}":{})", id % 2 == 0 ? 'c' : 'C', column, column);
      if (column == 7 || column == 199) sum += column;
    }
    input += "}}\n";
  }
  EXPECT_THAT(run_bounded(input, 2000), exits(0));
  EXPECT_EQ(server.value("SELECT SUM(c7) + SUM(c199) FROM t"), std::to_string(sum));
}

TEST_F(Growth, ALineIsOneLongArray) {
  server.create_table("t", "id INT NOT NULL, a ARRAY<INT>", "id");
  std::string input = R"({"table":"public.t","row":{"id":1,"a":[)";
  for (int i = 0; i < (kSanitized ? 50'000 : 5'000'000); ++i) input += "1,";
  input += "1]}}\n";
  EXPECT_THAT(run_bounded(input, input.size(), {"--dry-run"}), exits(0));
}

/// Inputs with more partitions than a subtask keeps open, or keeps from one file to the next.
class ManyPartitions : public Growth {
 protected:
  void SetUp() override {
    Growth::SetUp();
    if (IsSkipped()) return;
    source["transactions"] = "marked";
    create_log();
  }

  /// A whole transaction of one row.
  static std::string ended(int id, const std::string& partition) {
    return log_rows(id, id, fmt::format(R"(,"partition":"{}","txn_end":true)", partition));
  }
  /// Transactions without rows, about which exactly-once asks the server nothing.
  static std::string empty_transactions(int count, const std::string& prefix = "") {
    std::string input;
    for (int i = 0; i < count; ++i) input += fmt::format("{{\"partition\":\"{}{}\",\"txn_end\":true}}\n", prefix, i);
    return input;
  }
  /// Rows of a table that is not loaded, each of which leaves a transaction open.
  static std::string open_transactions(int count) {
    std::string input;
    for (int i = 0; i < count; ++i)
      input += fmt::format("{{\"table\":\"public.other\",\"row\":{{\"id\":1}},\"partition\":\"{}\"}}\n", i);
    return input;
  }
  /// A row that leaves its transaction open.
  static std::string opened(int id, const std::string& partition) {
    return log_rows(id, id, fmt::format(R"(,"partition":"{}")", partition));
  }
  /// Names of this many bytes together. By default, every new name of the file borrows a slot after them. Long names
  /// get there with the fewest queries.
  static std::string own_names(size_t bytes = kOwnNameBytes) {
    std::string input;
    for (char letter = 'A'; bytes != 0; ++letter) {
      const size_t length = std::min<size_t>(bytes, 16'000);
      input += empty_transactions(1, std::string(length - 1, letter));
      bytes -= length;
    }
    return input;
  }

  void expect_loaded_once() {
    dir.write("input.ndjson", ended(1, "a") + opened(2, "starsink-pool-0") + own_names() + opened(3, "b") +
                                  opened(4, "c") + ended(5, "d") + ended(6, "b") + ended(7, "a") +
                                  ended(8, "starsink-pool-0") + ended(9, "d") + ended(10, "c") + opened(12, "e") +
                                  ended(11, "b"));
    EXPECT_THAT(starsink("run"), exits(65, HasSubstr("partition e, which began at")));
    EXPECT_EQ(logged(), "1-11");
    dir.append("input.ndjson", ended(13, "f") + ended(14, "e") + ended(15, "c"));
    pipeline["parallelism"] = "2";
    EXPECT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(logged(), "1-15");
    EXPECT_THAT(starsink("status").out, AllOf(HasSubstr("/starsink-pool-2"), Not(HasSubstr("/starsink-pool-3"))));
  }
};

TEST_F(ManyPartitions, PooledOnesLoadOnceUnderAtLeastOnce) { expect_loaded_once(); }

TEST_F(ManyPartitions, PooledOnesLoadOnceUnderExactlyOnce) {
  exactly_once();
  expect_loaded_once();
}

TEST_F(ManyPartitions, EndedOnesTakeNoMemory) {
  constexpr int kNames = kSanitized ? 100 : 30'000;
  exactly_once();
  std::string input = empty_transactions(1024, "own");
  for (int id = 1; id <= kNames; ++id) input += ended(id, std::to_string(id));
  EXPECT_THAT(run_bounded(input, 100), exits(0));
  EXPECT_EQ(logged(), fmt::format("1-{}", kNames));
}

TEST_F(ManyPartitions, ANameKeepsItsOrderAcrossSlotsAndFiles) {
  constexpr int kNames = 6;
  exactly_once();
  pipeline["parallelism"] = "3";
  sink[kInterval] = "60000";
  source["path"] = "part*.ndjson";
  server.create_table("t", "id INT NOT NULL, n INT", "id");
  // Each name has two keys, of which the last file writes only the first.
  const auto round = [](int n, int first_id) {
    std::string input;
    for (int i = 0; i < kNames; ++i) {
      input += fmt::format(R"({{"table":"public.t","row":{{"id":{},"n":{}}},"partition":"n{}","txn_end":true}}{})",
                           first_id + i, n, i, '\n');
    }
    return input;
  };
  dir.write("part1.ndjson", round(1, 0) + round(1, kNames));
  dir.write("part2.ndjson", own_names() + "{\"partition\":\"x\",\"txn_end\":false}\n" + round(2, 0) + round(2, kNames) +
                                "{\"partition\":\"x\",\"txn_end\":true}\n" + round(3, kNames));
  dir.write("part3.ndjson", round(3, 0));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM t WHERE n = 3"), std::to_string(2 * kNames));
}

TEST_F(ManyPartitions, ALateNameWithAStoredPositionKeepsIt) {
  exactly_once();
  pipeline["dead-letter"] = "dead.ndjson";
  pipeline["max-line-size"] = "32kb";
  // After a line that is too long, every name gets its own partition, as in release 1.0.0.
  const std::string long_line = R"({"txn_end":)" + std::string(40'000, ' ') + "true}\n";
  dir.write("input.ndjson", ended(1, "a") + long_line + ended(2, "a") + own_names() + ended(3, "b"));
  pipeline["dead-letter.scope"] = "row";
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_THAT(starsink("status").out, Not(HasSubstr("starsink-pool")));

  pipeline["max-line-size"] = "64kb";
  dir.append("input.ndjson", ended(4, "c") + ended(5, "b"));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-5");

  pipeline["max-line-size"] = "32kb";
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("input.ndjson:2: the line is longer than pipeline.max-line-size")));
  EXPECT_EQ(logged(), "1-5");
}

TEST_F(ManyPartitions, AnEditThatMayMoveRowsBetweenSlotsStopsTheRun) {
  const std::string rest = own_names(kOwnNameBytes - 1000) + ended(2, "b") + ended(3, "c");
  dir.write("input.ndjson", ended(1, "a") + empty_transactions(1, std::string(1000, 'x')) + rest);
  EXPECT_THAT(starsink("run"), exits(0));
  dir.write("input.ndjson", ended(1, "a") + rest);
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("replaced or edited")));
  EXPECT_EQ(logged(), "1-3");
}

TEST_F(ManyPartitions, AnUnreadableLineCostsEachPooledOneATransaction) {
  exactly_once();
  pipeline["dead-letter"] = "dead.ndjson";
  pipeline["dead-letter.scope"] = "transaction";
  dir.write("input.ndjson", own_names() + opened(90, "a") + ended(1, "b") + ended(2, "0") + "{unreadable\n" +
                                ended(91, "b") + ended(92, "c") + ended(93, "a") + ended(3, "b") + ended(4, "a"));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-4");
}

TEST_F(ManyPartitions, AnOpenTransactionPastTheLimitStopsTheRunAndTheRemedyWorks) {
  exactly_once();
  source["tables"] = "public.log";
  // The second round has as many open as the first, and one more.
  const std::string input = ended(1, "a") + open_transactions(kMostOpen) + ended(2, "a") +
                            empty_transactions(kMostOpen) + open_transactions(kMostOpen + 1) + ended(3, "a") +
                            empty_transactions(kMostOpen + 1);
  EXPECT_THAT(run_bounded(input, 100), exits(78, AllOf(HasSubstr("partition '2112'"),
                                                       HasSubstr("input.ndjson:6339, is one more than the 2112"))));
  EXPECT_EQ(logged(), "1-2");

  sink[kBufferSize] = std::to_string(kBuffer + (16 << 10));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-3");
}

/// One stream reads a followed file and those that take its name.
class ManyPartitionsInRotation : public ManyPartitions {
 protected:
  void SetUp() override {
    ManyPartitions::SetUp();
    source["follow"] = "true";
    sink[kInterval] = "20";
  }
  void rotate(const std::string& next) {
    std::filesystem::rename(dir.path("input.ndjson"), dir.path("input.ndjson.1"));
    dir.write("input.ndjson", next);
  }

  /// Transactions go from a slot to a first name, from a first name to a late one, and from a slot to a late one.
  void expect_loaded_once_in_rotation() {
    dir.write("input.ndjson",
              opened(2, "a") + own_names() + opened(3, "b") + opened(4, "c") + opened(12, "g") + ended(1, "last"));
    auto process = start();
    ASSERT_TRUE(becomes_logged("1")) << process->err();
    // The first line repeats the last name, which must count here as it does for a run that starts with this file.
    rotate(ended(5, "last") + ended(6, "b") + own_names(kOwnNameBytes - 5) + ended(7, "d") + opened(8, "e") +
           ended(9, "a") + ended(10, "c") + ended(11, "e") + ended(13, "g") + ended(14, "c") + opened(16, "f") +
           ended(15, "d"));
    ASSERT_TRUE(becomes_logged("1-15")) << process->err();
    stop(*process);

    std::filesystem::remove(dir.path("input.ndjson.1"));
    dir.append("input.ndjson", ended(17, "a") + ended(18, "f") + ended(19, "c"));
    process = start();
    EXPECT_TRUE(becomes_logged("1-19")) << logged() << process->err();
    stop(*process);
    EXPECT_EQ(logged(), "1-19");
  }
};

TEST_F(ManyPartitionsInRotation, OpenOnesGoOnUnderAtLeastOnce) { expect_loaded_once_in_rotation(); }

TEST_F(ManyPartitionsInRotation, OpenOnesGoOnUnderExactlyOnce) {
  exactly_once();
  pipeline["parallelism"] = "2";
  expect_loaded_once_in_rotation();
}

TEST_F(ManyPartitionsInRotation, ARestartReturnsForOneThatIsStillOpen) {
  exactly_once();
  dir.write("input.ndjson", opened(2, "a") + opened(4, "b") + own_names() + opened(5, "c") + ended(1, "d"));
  auto process = start();
  ASSERT_TRUE(becomes_logged("1")) << process->err();
  rotate(ended(3, "a"));
  ASSERT_TRUE(becomes_logged("1-3")) << process->err();
  stop(*process);

  // Two outlast the second file, in which another begins.
  dir.append("input.ndjson", opened(6, "b") + opened(10, "e"));
  std::filesystem::rename(dir.path("input.ndjson.1"), dir.path("input.ndjson.2"));
  rotate(ended(7, "b"));
  process = start();
  ASSERT_TRUE(becomes_logged("1-4 6-7")) << process->err();
  stop(*process);

  dir.append("input.ndjson", ended(8, "c"));
  process = start();
  ASSERT_TRUE(becomes_logged("1-8")) << process->err();
  stop(*process);

  dir.append("input.ndjson", ended(9, "e"));
  process = start();
  EXPECT_TRUE(becomes_logged("1-10")) << process->err();
  stop(*process);
}

TEST_F(ManyPartitionsInRotation, OneThatEndedIsNotStoredAgainFromAClosedFile) {
  exactly_once();
  const auto rotate_to = [&](int copy, const std::string& text) {
    std::filesystem::rename(dir.path("input.ndjson"), dir.path(fmt::format("input.ndjson-2026010{}", copy)));
    dir.write("input.ndjson", text);
  };
  dir.write("input.ndjson", opened(4, "p") + ended(1, "d"));
  auto process = start();
  ASSERT_TRUE(becomes_logged("1")) << process->err();
  rotate_to(1, opened(7, "q") + ended(2, "d"));
  ASSERT_TRUE(becomes_logged("1-2")) << process->err();
  rotate_to(2, opened(5, "p") + ended(3, "d"));
  ASSERT_TRUE(becomes_logged("1-3")) << process->err();
  rotate_to(3, ended(6, "p"));
  ASSERT_TRUE(becomes_logged("1-6")) << process->err();
  stop(*process);

  dir.append("input.ndjson", ended(8, "q"));
  process = start();
  EXPECT_TRUE(becomes_logged("1-8")) << process->err();
  stop(*process);
}

TEST_F(ManyPartitionsInRotation, AnUnreadableLineCostsEachOnlyOneTransaction) {
  exactly_once();
  pipeline["dead-letter"] = "dead.ndjson";
  pipeline["dead-letter.scope"] = "transaction";
  dir.write("input.ndjson", ended(1, "a") + "{unreadable\n" + ended(99, "b") + empty_transactions(kMostOpen) +
                                ended(2, "b") + empty_transactions(1));
  auto process = start();
  ASSERT_TRUE(becomes_logged("1-2")) << process->err();
  rotate(empty_transactions(1, "new") + ended(3, "b") + ended(4, "b"));
  EXPECT_TRUE(becomes_logged("1-4")) << process->err();
  stop(*process);
}

}  // namespace
}  // namespace starsink::test
