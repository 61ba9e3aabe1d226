#include <fmt/format.h>

#include <csignal>

#include "base/text.h"
#include "cli/fixture.h"
#include "support/wait.h"

namespace starsink::test {
namespace {

/// A file of unmarked events over 200 keyless tables, and a cluster with 64 scan threads.
class WidePipeline : public CliTest {
 protected:
  static constexpr int kTables = 200;

  WidePipeline() : CliTest({.version = "4.0.9", .scan_threads = 64, .backends = 1}) {}

  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    for (int i = 0; i < kTables; ++i)
      server.execute(fmt::format("CREATE TABLE w{} (n INT) DUPLICATE KEY (n) DISTRIBUTED BY HASH (n)", i));
    sink[kInterval] = "3600000";
    for (const char* limit : {"sink.request.timeout", "sink.transaction.timeout", "sink.retry.timeout"})
      sink[limit] = "20s";
  }

  static std::string events(int count) {
    std::string lines;
    for (int n = 0; n < count; ++n)
      lines += fmt::format(R"({{"table":"public.w{}","row":{{"n":{}}}}})"
                           "\n",
                           n % kTables, n);
    return lines;
  }
  /// The rows of all tables, and how many of them differ.
  Words counts() {
    Words selects;
    for (int i = 0; i < kTables; ++i) selects.push_back(fmt::format("SELECT n FROM w{}", i));
    return server.rows("SELECT COUNT(*), COUNT(DISTINCT n) FROM (" + join(selects, " UNION ALL ") + ") AS a").at(0);
  }
};

TEST_F(WidePipeline, RowsWithNoTransactionsTakeFewLabels) {
  dir.write("input.ndjson", events(2000));
  EXPECT_THAT(starsink("check"), exits(0, HasSubstr("pipeline_connector_scan_thread_num_per_cpu")));
  EXPECT_THAT(starsink("run"), exits(0, Not(HasSubstr("trying again"))));
  EXPECT_EQ(counts(), (Words{"2000", "2000"}));
  EXPECT_EQ(server.sandbox().requests(sandbox::RequestKind::kCommit).size(), 5U);
}

TEST_F(WidePipeline, AKillBetweenTheLabelsOfABatchDoublesNothingAndAnEditIsNoticed) {
  exactly_once();
  const std::string input = events(1000);
  dir.write("input.ndjson", input);
  server.sandbox().inject("commit:hold,skip=2,table=starsink_writers");
  const auto first = start();
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests == 1; }));
  first->signal(SIGKILL);
  first->wait();
  EXPECT_EQ(counts(), (Words{"460", "460"}));

  // Without its first line, the file has other rows at the places that some tables have reached.
  dir.write("input.ndjson", input.substr(input.find('\n') + 1));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("Put the original back")));
  dir.write("input.ndjson", input);
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(counts(), (Words{"1000", "1000"}));
}

TEST_F(WidePipeline, CheckFindsASourceTransactionThatIsTooWide) {
  source["transactions"] = "marked";
  pipeline["dead-letter"] = "dead.ndjson";
  dir.write("input.ndjson", events(100) + R"({"txn_end":true})"
                                          "\n");
  for (const char* command : {"check", "run"})
    EXPECT_THAT(starsink(command), exits(78, AllOf(HasSubstr("input.ndjson:"), HasSubstr("writes 100 tables"))));
  EXPECT_EQ(counts(), (Words{"0", "0"}));
}

}  // namespace
}  // namespace starsink::test
