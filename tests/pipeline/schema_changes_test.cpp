#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

class SchemaChanges : public PipelineTest {
 protected:
  /// Column `b` comes, and then `a` goes.
  static std::vector<std::string> shape_changes() {
    return {wal::transaction(1, wal::insert("t", {"id:integer=1", "a:integer=1"})),
            wal::transaction(2, wal::insert("t", {"id:integer=2", "a:integer=2", "b:integer=2"})),
            wal::transaction(3, wal::insert("t", {"id:integer=3", "b:integer=3"}))};
  }
  static std::string truncation() {
    return wal::transaction(1, wal::insert("t", {"id:integer=1"})) +
           wal::transaction(
               2, wal::insert("t", {"id:integer=2"}) + wal::truncate("t") + wal::insert("t", {"id:integer=3"}));
  }
  static std::string renaming() {
    return canal::insert("t", R"("id":"1","a":"1")", R"("id":"int","a":"int")") +
           canal::ddl("t", "ALTER", "ALTER TABLE t RENAME COLUMN a TO b") +
           canal::insert("t", R"("id":"2","b":"2")", R"("id":"int","b":"int")");
  }
  Rows contents() { return rows("SELECT * FROM t ORDER BY id"); }

  void SetUp() override { use("wal2json"); }
};

TEST_F(SchemaChanges, EvolveAddsAndDropsByShape) {
  behave("evolve");
  ASSERT_THAT(run(shape_changes()), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "b"));
  EXPECT_EQ(contents(), (Rows{{"1", "NULL"}, {"2", "2"}, {"3", "3"}}));
}

TEST_F(SchemaChanges, LenientKeepsADroppedColumnAndMakesItNullable) {
  behave("lenient");
  server.create_table("t", "id INT NOT NULL, a INT NOT NULL", "id");
  ASSERT_THAT(run(shape_changes()), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1", "NULL"}, {"2", "2", "2"}, {"3", "NULL", "3"}}));
}

TEST_F(SchemaChanges, IgnoreOnlyCreatesAndSaysWhatItLeavesOut) {
  behave("ignore");
  ASSERT_THAT(run(shape_changes()), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1"}, {"2", "2"}, {"3", "NULL"}}));
  EXPECT_EQ(logged("new column 'b'").size(), 1U);
}

TEST_F(SchemaChanges, ExceptionStopsAtTheFirstEvenWithADeadLetterFile) {
  behave("exception");
  use_dead_letters();
  EXPECT_THAT(run(shape_changes()), FailsWith(65, AllOf(HasSubstr("in2:2"), HasSubstr("'b'"), HasSubstr("exception"))));
  EXPECT_EQ(contents(), (Rows{{"1", "1"}}));
}

TEST_F(SchemaChanges, TheListsFilterBeforeExceptionFails) {
  behave("exception");
  sink["exclude.schema.changes"] = "[column]";
  EXPECT_THAT(run(shape_changes()), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "a"));
}

TEST_F(SchemaChanges, AnIncludeListLetsOnlyItsOwnThrough) {
  behave("evolve");
  sink["include.schema.changes"] = "[add.column]";
  ASSERT_THAT(run(shape_changes()), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "a", "b"));
}

TEST_F(SchemaChanges, CreationCanBeExcluded) {
  sink["exclude.schema.changes"] = "[create.table]";
  EXPECT_THAT(run(shape_changes()), FailsWith(78, HasSubstr("create.table")));
}

TEST_F(SchemaChanges, TryEvolveForgivesWhatStarRocksCannotDo) {
  const std::string wider_key =
      wal::transaction(1, wal::insert("t", {"id:integer=1"}) + wal::insert("t", {R"(id:text="2")"}));
  behave("evolve");
  EXPECT_THAT(run(wider_key), FailsWith(78, HasSubstr("id")));
  behave("try_evolve");
  ASSERT_THAT(run(wider_key), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1"}, {"2"}}));
  EXPECT_EQ(logged("try_evolve skips").size(), 1U);
}

TEST_F(SchemaChanges, AColumnThatTheSourceNeverHadIsNeverDroppedOrRetyped) {
  behave("evolve");
  server.create_table("t", "id BIGINT NOT NULL, mine INT, a TINYINT", "id");
  ASSERT_THAT(run(shape_changes()), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "mine", "b"));
  EXPECT_THAT(ddl, Not(Contains(HasSubstr("MODIFY"))));
}

