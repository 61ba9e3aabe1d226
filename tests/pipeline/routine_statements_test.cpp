// Statements and records that do not stop the run, and the way past one that does.

#include "pipeline/statements.h"
#include "sources/http/request_stream.h"

namespace starsink::pipeline {
namespace {

using RoutineStatements = StatementTest;
using SkippedStatements = StatementTest;

TEST_F(RoutineStatements, ChangeNothing) {
  std::string input = row({"id=1", "a=1"});
  for (const char* clauses :
       {"ADD PARTITION (PARTITION p3 VALUES LESS THAN (30))",
        "ADD PARTITION PARTITIONS 2",
        "REORGANIZE PARTITION p0, p1 INTO (PARTITION p VALUES LESS THAN (9), PARTITION q VALUES LESS THAN MAXVALUE)",
        "COALESCE PARTITION 2",
        "REBUILD PARTITION p0, p1",
        "OPTIMIZE PARTITION ALL",
        "ANALYZE PARTITION p0",
        "CHECK PARTITION p0",
        "REPAIR PARTITION p0",
        "REMOVE PARTITIONING",
        "PARTITION BY KEY (a) PARTITIONS 4",
        "MODIFY a int PARTITION BY KEY (a)",
        "DROP PRIMARY KEY, ADD PRIMARY KEY (ID) USING BTREE",
        "DROP PRIMARY KEY, ADD CONSTRAINT pk PRIMARY KEY (id DESC)",
        "MODIFY id int NOT NULL PRIMARY KEY",
        "ADD UNIQUE u (a), DROP KEY k, RENAME KEY i TO j, ALTER INDEX j INVISIBLE",
        "ADD VECTOR INDEX v (a)",
        "ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES u (id) ON DELETE CASCADE",
        "DROP FOREIGN KEY f, DROP CHECK c",
        "ENGINE=InnoDB, ROW_FORMAT=COMPRESSED, COMMENT 'x, y', FORCE",
        "CONVERT TO CHARACTER SET utf8mb4",
        "ALTER COLUMN a SET DEFAULT 3",
        "DISABLE KEYS",
        "ADD PERIOD FOR p (a, id)",
        "RENAME TO t"}) {
    input += sql(fmt::format("ALTER TABLE t {}", clauses));
  }
  for (const char* text : {"OPTIMIZE TABLE t", "CREATE INDEX i ON t (a)", "CREATE VIEW v AS SELECT * FROM t",
                           "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW INSERT INTO _t_new VALUES (1)"})
    input += sql(text);
  ASSERT_THAT(run(input + row({"id=2", "a=2"})), Succeeds());
  EXPECT_EQ(select(), (Rows{{"1", "1"}, {"2", "2"}}));
  EXPECT_THAT(ddl, Not(Contains(HasSubstr("ALTER TABLE"))));
}

TEST_F(RoutineStatements, AKeyKeepsItsColumnUnderANewName) {
  ASSERT_THAT(run(row({"id=1"}) + sql("ALTER TABLE t WAIT 5 CHANGE id n int, DROP PRIMARY KEY, ADD PRIMARY KEY (n)")),
              Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("n"));
}

TEST_F(RoutineStatements, OneThatMovesRowsStopsTheRunOrIsSkippedButNeverTruncates) {
  std::string all = row({"id=1"});
  for (const char* text :
       {"ALTER TABLE t DROP PARTITION p1, p2", "ALTER TABLE t TRUNCATE PARTITION ALL",
        "ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", "ALTER TABLE u EXCHANGE PARTITION p WITH TABLE t"}) {
    EXPECT_THAT(run(row({"id=1"}) + sql(text)), FailsWith(65, AllOf(HasSubstr(text), HasSubstr("skip-statements"))));
    all += sql(text);
  }
  behave("evolve");
  EXPECT_THAT(run(all), FailsWith(65, HasSubstr("exclude.schema.changes: [truncate.table]")));
  behave("lenient");
  EXPECT_THAT(run(all), Succeeds());
  EXPECT_EQ(logged("The target keeps its rows").size(), 4U);
  behave("follow");
  sink["exclude.schema.changes"] = "[truncate.table]";
  EXPECT_THAT(run(all), Succeeds());
  EXPECT_EQ(select(), (Rows{{"1"}}));
}

TEST_F(RoutineStatements, AnEmptyTargetHasNoRowsToLose) {
  EXPECT_THAT(run(sql("CREATE TABLE t (id int PRIMARY KEY)") + sql("ALTER TABLE t DROP PARTITION p")), Succeeds());
}

TEST_F(RoutineStatements, AWatermarkIsSkipped) {
  const std::string watermark = lines({R"({"database":"","table":"","isDdl":false,"type":"TIDB_WATERMARK","sql":"",)"
                                       R"("data":null,"old":null,"_tidb":{"watermarkTs":5}})"});
  ASSERT_THAT(run(watermark + row({"id=1"}) + watermark), Succeeds());
  EXPECT_EQ(select(), (Rows{{"1"}}));
}

TEST_F(RoutineStatements, MaxwellsOwnRowsAreSkippedButEndTheirTransaction) {
  use("maxwell-json");
  const std::string input = lines(
      {R"({"database":"shop","table":"t","type":"insert","xid":9,"primary_key_columns":["id"],"data":{"id":1}})",
       R"({"database":"maxwell","table":"heartbeats","type":"update","xid":9,"old":{"heartbeat":1},)"
       R"("data":{"server_id":1,"client_id":"maxwell","heartbeat":2}})",
       R"({"database":"cdc","table":"bootstrap","type":"insert","xid":9,"commit":true,"primary_key_columns":["id"],)"
       R"("data":{"id":1,"database_name":"shop","table_name":"t","is_complete":0,"inserted_rows":0}})"});
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(select(), (Rows{{"1"}}));
  EXPECT_FALSE(exists("bootstrap") || exists("heartbeats"));
  ASSERT_THAT(run(row({"id=1"}, "bootstrap")), Succeeds());
  EXPECT_TRUE(exists("bootstrap"));
}

TEST_F(RoutineStatements, TheNoticeOfASkippedTruncateNamesTheSettingThatAppliesIt) {
  const std::string input = row({"id=1"}) + sql("TRUNCATE t");
  behave("lenient");
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_THAT(logged("was truncated"), ElementsAre(HasSubstr("set sink.exclude.schema.changes: []")));
  sink["exclude.schema.changes"] = "[truncate.table]";
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_THAT(logged("sink.exclude.schema.changes has it"), testing::SizeIs(1));
  sink["exclude.schema.changes"] = "[]";
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_THAT(select(), IsEmpty());
}

TEST_F(SkippedStatements, AnEqualLaterOneStopsTheRunAgain) {
  const std::string statement = sql("ALTER TABLE t DROP PRIMARY KEY");
  const std::string input = row({"id=1"}) + statement + row({"id=2"}) + statement;
  const Outcome stop = run(input);
  EXPECT_THAT(stop, FailsWith(65, AllOf(HasSubstr("in1:2"), Not(HasSubstr("evolve")))));
  EXPECT_EQ(run(input).error, stop.error);
  skip_statement_of(stop);
  EXPECT_THAT(run(input), FailsWith(65, HasSubstr("in1:4")));
  EXPECT_THAT(logged("going past statement"), ElementsAre(HasSubstr("DROP PRIMARY KEY")));
  EXPECT_EQ(select(), (Rows{{"1"}, {"2"}}));
}

TEST_F(SkippedStatements, ATruncateIsPassedAlone) {
  use("wal2json");
  server.create_table("t", "id INT NOT NULL", "id");
  const std::string input = wal::transaction(1, wal::insert("t", {"id:integer=1"})) +
                            wal::transaction(2, wal::truncate("t")) +
                            wal::transaction(3, wal::insert("t", {"id:integer=2"}));
  skip_statement_of(run(input));
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_THAT(run(input + wal::transaction(4, wal::truncate("t"))), FailsWith(65, HasSubstr("was truncated")));
  EXPECT_EQ(select(), (Rows{{"1"}, {"2"}}));
}

TEST_F(SkippedStatements, AnIdConcernsOnlyTheTargetThatStopped) {
  routes = "[{source-table: shop.t, sink-table: $DB.users}, {source-table: shop.t, sink-table: $DB.own}]";
  server.create_table("users", "id INT NOT NULL", "id");
  const std::string input = row({"id=1"}) + sql("TRUNCATE t") + row({"id=2"});
  skip_statement_of(run(input));
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(select("id", "users"), (Rows{{"1"}, {"2"}}));
  EXPECT_EQ(select("id", "own"), (Rows{{"2"}}));
}

TEST_F(SkippedStatements, OverHttpOnlyARecordWithATimeHasAnId) {
  server.create_table("t", "id INT NOT NULL", "id");
  server.execute("INSERT INTO t VALUES (1)");
  const auto post = [&](const std::string& body) {
    const auto running = open();
    sources::http::RequestStream requests(*running, 0);
    try {
      requests.submit({}, body, {}, {});
      running->writer(0).flush();
    } catch (const Error& error) {
      return Outcome{.exit_code = error.kind() == ErrorKind::kBadData ? 65 : 1, .error = error.what()};
    }
    return Outcome{};
  };
  const std::string timed = sql("TRUNCATE t");
  skip_statement_of(post(timed));
  EXPECT_THAT(post(timed), Succeeds());
  EXPECT_THAT(post(sql("TRUNCATE t")), FailsWith(65, HasSubstr("skip-statements")));
  use("events");
  EXPECT_THAT(post(lines({R"({"op":"truncate","table":"shop.t"})"})),
              FailsWith(65, AllOf(HasSubstr("was truncated"), Not(HasSubstr("skip-statements")))));
  EXPECT_EQ(select(), (Rows{{"1"}}));
}

TEST_F(SkippedStatements, TheOtherClausesAreApplied) {
  const std::string input =
      row({"id=1"}) + sql("ALTER TABLE t ADD at datetime DEFAULT CURRENT_TIMESTAMP, ADD fee int DEFAULT 5");
  skip_statement_of(run(input));
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(select("fee"), (Rows{{"5"}}));
}

TEST_F(SkippedStatements, ATableThatIsMadeAnewKeepsItsRows) {
  server.create_table("t", "id INT NOT NULL", "id");
  const std::string input =
      row({"id=1"}) + sql("DROP TABLE t") + sql("CREATE TABLE t (id int PRIMARY KEY)") + row({"id=2"});
  skip_statement_of(run(input));
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(select(), (Rows{{"1"}, {"2"}}));
}

TEST_F(SkippedStatements, AConversionLeavesTheStoredValues) {
  const auto amount = [](int id, const std::string& value, const std::string& type) {
    return canal::insert("t", fmt::format(R"("id":"{}","n":"{}")", id, value),
                         fmt::format(R"("id":"int","n":"{}")", type));
  };
  const std::string input =
      amount(1, "1.25", "decimal(9,2)") + sql("ALTER TABLE t MODIFY n decimal(9,1)") + amount(2, "2.5", "decimal(9,1)");
  const Outcome stop = run(input);
  EXPECT_THAT(stop, FailsWith(65, Not(HasSubstr("evolve"))));
  skip_statement_of(stop);
  ASSERT_THAT(run(input), Succeeds());
  ASSERT_THAT(run(amount(3, "3.5", "decimal(9,1)")), Succeeds());
  EXPECT_EQ(select("n"), (Rows{{"1.25"}, {"2.50"}, {"3.50"}}));
}

TEST_F(SkippedStatements, ExceptionLetsOnePass) {
  behave("exception");
  const std::string input = row({"id=1", "a=1"}) + sql("ALTER TABLE t DROP a") + row({"id=2"});
  skip_statement_of(run(input));
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(select(), (Rows{{"1", "1"}, {"2", "NULL"}}));
}

}  // namespace
}  // namespace starsink::pipeline
