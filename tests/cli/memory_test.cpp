#include <fmt/format.h>

#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

/// Each input is larger than the bound, so that holding it would fail the test. Under a sanitizer there is no bound,
/// and smaller inputs take the same paths.
class Memory : public CliTest {
 protected:
  static constexpr size_t kBuffer = kSanitized ? kMiB : 8 * kMiB;
  static constexpr size_t kRowSize = 16 * 1024;
  static constexpr size_t kRows = 10 * kBuffer / kRowSize;

  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    sink[kBufferSize] = std::to_string(kBuffer);
    sink[kInterval] = "1000";
    sink["sink.spill-directory"] = dir.path("spill");
    std::filesystem::create_directory(dir.path("spill"));
    server.sandbox().configure([](sandbox::Options& options) { options.discard_rows = true; });
  }

  void write_input(size_t table_count, size_t rows = kRows, size_t row_size = kRowSize) {
    for (size_t i = 0; i < table_count; ++i) {
      server.create_table(fmt::format("t{}", i), "id BIGINT NOT NULL, note JSON", "id");
    }
    const std::string note(row_size, 'x');
    for (size_t id = 0; id < rows; ++id) {
      dir.append("input.ndjson", fmt::format("{{\"table\":\"public.t{}\",\"row\":{{\"id\":{},\"note\":[\"{}\"]}}}}\n",
                                             id % table_count, id, note));
    }
  }

  Finished expect_bounded_run(size_t rows = kRows, size_t longest_line = kRowSize, size_t table_bytes = 0) {
    Finished run = starsink("run", {"--json"});
    EXPECT_THAT(run, exits(0));
    EXPECT_THAT(run.out, HasSubstr(fmt::format("{{\"rows\":{},", rows)));
    EXPECT_GT(server.sandbox().stats().bytes_loaded, rows * longest_line);
    RecordProperty("peak_rss_mib", std::to_string(run.peak_rss_bytes / kMiB));
    if (!kSanitized) {
      EXPECT_LT(run.peak_rss_bytes, 2 * kBuffer + 48'000'000 + 6 * longest_line + table_bytes);
    }
    return run;
  }
};

TEST_F(Memory, IsBoundedWithOneTableAndASlowServer) {
  write_input(1);
  server.sandbox().inject("commit:delay,delay=1500");
  server.sandbox().configure([](sandbox::Options& options) { options.reply_delay = std::chrono::milliseconds(10); });
  expect_bounded_run();
}

TEST_F(Memory, IsBoundedWithTwoThousandTables) {
  constexpr size_t kTables = kSanitized ? 100 : 2000;
  write_input(kTables);
  // The manual adds 1 KB for each of a table's two columns.
  expect_bounded_run(kRows, kRowSize, kTables * 2 * 1000);
}

TEST_F(Memory, IsBoundedWithLongLines) {
  write_input(1, 16, kBuffer);
  expect_bounded_run(16, kBuffer);
}

TEST_F(Memory, TransactionOfTenBuffersSpillsAndCommitsWhole) {
  source["transactions"] = "marked";
  write_input(2);
  dir.append("input.ndjson", "{\"txn_end\":true}\n");
  EXPECT_THAT(expect_bounded_run().out, Not(HasSubstr("\"spilled_bytes\":0")));
  EXPECT_EQ(server.sandbox().stats().labels_committed, 1U);
}

TEST_F(Memory, SpillFilesAreGoneAfterACrash) {
  source["transactions"] = "marked";
  source["follow"] = "true";
  sink[kBufferSize] = "64kb";
  write_input(1, 100);
  const auto process = start();
  const auto holds_spill_file = [&] {
    std::error_code closed;
    for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", process->pid()))) {
      if (contains(std::filesystem::read_symlink(entry, closed).native(), dir.path("spill/"))) return true;
    }
    return false;
  };
  ASSERT_TRUE(wait_until(holds_spill_file)) << process->err();
  process->signal(SIGKILL);
  process->wait();
  EXPECT_TRUE(std::filesystem::is_empty(dir.path("spill")));
}

TEST_F(Memory, SpillThatCannotGrowIsAClearError) {
  source["transactions"] = "marked";
  sink[kBufferSize] = "64kb";
  write_input(1, 100);
  EXPECT_THAT(run_process({"prlimit", "--fsize=200000", starsink_binary(), "run", pipeline_file()}),
              exits(74, HasSubstr("spill")));
}

}  // namespace
}  // namespace starsink::test