TEST_F(SchemaChanges, OnlyAnInsertProvesTheDropOfAColumnThatMayBeLarge) {
  behave("evolve");
  ASSERT_THAT(run(wal::transaction(1, wal::insert("t", {"id:integer=1", "a:numeric(9,0)=1"})) +
                  wal::transaction(2, wal::update("t", {"id:integer=1"}))),
              Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1"}}));
}

TEST_F(SchemaChanges, AnOldRowSentAgainToALogDropsNothing) {
  behave("evolve");
  source["transactions"] = "per-row";
  const auto running = open();
  auto stream = open_kafka_stream(*running, "topic/0");
  const std::string old_row = wal::insert("t", {"id:integer=1"});
  stream->write({.text = old_row, .end = 1});
  stream->write({.text = wal::insert("t", {"id:integer=2", "a:integer=2"}), .end = 2});
  stream->write({.text = old_row, .end = 3});
  running->writer(0).flush();
  EXPECT_EQ(contents(), (Rows{{"1", "NULL"}, {"2", "2"}}));
}

TEST_F(SchemaChanges, SubtasksThatMeetTheSameChangesAgree) {
  use("events");
  source["transactions"] = "marked";
  pipeline["parallelism"] = "3";
  tables = "[{name: $DB.t, primary-key: [id]}]";
  std::string input;
  for (int id = 0; id < 24; ++id) {
    const std::string more = id < 8 ? "" : id < 16 ? R"(,"a":1)" : R"(,"a":1,"b":10)";
    input += R"({"table":"s.t","txn_end":true,"partition":)" + std::to_string(id % 8) + R"(,"row":{"id":)" +
             std::to_string(id) + more + "}}\n";
  }
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(rows("SELECT COUNT(*), SUM(a), SUM(b) FROM t"), (Rows{{"24", "16", "80"}}));
}

TEST_F(SchemaChanges, ATypeThatGrowsIsFollowedAlsoAcrossARestart) {
  ASSERT_THAT(run(wal::transaction(1, wal::insert("t", {"id:integer=1", "a:smallint=1", "d:numeric(5,1)=1.5"}) +
                                          wal::insert("t", {"id:integer=2", "a:integer=2", "d:numeric(5,1)=1.5"}))),
              Succeeds());
  EXPECT_EQ(type_of("t", "a"), "int(11)");
  ASSERT_THAT(
      run(wal::transaction(2, wal::insert("t", {"id:integer=3", "a:bigint=30000000000", "d:numeric(7,3)=1.125"}))),
      Succeeds());
  EXPECT_EQ(rows("SELECT a, d FROM t WHERE id = 3"), (Rows{{"30000000000", "1.125"}}));
}

TEST_F(SchemaChanges, OneInTheMiddleOfATransactionDoesNotSplitIt) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  std::vector<std::string> counts;
  server.sandbox().on_commit([&](const auto&) { counts.push_back(server.value("SELECT COUNT(*) FROM t")); });
  ASSERT_THAT(
      run(wal::transaction(1, wal::insert("t", {"id:integer=1"}) + wal::insert("t", {"id:integer=2", "a:integer=2"}))),
      Succeeds());
  server.sandbox().on_commit(nullptr);
  EXPECT_THAT(counts, ElementsAre("2"));
}

TEST_F(SchemaChanges, ARowAfterAChangeBeatsTheRowBeforeIt) {
  ASSERT_THAT(run(shape_changes()[0] + wal::transaction(2, wal::insert("t", {"id:integer=2", "a:integer=2"})) +
                  wal::transaction(3, wal::update("t", {"id:integer=1", "a:integer=5", "b:integer=6"})) +
                  wal::transaction(4, wal::remove("t", {"id:integer=2"}))),
              Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "5", "6"}}));
}

