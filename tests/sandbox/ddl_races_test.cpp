#include "sandbox/cluster_driver.h"

namespace starsink::sandbox {
namespace {

std::string job_of(ClusterDriver& d) { return d.sql("SHOW ALTER TABLE COLUMN FROM d ORDER BY JobId DESC LIMIT 1"); }

TEST(SandboxDdlRaces, TruncateAndDropLeaveAnOpenTransactionToCommitWithoutItsRows) {
  for (const bool multi : {false, true}) {
    for (const char* ddl : {"TRUNCATE TABLE a", "DROP TABLE a; CREATE TABLE a (id INT, v INT) PRIMARY KEY (id)"}) {
      ClusterDriver d;
      d.multi = multi;
      d.start();
      EXPECT_EQ(d.sql(ddl), "");
      if (multi) d.load("b", R"({"id":2})");
      EXPECT_EQ(d.post("commit"), "OK: ");
      EXPECT_EQ(d.state(), "VISIBLE");
      EXPECT_EQ(d.sql("SELECT id FROM a UNION ALL SELECT id FROM b"), multi ? "2" : "");
    }
  }
}

TEST(SandboxDdlRaces, ASwapMovesOnlyTheNamesSoAnOpenTransactionFollowsItsTable) {
  for (const bool multi : {false, true}) {
    ClusterDriver d;
    d.multi = multi;
    const auto id_of = [&](const std::string& table) {
      return d.sql("SELECT TABLE_ID FROM information_schema.tables_config WHERE TABLE_NAME = '" + table + "'");
    };
    const std::string id = id_of("a");
    d.sql("INSERT INTO b VALUES (2, 2); ALTER TABLE b COMMENT = 'second'");
    d.start();
    EXPECT_THAT(d.sql("ALTER TABLE a SWAP WITH c"), HasSubstr("Table c does not exist or is not OLAP"));
    EXPECT_THAT(d.sql("ALTER TABLE a SWAP WITH d.b"), HasSubstr("1064"));
    EXPECT_EQ(d.sql("ALTER TABLE d.a SWAP WITH b"), "");
    EXPECT_EQ(d.post("commit"), "OK: ");
    EXPECT_EQ(d.sql("SELECT id FROM a"), "2");
    EXPECT_EQ(d.sql("SELECT id FROM b"), "1");
    EXPECT_EQ(id_of("b"), id);
    EXPECT_THAT(d.sql("SHOW CREATE TABLE a"), HasSubstr("second"));
  }
}

TEST(SandboxDdlRaces, ARewriteWaitsForAMultiTableTransactionOnlyFrom416) {
  for (const std::string version : {"4.1.5", "4.1.6"}) {
    ClusterDriver d({.version = version});
    d.start();
    d.sql("ALTER TABLE a MODIFY COLUMN v BIGINT");
    EXPECT_THAT(job_of(d), HasSubstr(version == "4.1.5" ? "FINISHED" : "WAITING_TXN"));
    EXPECT_EQ(d.post("commit"), "OK: ");
    EXPECT_EQ(d.state(), "VISIBLE");
    EXPECT_THAT(job_of(d), HasSubstr("FINISHED"));
    EXPECT_EQ(d.sql("SELECT * FROM a"), version == "4.1.5" ? "" : "1|1");
  }
}

TEST(SandboxDdlRaces, ACommitThatARewriteDidNotWaitForCancelsIt) {
  ClusterDriver d({.version = "4.1.5", .schema_change_delay = 5s});
  d.start();
  d.sql("ALTER TABLE a MODIFY COLUMN v BIGINT");
  EXPECT_THAT(job_of(d), HasSubstr("PENDING"));
  d.wait(1s);
  EXPECT_THAT(job_of(d), HasSubstr("RUNNING"));
  EXPECT_EQ(d.post("commit"), "OK: ");
  d.wait(5s);
  EXPECT_THAT(job_of(d), HasSubstr("CANCELLED"));
  EXPECT_EQ(d.sql("SELECT * FROM a"), "1|1");
  EXPECT_THAT(d.sql("DESCRIBE a"), Not(HasSubstr("bigint")));
}

TEST(SandboxDdlRaces, ASingleTableTransactionHoldsAJobFromItsBeginAndLaterPlansAreSafe) {
  ClusterDriver d({.version = "4.0.9"});
  d.multi = false;
  d.post("begin", {{"label", "single"}});
  d.sql("ALTER TABLE a MODIFY COLUMN v BIGINT");
  EXPECT_THAT(job_of(d), HasSubstr("WAITING_TXN"));
  d.multi = true;
  d.start();
  d.multi = false;
  d.post("rollback", {{"label", "single"}});
  EXPECT_THAT(job_of(d), HasSubstr("FINISHED"));
  d.multi = true;
  d.post("commit");
  EXPECT_EQ(d.sql("SELECT * FROM a"), "1|1");
}

TEST(SandboxDdlRaces, APlanKeepsItsColumnsThroughFastPathChanges) {
  ClusterDriver d;
  d.sql("ALTER TABLE a ADD COLUMN gone INT");
  d.start();
  EXPECT_EQ(d.sql("ALTER TABLE a ADD COLUMN n INT DEFAULT '7'; ALTER TABLE a RENAME COLUMN v TO w; ALTER TABLE a DROP "
                  "COLUMN gone"),
            "");
  EXPECT_THAT(job_of(d), HasSubstr("FINISHED"));
  d.load("a", R"({"id":2,"v":2,"gone":3,"n":4})");
  EXPECT_EQ(d.post("commit"), "OK: ");
  EXPECT_EQ(d.sql("SELECT id, w, n FROM a ORDER BY id"), "1|1|7;2|2|7");
}

TEST(SandboxLoadsView, ListsEachTableOfEachTransaction) {
  ClusterDriver d({.allow_operate = false});
  const auto listed = [&] {
    return *d.ask(
        "SELECT LABEL, TABLE_NAME, TYPE, STATE FROM information_schema.loads WHERE DB_NAME = 'd' ORDER BY 1, 2");
  };
  d.post("begin");
  EXPECT_EQ(listed(), "");
  d.load("a", R"({"id":1})");
  d.load("b", R"({"id":1})");
  d.wait(400s);
  EXPECT_EQ(listed(), "L|a|UNKNOWN|LOADING;L|b|UNKNOWN|LOADING");
  d.post("rollback");
  EXPECT_EQ(listed(), "L|a|UNKNOWN|CANCELLED;L|b|UNKNOWN|CANCELLED");
  d.cluster.purge_tasks();
  d.multi = false;
  d.post("begin");
  EXPECT_EQ(*d.ask("SELECT LABEL, TYPE FROM information_schema.loads WHERE DB_NAME = 'd' AND TABLE_NAME = 'a' AND "
                   "STATE NOT IN ('COMMITED', 'FINISHED', 'CANCELLED') LIMIT 1000001"),
            "L|STREAM_LOAD");
  d.load("a", R"({"id":1})");
  d.post("prepare");
  EXPECT_EQ(listed(), "L|a|STREAM_LOAD|PREPARED");
  d.post("commit");
  EXPECT_EQ(listed(), "L|a|STREAM_LOAD|FINISHED");
}

}  // namespace
}  // namespace starsink::sandbox
