#include "sandbox/cluster_driver.h"

namespace starsink::sandbox {
namespace {

TEST(SandboxRelease, TheVersionPicksTheBehaviour) {
  EXPECT_EQ(release_of("3.5.2-a01aa59"), Release::k3);
  EXPECT_EQ(release_of("4.0.6 0782ad7"), Release::k4_0_0);
  EXPECT_EQ(release_of("4.0.12"), Release::k4_0_7);
  EXPECT_EQ(release_of("4.1.3"), Release::k4_1_0);
  EXPECT_EQ(release_of("4.1.4"), Release::k4_1_4);
  EXPECT_EQ(release_of("4.1.6-rc01-abc"), Release::k4_1_6);
  for (const char* version : {"4.1.7", "5.0.0", "MAIN-RELEASE 03baf49", "2.1", ""})
    EXPECT_EQ(release_of(version), Release::k4_1_7);
}

TEST(SandboxMultiTable, TablesTurnVisibleTogetherAfterCommittingAndCommitted) {
  ClusterDriver d({.commit_delay = 2s, .publish_delay = 3s});
  std::string seen;
  d.cluster.transactions().on_visible = [&](const Commit& commit) {
    seen = commit.label + join(commit.tables, "") + d.sql("SELECT (SELECT COUNT(*) FROM a), (SELECT COUNT(*) FROM b)");
  };
  d.start();
  d.load("b", R"({"id":2})");
  d.post("commit");
  const auto commit = d.last;
  EXPECT_THAT(d.post("rollback"), HasSubstr("during committing"));
  EXPECT_THAT(d.post("commit"), HasSubstr("is already committing"));
  d.wait(2s);
  EXPECT_EQ(d.state(), "COMMITTED");
  EXPECT_EQ(d.sql("SELECT * FROM a"), "");
  EXPECT_THAT(d.sql("DROP TABLE a"), HasSubstr("COMMITTED state"));
  EXPECT_EQ(commit->text, "waiting");
  d.wait(3s);
  EXPECT_EQ(commit->text, "OK: ");
  EXPECT_EQ(d.state(), "VISIBLE");
  EXPECT_EQ(seen, "Lab1|1");
  EXPECT_THAT(d.post("commit"), StartsWith("OK: Transaction 1001 has already committed"));
  EXPECT_THAT(d.post("rollback"), HasSubstr("Can not abort VISIBLE"));
}

TEST(SandboxMultiTable, AFailedFinalStepSaysOkThrough416) {
  for (const std::string version : {"4.0.0", "4.0.7", "4.1.6", "4.1.7"}) {
    ClusterDriver d({.version = version});
    d.start();
    EXPECT_EQ(d.state(), version < "4.1.6" ? "UNKNOWN" : "PREPARE");
    d.inject("lock-timeout");
    EXPECT_THAT(d.post("commit"), StartsWith(version == "4.1.7" ? "FAILED" : "OK"));
    EXPECT_EQ(d.state(), version == "4.1.7" ? "ABORTED" : "PREPARE");
    EXPECT_EQ(d.cancel(), version == "4.1.7" ? "FAILED" : "OK");
    EXPECT_EQ(d.sql("SELECT * FROM a"), "");
  }
}

TEST(SandboxMultiTable, LivesTwentySecondsUnlessBeginSaysOtherwise) {
  ClusterDriver d;
  d.start();
  d.wait(20s);
  EXPECT_THAT(d.post("commit"), HasSubstr("Load timeout"));
  d.label = "longer";
  d.start({{"timeout", "60"}});
  d.wait(59s);
  EXPECT_EQ(d.post("commit"), "OK: ");
}

TEST(SandboxMultiTable, AnAbortedLabelIsBurntUntilItsTaskIsPurged) {
  ClusterDriver d;
  d.start();
  EXPECT_EQ(d.post("rollback"), "OK: stream load L abort");
  EXPECT_THAT(d.post("begin"), StartsWith("LABEL_ALREADY_EXISTS"));
  EXPECT_EQ(d.last_member("ExistingJobStatus"), "CANCELLED");
  d.cluster.purge_tasks();
  EXPECT_THAT(d.post("rollback"), HasSubstr("stream load taskLdoes not exist"));
  d.start();
  d.post("commit");
  d.cluster.purge_tasks();
  d.post("begin");
  EXPECT_EQ(d.last_member("ExistingJobStatus"), "VISIBLE");
  d.cluster.transactions().purge();
  EXPECT_EQ(d.state(), "UNKNOWN");
  EXPECT_EQ(d.post("begin"), "OK: ");
}

TEST(SandboxMultiTable, ALeaderRestartLosesWhatIsOpenAndDisownsWhatIsCommitted) {
  ClusterDriver d;
  d.start();
  d.inject("commit:restart-leader");
  EXPECT_EQ(d.post("commit"), "lost");
  EXPECT_THAT(d.post("commit"), HasSubstr("Can not commit CANCELLED"));
  EXPECT_THAT(d.post("rollback"), HasSubstr("already aborted"));
  EXPECT_EQ(d.state(), "VISIBLE");
  d.label = "open";
  d.start();
  d.cluster.restart_leader();
  EXPECT_EQ(d.state(), "UNKNOWN");
  EXPECT_EQ(d.cluster.stats().open_transactions, 0);
}

TEST(SandboxMultiTable, TheFirstReleasesJoinASecondBeginAndIgnoreRollback) {
  ClusterDriver d({.version = "4.0.3"});
  d.start();
  EXPECT_EQ(d.post("begin"), "OK: ");
  EXPECT_EQ(d.post("rollback"), "OK: stream load L abort fail");
  EXPECT_THAT(d.load("missing", "{}"), HasSubstr("Failed to find table"));
  EXPECT_EQ(d.post("commit"), "OK: ");
  EXPECT_EQ(d.sql("SELECT * FROM a"), "1|1");
  EXPECT_THAT(d.post("commit"), HasSubstr("channel state should be"));
}

TEST(SandboxMultiTable, Version3IgnoresTheHeader) {
  ClusterDriver d({.version = "3.3.16"});
  d.start();
  EXPECT_THAT(d.load("b", R"({"id":1})"), StartsWith("INVALID_ARGUMENT"));
}

TEST(SandboxMultiTable, ATableWithNoRowsFailsTheCommit) {
  ClusterDriver d;
  d.start();
  d.load("b", "[]", {{"strip_outer_array", "true"}});
  EXPECT_THAT(d.post("commit"), HasSubstr("No rows were imported"));
  EXPECT_EQ(d.sql("SELECT * FROM a"), "");
  d.label = "empty";
  d.post("begin");
  EXPECT_EQ(d.post("commit"), "OK: ");
  EXPECT_EQ(d.state(), "UNKNOWN");
}

TEST(SandboxMultiTable, ALoadThatABackendRefusesLeavesItFreeToCommit) {
  ClusterDriver d({.json_size_limit = 20});
  d.start();
  EXPECT_THAT(d.load("a", R"({"id":2,"v":2})"), HasSubstr("exceed the max size"));
  EXPECT_THAT(d.load("a", "{}", {{"columns", "id"}}), HasSubstr("not equal last"));
  EXPECT_EQ(d.load("a", R"({"id":3,"v":3})", {{"ignore_json_size", "true"}}), "OK: ");
  EXPECT_EQ(d.post("commit"), "OK: ");
  EXPECT_EQ(d.sql("SELECT id FROM a ORDER BY id"), "1;3");
}

TEST(SandboxMultiTable, ACutOffBodyIsJoinedToTheNext) {
  ClusterDriver d;
  d.post("begin");
  d.inject("cut-off-body");
  EXPECT_EQ(d.load("b", "12\t3\n", {{"format", "csv"}}), "lost");
  d.load("b", "12\t3\n", {{"format", "csv"}});
  d.post("commit");
  EXPECT_EQ(d.sql("SELECT * FROM b"), "1212|3");
}

TEST(SandboxMultiTable, CannotCreatePartitionsBefore416) {
  for (const std::string version : {"4.1.5", "4.1.6"}) {
    ClusterDriver d({.version = version});
    d.sql("CREATE TABLE p (at DATE) PARTITION BY date_trunc('month', `at`); INSERT INTO p VALUES ('2024-01-02')");
    const auto commit = [&](const std::string& day) {
      d.label = day;
      d.post("begin");
      d.load("p", R"({"at":")" + day + "\"}");
      return d.post("commit");
    };
    EXPECT_EQ(commit("2024-01-31"), "OK: ");
    EXPECT_THAT(commit("2024-02-01"), HasSubstr(version == "4.1.6" ? "OK" : "automatic create partition failed"));
  }
}

TEST(SandboxMultiTable, AStuckPublishHoldsUpLaterCommitsOnItsTable) {
  ClusterDriver d;
  d.start();
  d.inject("publish-timeout,delay=5000");
  EXPECT_EQ(d.post("commit"), "OK: ");
  EXPECT_EQ(d.state(), "COMMITTED");
  EXPECT_EQ(d.stream_load("b", R"({"id":1})"), "Success: OK");
  EXPECT_EQ(d.stream_load("a", R"({"id":1,"v":2})"), "waiting");
  d.wait(5s);
  EXPECT_EQ(d.sql("SELECT v FROM a"), "2");
}

TEST(SandboxSingleTable, PreparesThenCommitsAtTheFrontend) {
  ClusterDriver d;
  d.multi = false;
  d.start();
  EXPECT_EQ(d.post("begin"), "LABEL_ALREADY_EXISTS: ");
  EXPECT_EQ(d.post("prepare"), "OK: ");
  EXPECT_EQ(d.last_member("NumberLoadedRows"), "1");
  EXPECT_THAT(d.post("prepare"), StartsWith("TXN_NOT_EXISTS"));
  d.cluster.restart_leader();
  d.inject("lock-timeout");
  EXPECT_THAT(d.post("commit"), HasSubstr("write lock timeout"));
  EXPECT_EQ(d.state(), "PREPARED");
  d.inject("publish-timeout");
  EXPECT_THAT(d.post("commit"), HasSubstr("publish timeout"));
  EXPECT_THAT(d.post("rollback"), HasSubstr("Can not abort COMMITTED"));
  d.wait(1s);
  EXPECT_EQ(d.sql("SELECT * FROM a"), "1|1");
}

TEST(SandboxSingleTable, ARefusalAbortsAndFreesTheLabel) {
  ClusterDriver d({.max_running_transactions = 1});
  d.multi = false;
  d.start();
  EXPECT_THAT(d.stream_load("b", "{}"), HasSubstr("larger than limit 1"));
  EXPECT_THAT(d.load("a", "{}", {{"strict_mode", "true"}}), HasSubstr("not equal last"));
  EXPECT_THAT(d.post("commit"), HasSubstr("Can not commit ABORTED"));
  EXPECT_EQ(d.post("begin"), "OK: ");
  EXPECT_THAT(d.post("commit"), HasSubstr("hasn't send any data"));
  EXPECT_THAT(d.post("begin", {{"label", "a b"}}), HasSubstr("Label format error"));
}

struct FaultCase {
  const char* spec;
  const char* reply;  ///< The reply to the first request that does not succeed.
  const char* rows;   ///< The stored rows one second later.
};

void run_fault_case(const FaultCase& story, bool multi) {
  SCOPED_TRACE(story.spec);
  ClusterDriver d;
  d.multi = multi;
  d.inject(story.spec);
  std::string reply = d.post("begin");
  if (reply == "OK: ") reply = d.load("a", R"({"id":1,"v":1})");
  if (reply == "OK: ") reply = d.post("commit");
  EXPECT_THAT(reply, HasSubstr(story.reply));
  d.wait(1s);
  EXPECT_EQ(d.sql("SELECT id FROM a"), story.rows);
  EXPECT_EQ(d.cluster.stats().faults_injected, 1);
}

TEST(SandboxFaults, EachDoesWhatItSaysInBothModes) {
  constexpr FaultCase kCases[] = {
      {"commit:lose-request", "lost", ""},
      {"commit:lose-reply", "lost", "1"},
      {"commit:late-request", "lost", "1"},
      {"commit:delay", "waiting", "1"},
      {"commit:hold", "waiting", ""},
      {"commit:hold-reply", "waiting", "1"},
      {"load:http-error", "HTTP 500", ""},
      {"unauthorized", "HTTP 401", ""},
      {"load:fail,status=ABORTED,text=a, b", "ABORTED: a, b", ""},
      {"too-many-versions,table=a", "too many versions", ""},
      {"running-limit", "larger than limit", ""},
      {"compaction-score", "compaction score", ""},
      {"ingestion-slowdown", "ingestion slowdown", ""},
      {"memory-limit", "MEM_LIMIT_EXCEEDED", ""},
      {"rpc-error", "THRIFT_RPC_ERROR", ""},
      {"route:no-backend", "No backend alive", ""},
      {"load-timeout", "Load timeout", ""},
      {"no-rows-imported", "No rows were imported", ""},
      {"txn-not-exists", "TXN_NOT_EXISTS", ""},
      {"label-exists", "LABEL_ALREADY_EXISTS", ""},
      {"txn-in-processing", "TXN_IN_PROCESSING", ""},
      {"wrong-load-bytes", "Failed to parse json", ""},
      {"ok-without-load", "OK: stream load task", ""},
      {"publish-delay", "waiting", "1"},
  };
  for (const auto& story : kCases) {
    run_fault_case(story, false);
    if (std::string_view(story.spec) != "wrong-load-bytes") run_fault_case(story, true);
  }
  run_fault_case({"wrong-load-bytes", "No rows were imported", ""}, true);
  run_fault_case({"false-ok", "OK: ", ""}, true);
  run_fault_case({"slow-commit", "waiting", "1"}, true);
  run_fault_case({"publish-timeout", "PUBLISH_TIMEOUT", "1"}, false);
}

TEST(SandboxFaults, CountSkipAndPickATable) {
  ClusterDriver d;
  d.inject("stream-load:http-error,table=b,skip=1,times=2");
  std::string replies;
  for (const char* table : {"b", "a", "b", "b", "b"}) replies += d.stream_load(table, R"({"id":1})").front();
  EXPECT_EQ(replies, "SSHHS");
  for (const char* spec : {"", "comit:hold", "begin:false-ok", "hold,times=x", "hold,tims=1", "reject-rows"}) {
    EXPECT_THROW(d.inject(spec), Error) << spec;
  }
}

TEST(SandboxFaults, ASeedRepeatsItsRandomFaults) {
  const auto story = [](std::uint64_t seed) {
    ClusterDriver d({.seed = seed, .fault_rate = 0.3});
    std::string replies;
    for (int i = 0; i < 100; ++i) {
      d.label = "L" + std::to_string(i);
      replies += d.post("begin");
      replies += d.load("b", R"({"id":1})");
      replies += d.post("commit");
      d.wait(1s);
    }
    return replies + d.sql("SELECT COUNT(*) FROM b");
  };
  EXPECT_THAT(story(7), HasSubstr("lost"));
  EXPECT_EQ(story(7), story(7));
  EXPECT_NE(story(7), story(8));
}

}  // namespace
}  // namespace starsink::sandbox
