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
  void expect_loaded_once(int partitions) {
    dir.write("input.ndjson", ended(1, "a") + log_rows(2, 2, R"(,"partition":"b")") + empty_transactions(partitions) +
                                  ended(3, "a") + ended(4, "b") + ended(5, "c"));
    EXPECT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(logged(), "1-5");
    dir.append("input.ndjson", ended(6, "a") + ended(7, "d"));
    EXPECT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(logged(), "1-7");
  }
};

TEST_F(ManyPartitions, EndedOnesLoadOnceUnderAtLeastOnce) {
  expect_loaded_once(kSanitized ? 20 : kMostOpen + 1);  // Each takes a query.
}

TEST_F(ManyPartitions, EndedOnesLoadOnceUnderExactlyOnce) {
  exactly_once();
  expect_loaded_once(kMostOpen + 1);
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
    exactly_once();
    source["follow"] = "true";
    sink[kInterval] = "20";
  }
  void rotate(const std::string& next) {
    std::filesystem::rename(dir.path("input.ndjson"), dir.path("input.ndjson.1"));
    dir.write("input.ndjson", next);
  }
};

TEST_F(ManyPartitionsInRotation, AForgottenOneComesBackAndAnOpenOneGoesOn) {
  dir.write("input.ndjson", log_rows(2, 2, R"(,"partition":"b")") + empty_transactions(kMostOpen) + ended(1, "a") +
                                empty_transactions(1));
  auto process = start();
  ASSERT_TRUE(becomes_logged("1")) << process->err();
  rotate(ended(3, "a") + ended(4, "b"));
  ASSERT_TRUE(becomes_logged("1-4")) << process->err();
  stop(*process);

  dir.append("input.ndjson", ended(5, "a") + ended(6, "b"));
  process = start();
  EXPECT_TRUE(becomes_logged("1-6")) << process->err();
  stop(*process);
}

TEST_F(ManyPartitionsInRotation, AnUnreadableLineCostsEachOnlyOneTransaction) {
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