TEST_F(SchemaChanges, LenientSkipsTruncateUnlessThereIsAnExcludeList) {
  behave("lenient");
  ASSERT_THAT(run(truncation()), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1"}, {"2"}, {"3"}}));
  EXPECT_EQ(logged("was truncated").size(), 1U);
  sink["exclude.schema.changes"] = "[]";
  ASSERT_THAT(run(truncation()), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"3"}}));
}

TEST_F(SchemaChanges, EvolveRenames) {
  use("canal-json");
  behave("evolve");
  ASSERT_THAT(run(renaming()), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "b"));
  EXPECT_EQ(contents(), (Rows{{"1", "1"}, {"2", "2"}}));
}

TEST_F(SchemaChanges, RowsFromBeforeARenameGoToTheNewName) {
  use("canal-json");
  behave("evolve");
  const std::string late = canal::insert("t", R"("id":"3","a":"3")", R"("id":"int","a":"int")");
  ASSERT_THAT(run(renaming() + late), Succeeds());
  const Rows expected{{"1", "1"}, {"2", "2"}, {"3", "3"}};
  EXPECT_EQ(contents(), expected);

  // A new run meets the old name before the statement that explains it.
  tables = "[{name: $DB.t, renamed-columns: {A: b}}]";
  ASSERT_THAT(run(renaming() + late), Succeeds());
  EXPECT_THAT(ddl, IsEmpty());
  EXPECT_EQ(contents(), expected);
}

TEST_F(SchemaChanges, ACrashAfterARenameResumesUnderExactlyOnce) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  use("canal-json");
  behave("evolve");
  use_exactly_once();
  server.sandbox().inject("sql:hold-reply,text=RENAME COLUMN");
  ASSERT_NO_FATAL_FAILURE(crash_when_held({renaming()}));
  for (int pass = 0; pass < 2; ++pass) {
    ASSERT_THAT(run(renaming()), Succeeds());
    EXPECT_THAT(ddl, IsEmpty());
    EXPECT_EQ(contents(), (Rows{{"1", "1"}, {"2", "2"}}));
  }
}

TEST_F(SchemaChanges, ARenameOntoAColumnWithValuesStops) {
  use("canal-json");
  behave("evolve");
  server.create_table("t", "id INT NOT NULL, a INT, b INT", "id");
  server.execute("INSERT INTO t VALUES (0, 0, 9)");
  EXPECT_THAT(run(renaming()), FailsWith(65, AllOf(HasSubstr("has both"), HasSubstr("dropped-columns"))));
  tables = "[{name: $DB.t, dropped-columns: [b]}]";
  ASSERT_THAT(run(renaming()), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"0", "0"}, {"1", "1"}, {"2", "2"}}));
}

