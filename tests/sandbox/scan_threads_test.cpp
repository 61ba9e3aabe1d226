#include "sandbox/cluster_driver.h"

namespace starsink::sandbox {
namespace {

constexpr Duration kMoment{10};

/// Opens the tables `a` and `b` in a transaction. If there is only one scan thread, `b` waits for it.
void open_two_tables(ClusterDriver& d) {
  d.start();
  ASSERT_EQ(d.load("b", R"({"id":2})"), "OK: ");
}

TEST(SandboxScanThreads, ACommitWithAQueuedTableHangsUntilTheDeadlineBefore414) {
  ClusterDriver d({.version = "4.1.3", .scan_threads = 1, .backends = 1});
  open_two_tables(d);
  d.post("commit");
  const auto commit = d.last;
  d.wait(19s);
  EXPECT_EQ(commit->text, "waiting");
  EXPECT_THAT(d.post("rollback"), HasSubstr("during committing"));
  d.wait(2s);
  EXPECT_THAT(commit->text, HasSubstr("coordinator could not finished before job timeout}"));
  EXPECT_EQ(d.sql("SELECT * FROM a"), "");
  EXPECT_EQ(d.cluster.stats().most_open_tables, 2);
}

TEST(SandboxScanThreads, From414ACommitPassesItsOwnThreadsOnAndOnlyAnotherLabelStarvesIt) {
  ClusterDriver d({.version = "4.1.4", .scan_threads = 1, .backends = 1});
  open_two_tables(d);
  EXPECT_EQ(d.post("commit"), "OK: ");
  d.label = "holder";
  d.start();
  d.label = "starved";
  open_two_tables(d);
  EXPECT_EQ(d.post("commit"), "waiting");
  const auto commit = d.last;
  d.post("rollback", {{"label", "holder"}});
  d.wait(kMoment);
  EXPECT_EQ(commit->text, "OK: ");
}

TEST(SandboxScanThreads, AQueuedTablesSecondBodyBlocksUntilThereIsAThread) {
  ClusterDriver d({.scan_threads = 1, .backends = 1});
  open_two_tables(d);
  EXPECT_EQ(d.load("a", R"({"id":3})"), "OK: ");
  EXPECT_EQ(d.load("b", R"({"id":4})"), "waiting");
  const auto blocked = d.last;
  EXPECT_THAT(d.load("b", R"({"id":5})"), StartsWith("TXN_IN_PROCESSING"));
  d.cluster.configure([](Options& options) { options.scan_threads = 2; });
  d.wait(kMoment);
  EXPECT_EQ(blocked->text, "OK: ");
  EXPECT_EQ(d.post("commit"), "OK: ");
  EXPECT_EQ(d.sql("SELECT id FROM b ORDER BY id"), "2;4");
}

TEST(SandboxScanThreads, FullPoolsHoldUpInformationSchemaButNotSingleTableLoads) {
  ClusterDriver d({.scan_threads = 1, .backends = 1});
  const char* query = "SELECT COUNT(*) FROM information_schema.tables";
  d.start();
  const auto answer = d.ask(query);
  EXPECT_EQ(d.sql(query), "2");
  EXPECT_EQ(d.stream_load("b", R"({"id":1})"), "Success: OK");
  EXPECT_EQ(*d.ask("SELECT id FROM b"), "1");
  d.wait(19s);
  EXPECT_EQ(*answer, "waiting");
  d.wait(2s);
  EXPECT_EQ(*answer, "2");
}

TEST(SandboxScanThreads, AQueryNeedsAThreadOnOnlyOneBackend) {
  ClusterDriver d({.scan_threads = 1});
  d.start();
  EXPECT_EQ(*d.ask("SELECT COUNT(*) FROM information_schema.tables"), "2");
}

TEST(SandboxQueryQueue, AFirstLoadWaitsAtTheFrontendForASlot) {
  ClusterDriver d({.query_queue_slots = 1});
  d.start({{"timeout", "600"}});
  EXPECT_EQ(d.load("a", R"({"id":2})"), "OK: ");
  d.label = "second";
  d.post("begin", {{"timeout", "600"}});
  EXPECT_EQ(d.load("b", ""), "waiting");
  const auto timed_out = d.last;
  d.wait(301s);
  EXPECT_THAT(timed_out->text, HasSubstr("pending timeout"));
  d.label = "third";
  d.post("begin");
  EXPECT_EQ(d.load("b", ""), "waiting");
  d.post("commit", {{"label", "L"}});
  d.wait(kMoment);
  EXPECT_EQ(d.sql("SELECT STATE FROM information_schema.loads WHERE LABEL = 'third'"), "LOADING");
  EXPECT_EQ(d.cluster.stats().most_open_tables, 1);
}

}  // namespace
}  // namespace starsink::sandbox
