#include <csignal>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

class Bench : public CliTest {
 protected:
  explicit Bench(sandbox::Options options = {}) : CliTest(std::move(options)) { create_log(); }

  Finished bench(Words options) const {
    options.insert(options.end(), {"--tables", "3", "--partitions", "2", "--rate", "500", "--duration", "0.2"});
    return starsink("bench", options);
  }
  static std::string select(const std::string& filter, const Finished& finished) {
    return run_process({"jq", "-c", filter}, finished.out).out;
  }
  void expect_only_the_users_table() { EXPECT_THAT(server.rows("SHOW TABLES"), testing::ElementsAre(Words{"log"})); }
};

TEST_F(Bench, ComparesBothModesInTablesOfItsOwn) {
  exactly_once();
  sink[kInterval] = "600000";
  sink["sink.properties.merge_condition"] = "note";
  const Finished run = bench({"--json"});
  ASSERT_THAT(run, exits(0));
  EXPECT_EQ(select("[.label_per_table, .shared_label] | map(.rows > 0 and .rows <= 101 and .peak_mb > 0)", run),
            "[true,true]\n");
  EXPECT_EQ(select("[(.label_per_table | .labels == 3 or .rows < 4), .shared_label.labels]", run), "[true,1]\n");
  expect_only_the_users_table();
  EXPECT_EQ(logged(), "");
}

TEST_F(Bench, OnTheSandboxLeavesThePipelinesServerAlone) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  pipeline["parallelism"] = "2";
  const auto connections = server.sandbox().stats().mysql_connections;
  const Finished run = bench({"--sandbox", "--row-size", "1000"});
  ASSERT_THAT(run, exits(0));
  EXPECT_THAT(run.out, AllOf(HasSubstr("ROWS/S"), HasSubstr("label per table"), HasSubstr("shared label"),
                             HasSubstr("not StarRocks")));
  EXPECT_EQ(server.sandbox().stats().mysql_connections, connections);
}

TEST_F(Bench, RemovesItsTablesAfterAnError) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("reject-rows,text=customer_id");
  EXPECT_THAT(bench({}), exits(65));
  expect_only_the_users_table();
}

TEST_F(Bench, RemovesItsTablesAfterASignal) {
  Process process({starsink_binary(), "bench", pipeline_file(), "--tables", "3", "--rate", "500", "--duration", "200"});
  ASSERT_TRUE(wait_until([&] { return server.rows("SHOW TABLES").size() == 4; }));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait(), 128 + SIGINT) << process.err();
  expect_only_the_users_table();
}

TEST_F(Bench, RefusesARowSizeThatItCannotMake) {
  EXPECT_THAT(bench({"--row-size", "10"}), exits(64, HasSubstr("--row-size")));
}

struct BenchOnOldServer : Bench {
  BenchOnOldServer() : Bench({.version = "3.5.0"}) {}
};

TEST_F(BenchOnOldServer, SaysWhyTheSharedLabelIsLeftOut) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const Finished run = bench({});
  ASSERT_THAT(run, exits(0));
  EXPECT_THAT(run.out, AllOf(HasSubstr("label per table"), HasSubstr("left out"), HasSubstr("3.5.0")));
  expect_only_the_users_table();
}

}  // namespace
}  // namespace starsink::test