TEST_F(SchemaChanges, LenientKeepsBothNames) {
  behave("lenient");
  use("canal-json");
  ASSERT_THAT(run(renaming()), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1", "NULL"}, {"2", "NULL", "2"}}));
}

TEST_F(SchemaChanges, StatementsAreFollowedInOrder) {
  use("canal-json");
  behave("evolve");
  const auto alter = [](const std::string& clause) { return canal::ddl("t", "ALTER", "ALTER TABLE t " + clause); };
  ASSERT_THAT(run(canal::ddl("t", "CREATE", "CREATE TABLE t (id int PRIMARY KEY, a int, old int)") +
                  canal::insert("t", R"("id":"1","a":"1","old":"1")", R"("id":"int","a":"int","old":"int")") +
                  alter("ADD COLUMN b int DEFAULT 7") + alter("MODIFY a bigint") + alter("DROP COLUMN old")),
              Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1", "7"}}));
  EXPECT_EQ(type_of("t", "a"), "bigint(20)");

  ASSERT_THAT(run(canal::ddl("t", "ERASE", "DROP TABLE t") + canal::insert("t", R"("id":"2")", R"("id":"int")")),
              Succeeds());
  EXPECT_EQ(contents(), (Rows{{"2"}}));
}

TEST_F(SchemaChanges, OneThatCannotBeFollowedStopsTheRun) {
  use("canal-json");
  const std::string input =
      canal::insert("t", R"("id":"1")", R"("id":"int")") + canal::ddl("t", "ALTER", "ALTER TABLE t DROP PRIMARY KEY");
  EXPECT_THAT(run(input), FailsWith(65, AllOf(HasSubstr("DROP PRIMARY KEY"), HasSubstr("skip-statements"))));
  behave("try_evolve");
  EXPECT_THAT(run(input), Succeeds());
}

TEST_F(SchemaChanges, MergedSourcesGetTheWidestSchemaAndLoseNothing) {
  behave("evolve");
  routes = R"([{source-table: 'public.part\.*', sink-table: $DB.t}])";
  tables = "[{name: $DB.t, disjoint-keys: true}]";
  ASSERT_THAT(run(wal::transaction(1, wal::insert("part1", {"id:integer=1", "a:integer=1"}) +
                                          wal::insert("part2", {"id:integer=2", "a:bigint=2", "b:integer=2"}) +
                                          wal::insert("part1", {"id:integer=3"}))),
              Succeeds());
  EXPECT_EQ(type_of("t", "a"), "bigint(20)");
  // A new run has yet to hear from the other source.
  ASSERT_THAT(run(wal::transaction(2, wal::truncate("part1"))), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "1", "NULL"}, {"2", "2", "2"}, {"3", "NULL", "NULL"}}));
  EXPECT_EQ(logged("other tables").size(), 1U);
}

TEST_F(SchemaChanges, AnOldTruncateNeverWipesNewerRows) {
  behave("evolve");
  use_exactly_once();
  ASSERT_THAT(run(truncation()), Succeeds());
  ASSERT_THAT(run(wal::transaction(3, wal::insert("t", {"id:integer=4"}))), Succeeds());
  ASSERT_THAT(run(truncation()), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"3"}, {"4"}}));
  EXPECT_THAT(ddl, IsEmpty());
}

TEST_F(SchemaChanges, SkippedTransactionsCauseNone) {
  behave("evolve");
  use_exactly_once();
  ASSERT_THAT(run(shape_changes()), Succeeds());
  ASSERT_THAT(run(shape_changes()), Succeeds());
  EXPECT_THAT(ddl, IsEmpty());
}

/// Kills a run at a request that the server holds, before or after its effect, and runs the input again.
class CrashBetweenSteps : public SchemaChanges, public testing::WithParamInterface<const char*> {};

TEST_P(CrashBetweenSteps, ResumesAtTheFirstNotDone) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  behave("evolve");
  use_exactly_once();
  std::vector<std::string> input = shape_changes();
  input.push_back(wal::transaction(4, wal::insert("log", {"id:integer=1"})));
  input.push_back(wal::transaction(5, wal::truncate("log") + wal::insert("log", {"id:integer=2"})));

  server.sandbox().inject(GetParam());
  ASSERT_NO_FATAL_FAILURE(crash_when_held(input));
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "b"));
  EXPECT_EQ(contents(), (Rows{{"1", "NULL"}, {"2", "2"}, {"3", "3"}}));
  EXPECT_EQ(rows("SELECT id FROM log"), (Rows{{"2"}}));
}

INSTANTIATE_TEST_SUITE_P(Steps, CrashBetweenSteps,
                         testing::Values("commit:hold-reply", "commit:hold-reply,skip=1", "begin:hold,skip=1",
                                         "begin:hold,skip=2", "sql:hold-reply,text=ADD COLUMN",
                                         "sql:hold-reply,text=DROP COLUMN", "sql:hold-reply,text=TRUNCATE"));

}  // namespace
}  // namespace starsink::pipeline
