// Inputs whose form, and not their size, could take the process past the memory bound.

#include <fmt/format.h>

#include <random>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

/// Under a sanitizer there is no bound, and smaller inputs take the same paths.
class Growth : public CliTest {
 protected:
  static constexpr size_t kBuffer = size_t{1} << 20;
  static constexpr int kMostPartitions = 2048 + 64;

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
  for (int i = 0; i < (kSanitized ? 50'000 : 1'500'000); ++i) input += "1,";
  input += "1]}}\n";
  EXPECT_THAT(run_bounded(input, input.size(), {"--dry-run"}), exits(0));
}

TEST_F(Growth, APartitionPastTheLimitStopsTheRunAndTheRemedyWorks) {
  source["transactions"] = "marked";
  create_log();
  std::string input = log_rows(1, 1, R"(,"txn_end":true)");
  for (int id = 1; id < kMostPartitions; ++id) input += fmt::format("{{\"partition\":{},\"txn_end\":true}}\n", id);
  input += log_rows(2, 2, R"(,"partition":7,"txn_end":true)") + log_rows(3, 3, R"(,"partition":"z","txn_end":true)");
  exactly_once();  // It asks the server nothing about a partition without rows.
  EXPECT_THAT(run_bounded(input, 100),
              exits(78, AllOf(HasSubstr("input.ndjson:2114"), HasSubstr("'z' is one more than the 2112"))));
  EXPECT_EQ(logged(), "1-2");

  sink[kBufferSize] = std::to_string(kBuffer + (16 << 10));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-3");
}

}  // namespace
}  // namespace starsink::test
