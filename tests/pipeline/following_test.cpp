// What starsink does with a source's schema changes when no behavior is set, also when it reads them again.

#include <fmt/format.h>

#include "base/text.h"
#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

class Following : public PipelineTest {
 protected:
  /// A Canal insert into `t`. A column is "name=value" and an int, or "name:type=value".
  static std::string row(const std::vector<std::string>& cells, const std::string& table = "t") {
    std::vector<std::string> values;
    std::vector<std::string> types;
    for (const std::string& cell : cells) {
      const std::vector<std::string> sides = split(cell, '=');
      const std::vector<std::string> name = split(sides[0], ':');
      values.push_back(fmt::format(R"("{}":"{}")", name[0], sides[1]));
      types.push_back(fmt::format(R"("{}":"{}")", name[0], name.size() > 1 ? name[1] : "int"));
    }
    return canal::insert(table, join(values, ","), join(types, ","));
  }
  static std::string alter(const std::string& clauses, const std::string& table = "t") {
    return canal::ddl(table, "ALTER", fmt::format("ALTER TABLE {} {}", table, clauses));
  }
  static std::string statement(const std::string& sql) { return canal::ddl("t", "QUERY", sql); }
  static std::string swap() { return alter("RENAME COLUMN a TO b, RENAME COLUMN b TO a"); }
  /// A wal2json transaction that inserts one row into `t`.
  static std::string inserted(int lsn, const wal::Columns& cells) {
    return wal::transaction(lsn, wal::insert("t", cells));
  }
  /// A Debezium insert with a schema block. `fields` follow the one of "id".
  static std::string debezium(const std::string& fields, const std::string& after) {
    return fmt::format(R"({{"schema":{{"type":"struct","fields":[{{"type":"struct","field":"after","fields":[)"
                       R"({{"type":"int32","field":"id"}}{}]}}]}},"payload":{{"op":"c","after":{},)"
                       R"("source":{{"connector":"postgresql","schema":"shop","table":"t"}}}}}})"
                       "\n",
                       fields, after);
  }

  Rows select(const std::string& list) { return rows("SELECT " + list + " FROM t ORDER BY id"); }
  /// Runs the input twice, and expects the same rows each time.
  void expect_twice(const std::string& input, const std::string& list, const Rows& expected) {
    for (const char* pass : {"first run", "rerun"}) {
      ASSERT_THAT(run(input), Succeeds()) << pass;
      EXPECT_EQ(select(list), expected) << pass;
    }
  }
  void use_debezium() {
    use("debezium-json");
    tables = "[{name: $DB.t, primary-key: [id]}]";
  }

  void SetUp() override { use("canal-json"); }
};

TEST_F(Following, TruncateEmptiesATableThatAnEarlierRunCreated) {
  ASSERT_THAT(run(row({"id=1"})), Succeeds());
  expect_twice(statement("TRUNCATE t") + row({"id=2"}), "id", {{"2"}});
}

TEST_F(Following, TruncateOfAnotherTableStopsUntilTheUserChooses) {
  server.create_table("t", "id INT NOT NULL", "id");
  const std::string input = row({"id=1"}) + statement("TRUNCATE t") + row({"id=2"});
  EXPECT_THAT(run(input), FailsWith(65, AllOf(HasSubstr("in1:2"), HasSubstr("exclude.schema"), HasSubstr("evolve"))));
  EXPECT_EQ(select("id"), (Rows{{"1"}}));

  sink["exclude.schema.changes"] = "[truncate.table, drop.table]";
  expect_twice(input, "id", {{"1"}, {"2"}});
  sink.erase("exclude.schema.changes");
  behave("evolve");
  expect_twice(input, "id", {{"2"}});
}

TEST_F(Following, TruncateStopsIfAnotherSourceOrJobHasWritten) {
  ASSERT_THAT(run(row({"id=1"})), Succeeds());
  pipeline["name"] = "other";
  ASSERT_THAT(run(row({"id=2"})), Succeeds());
  pipeline["name"] = "job";
  EXPECT_THAT(run(statement("TRUNCATE t")), FailsWith(65, HasSubstr("job 'other'")));

  routes = R"([{source-table: 'shop.part\.*', sink-table: $DB.merged}])";
  tables = "[{name: $DB.merged, disjoint-keys: true}]";
  ASSERT_THAT(run(row({"id=1"}, "part1") + row({"id=2"}, "part2")), Succeeds());
  EXPECT_THAT(run(statement("TRUNCATE part1")), FailsWith(65, AllOf(HasSubstr("part1"), HasSubstr("part2"))));
  EXPECT_EQ(rows("SELECT COUNT(*) FROM merged"), (Rows{{"2"}}));
}

TEST_F(Following, TruncateStopsIfAnotherKafkaPartitionCarriesRows) {
  const auto running = open();
  auto first = open_kafka_stream(*running, "topic/0");
  auto second = open_kafka_stream(*running, "topic/1");
  first->write({.text = row({"id=1"}), .end = 1});
  second->write({.text = row({"id=2"}), .end = 1});
  const std::string truncate = statement("TRUNCATE t");
  const auto write = [&] { first->write({.text = truncate, .end = 2}); };
  EXPECT_THAT(write, testing::ThrowsMessage<Error>(HasSubstr("topic/1")));
}

TEST_F(Following, TruncateIsSkippedWhereDeletesAre) {
  tables = "[{name: $DB.t, deletes: ignore}]";
  expect_twice(row({"id=1"}) + statement("TRUNCATE t") + row({"id=2"}), "id", {{"1"}, {"2"}});
}

TEST_F(Following, ATableMadeAnewLosesItsOldRowsAndColumns) {
  expect_twice(row({"id=1", "v:date=2020-01-01", "old=1"}) + statement("DROP TABLE t") +
                   statement("CREATE TABLE t (id int PRIMARY KEY, v int)") + row({"id=2", "v=2"}),
               "*", {{"2", "2"}});
  expect_twice(statement("DROP DATABASE shop") + statement("CREATE TABLE t (id int PRIMARY KEY)") + row({"id=3"}), "*",
               {{"3"}});
}

TEST_F(Following, AUsersTableOutlivesADropButTakesNoRowsOfItsSuccessor) {
  server.create_table("t", "id INT NOT NULL", "id");
  expect_twice(row({"id=1"}) + statement("DROP TABLE t"), "id", {{"1"}});
  const std::string anew = statement("CREATE TABLE t (id int PRIMARY KEY)") + row({"id=2"});
  EXPECT_THAT(run(anew), FailsWith(65, HasSubstr("made anew")));
  behave("evolve");
  expect_twice(anew, "id", {{"2"}});
}

TEST_F(Following, ARenameKeepsTheValuesAndFreesTheOldName) {
  expect_twice(row({"id=1", "a=1"}) + alter("RENAME COLUMN a TO b") + row({"id=2", "b=2"}) +
                   alter("ADD COLUMN a int DEFAULT 9") + row({"id=3", "b=3", "a=4"}),
               "b, a", {{"1", "9"}, {"2", "9"}, {"3", "4"}});
  EXPECT_THAT(columns("t"), ElementsAre("id", "b", "a"));
}

TEST_F(Following, ARenameLeavesAUsersCommentInPlace) {
  server.execute(R"(CREATE TABLE t (id INT NOT NULL, a INT) PRIMARY KEY (id) COMMENT 'the "real" one')");
  expect_twice(row({"id=1", "a=1"}) + alter("CHANGE a b bigint"), "b", {{"1"}});
  EXPECT_THAT(rows("SHOW CREATE TABLE t")[0][1], HasSubstr(R"(COMMENT "the \"real\" one [starsink/1 )"));
}

TEST_F(Following, ASwapIsMadeOnceWhereverARerunStarts) {
  const std::string first = row({"id=1", "a=1", "b=2"});
  const std::string second = row({"id=2", "a=3", "b=4"});
  const std::string last = swap() + row({"id=3", "b=5", "a=6"});
  const Rows expected{{"2", "1"}, {"4", "3"}, {"6", "5"}};
  expect_twice(first + second + last, "a, b", expected);
  expect_twice(second + last, "a, b", expected);
  expect_twice(last, "a, b", expected);
  expect_twice(row({"id=3", "b=5", "a=6"}), "a, b", expected);
  expect_twice(row({"id=3", "b=5", "a=6"}) + swap(), "a, b", {{"1", "2"}, {"3", "4"}, {"5", "6"}});
}

TEST_F(Following, RowsWithSortedNamesAreDatedByWhereTheRunStarts) {
  const std::string last = row({"id=2", "a=3", "b=4"}) + swap() + row({"id=3", "a=6", "b=5"});
  const Rows expected{{"2", "1"}, {"4", "3"}, {"6", "5"}};
  expect_twice(row({"id=1", "a=1", "b=2"}) + last, "a, b", expected);
  EXPECT_THAT(run(last), FailsWith(65, HasSubstr("again from the same place")));
  expect_twice(last, "a, b", expected);
}

class CrashInASwap : public Following, public testing::WithParamInterface<const char*> {};

TEST_P(CrashInASwap, IsFinishedByTheNextRun) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const std::string input = row({"id=2", "a=3", "b=4"}) + swap() + row({"id=3", "b=5", "a=6"});
  ASSERT_THAT(run(row({"id=1", "a=1", "b=2"})), Succeeds());
  server.sandbox().inject(GetParam());
  ASSERT_NO_FATAL_FAILURE(crash_when_held({input}));
  expect_twice(input, "a, b", {{"2", "1"}, {"4", "3"}, {"6", "5"}});
}

INSTANTIATE_TEST_SUITE_P(Steps, CrashInASwap,
                         testing::Values("sql:hold-reply,text=COMMENT", "sql:hold-reply,skip=1,text=RENAME COLUMN",
                                         "sql:hold-reply,skip=2,text=RENAME COLUMN"));

TEST_F(Following, AColumnThatTakesADroppedOnesNameSurvivesARerun) {
  ASSERT_THAT(run(row({"id=1", "v=1"}) + alter("ADD COLUMN tmp int") + row({"id=1", "v=1", "tmp=10"})), Succeeds());
  expect_twice(alter("RENAME COLUMN tmp TO v, DROP COLUMN v") + row({"id=2", "v=20"}), "*", {{"1", "10"}, {"2", "20"}});
}

TEST_F(Following, ShardsShareARename) {
  routes = R"([{source-table: 'shop.part\.*', sink-table: $DB.t}])";
  tables = "[{name: $DB.t, disjoint-keys: true}]";
  expect_twice(row({"id=1", "a=1"}, "part1") + alter("RENAME COLUMN a TO b", "part1") + row({"id=2", "a=2"}, "part2") +
                   alter("RENAME COLUMN a TO b", "part2") + row({"id=3", "b=3"}, "part2"),
               "*", {{"1", "1"}, {"2", "2"}, {"3", "3"}});
}

TEST_F(Following, AColumnThatIsAddedAgainHasNoOldValues) {
  expect_twice(
      row({"id=1", "v:date=2020-01-01"}) + alter("DROP COLUMN v") + alter("ADD COLUMN v int") + row({"id=2", "v=2"}),
      "v", {{"NULL"}, {"2"}});
}

TEST_F(Following, AUsersColumnIsKeptUntilItsValuesWouldComeBack) {
  server.create_table("t", "id INT NOT NULL, v INT NOT NULL", "id");
  const std::string dropping = row({"id=1", "v=1"}) + alter("DROP COLUMN v") + row({"id=2"});
  ASSERT_THAT(run(dropping), Succeeds());
  EXPECT_EQ(select("v"), (Rows{{"1"}, {"NULL"}}));
  const std::string adding = alter("ADD COLUMN v int") + row({"id=3", "v=3"});
  EXPECT_THAT(run(adding), FailsWith(65, HasSubstr("dropped-columns")));
  tables = "[{name: $DB.t, dropped-columns: [v]}]";
  expect_twice(dropping + adding, "v", {{"NULL"}, {"NULL"}, {"3"}});
}

TEST_F(Following, AColumnThatRowsReplaceStopsUntilTheSettingsSayHow) {
  use("wal2json");
  const std::string before = inserted(1, {"id:integer=1", R"(title:text="x")"});
  const std::string after = inserted(2, {"id:integer=2", R"(name:text="y")"});
  const auto asks = FailsWith(65, AllOf(HasSubstr("renamed-columns: {title: name}"), HasSubstr("dropped-columns")));
  EXPECT_THAT(run(before + after), asks);
  EXPECT_THAT(run(after), asks);
  EXPECT_THAT(run(before + wal::transaction(2, wal::update("t", {"id:integer=1", R"(name:text="x")"}))), asks);
  behave("evolve");
  EXPECT_THAT(run(before + after), asks);
  EXPECT_EQ(select("*"), (Rows{{"1", "x"}}));

  tables = "[{name: $DB.t, renamed-columns: {title: name}}]";
  expect_twice(after, "*", {{"1", "x"}, {"2", "y"}});
  tables = "[{name: $DB.t, dropped-columns: [name]}]";
  expect_twice(before + after + inserted(3, {"id:integer=3", "n:integer=3"}), "*",
               {{"1", "NULL"}, {"2", "NULL"}, {"3", "3"}});
}

TEST_F(Following, RowsWithoutTypesShowARenameByTheirValues) {
  use_debezium();
  const auto created = [](const std::string& after) {
    return R"({"op":"c","source":{"db":"shop","table":"t"},"after":)" + after + "}\n";
  };
  const std::string first = created(R"({"id":1,"age":18})");
  EXPECT_THAT(run(first + created(R"({"id":2,"years":20})")), FailsWith(65, HasSubstr("{age: years}")));
  expect_twice(first + created(R"({"id":2,"town":"Bath"})"), "*", {{"1", "18", "NULL"}, {"2", "NULL", "Bath"}});
}

TEST_F(Following, DebeziumsAndMaxwellsStatementsAreFollowedToo) {
  use_debezium();
  expect_twice(
      lines({R"({"op":"c","source":{"db":"shop","table":"t"},"after":{"id":1,"a":1}})",
             R"({"source":{"db":"shop","ts_ms":1},"databaseName":"shop","ddl":"TRUNCATE t"})",
             R"({"op":"c","source":{"db":"shop","table":"t"},"after":{"id":2,"a":2}})",
             R"({"source":{"db":"shop","ts_ms":2},"databaseName":"shop","ddl":"ALTER TABLE t CHANGE a b int"})"}),
      "id, b", {{"2", "2"}});
  use("maxwell-json");
  expect_twice(
      lines({R"({"database":"shop","table":"t","type":"insert","data":{"id":3,"b":3}})",
             R"({"database":"shop","table":"t","type":"table-alter","ts":3,"sql":)"
             R"("ALTER TABLE t RENAME COLUMN b TO c, ADD s set('x','y') DEFAULT 'x,y', ADD n int NOT NULL"})"}),
      "c, s, n", {{"2", R"(["x","y"])", "0"}, {"3", R"(["x","y"])", "0"}});
}

TEST_F(Following, ATableWithoutAKeyKeepsItsRowsThroughARerun) {
  use_exactly_once();
  tables = "[{name: $DB.t, append-only: true}]";
  const std::string input = statement("CREATE TABLE t (id int, a int, b int)") + row({"id=1", "a=1", "b=2"}) +
                            statement("TRUNCATE t") + row({"id=2", "a=3", "b=4"}) + swap();
  expect_twice(input, "*", {{"2", "3", "4"}});
  expect_twice(input + swap() + row({"id=3", "a=5", "b=6"}), "a, b", {{"3", "4"}, {"5", "6"}});
}

TEST_F(Following, SubtasksShareARename) {
  pipeline["parallelism"] = "2";
  const auto running = open();
  auto first = open_kafka_stream(*running, "topic/0");
  sources::kafka::PartitionStream second(*running, {.subtask = 1, .partition = "topic/1"}, visible);
  first->write({.text = row({"id=1", "a=1"}), .end = 1});
  second.write({.text = row({"id=2", "a=2"}), .end = 1});
  first->write({.text = alter("RENAME COLUMN a TO b"), .end = 2});
  second.write({.text = row({"id=3", "a=3"}), .end = 2});
  second.write({.text = row({"id=4", "b=4"}), .end = 3});
  running->writer(0).flush();
  running->writer(1).flush();
  EXPECT_EQ(select("*"), (Rows{{"1", "1"}, {"2", "2"}, {"3", "3"}, {"4", "4"}}));
}

TEST_F(Following, AColumnThatInsertsNoLongerHaveIsDropped) {
  use("wal2json");
  expect_twice(inserted(1, {"id:integer=1", "v:integer=1"}) + inserted(2, {"id:integer=2"}) +
                   inserted(3, {"id:integer=3", "v:integer=3"}),
               "v", {{"NULL"}, {"NULL"}, {"3"}});
}

TEST_F(Following, AnUpdateFromBeforeAColumnKeepsNoValueOfItOnARerun) {
  const std::string moved = R"({"type":"UPDATE","database":"shop","table":"t","pkNames":["id"],)"
                            R"("mysqlType":{"id":"int","n":"int"},"data":[{"id":"2","n":"1"}],"old":[{"id":"1"}]})"
                            "\n";
  ASSERT_THAT(run(row({"id=1", "n=1"})), Succeeds());
  expect_twice(moved + alter("ADD z int") + row({"id=1", "n=5", "z=9"}), "*", {{"1", "5", "9"}, {"2", "1", "NULL"}});
}

TEST_F(Following, OldRowsGetMysqlsDefaults) {
  const std::string adding = alter(
      "ADD a int NOT NULL, ADD b varchar(3) NOT NULL, ADD c enum('x','y') NOT NULL, ADD d bit(4) DEFAULT b'101', "
      "ADD e bit(1) NOT NULL DEFAULT b'1', ADD f int DEFAULT 0x10, ADD g varchar(9) DEFAULT _utf8mb4'it''s', "
      "ADD h decimal(4,1) DEFAULT (-1.5), ADD i binary(2) DEFAULT 'a', ADD j time NOT NULL, ADD k date NOT NULL, "
      "ADD l int DEFAULT NULL, ADD m enum('2','1') DEFAULT '1', ADD n boolean NOT NULL");
  expect_twice(row({"id=1"}) + adding, "*",
               {{"1", "0", "", "x", "5", "1", "16", "it's", "-1.5", "6100", "00:00:00", "NULL", "NULL", "1", "0"}});
}

TEST_F(Following, ADefaultThatOldRowsCannotGetStopsUntilTheColumnExists) {
  for (const char* column : {"v datetime DEFAULT CURRENT_TIMESTAMP", "v int AUTO_INCREMENT UNIQUE", "v int AS (id + 1)",
                             "v int DEFAULT (rand())", "v json DEFAULT ('[]')"}) {
    EXPECT_THAT(run(row({"id=1"}) + alter(std::string("ADD ") + column)), FailsWith(65, HasSubstr("yourself")))
        << column;
  }
  server.execute(R"(ALTER TABLE t ADD COLUMN v DATETIME DEFAULT "2020-01-01 00:00:00")");
  expect_twice(row({"id=1"}) + alter("ADD v datetime DEFAULT CURRENT_TIMESTAMP"), "v", {{"2020-01-01 00:00:00"}});
  // A table without rows has none to fill.
  EXPECT_THAT(run(statement("CREATE TABLE u (id int PRIMARY KEY)") + alter("ADD v datetime DEFAULT now()", "u")),
              Succeeds());
}

TEST_F(Following, OldRowsGetPostgresDefaults) {
  use("wal2json");
  const auto with = [](const std::string& columns) {
    return wal::transaction(2, R"({"action":"I","schema":"public","table":"t","pk":[{"name":"id"}],"columns":[)"
                               R"({"name":"id","type":"integer","value":2,"default":null},)" +
                                   columns + "]}\n");
  };
  const std::string first = inserted(1, {"id:integer=1"});
  EXPECT_THAT(run(first + with(R"x({"name":"a","type":"date","value":"2020-01-01","default":"now()"})x")),
              FailsWith(65, HasSubstr("'a'")));
  expect_twice(first + with(R"({"name":"a","type":"text","value":"y","default":"'it''s'::text"},)"
                            R"({"name":"b","type":"integer","value":1,"default":"'-7'::integer"},)"
                            R"({"name":"c","type":"boolean","value":false,"default":"true"})"),
               "a, b, c", {{"it's", "-7", "1"}, {"y", "1", "0"}});
}

/// A wal2json update of row 1 that is the first change with column "c". `old` is its value under REPLICA IDENTITY FULL.
std::string update_with_new_column(const std::string& members, const std::string& old = "") {
  const std::string id = R"({"name":"id","type":"integer","value":1})";
  const std::string c = R"(,{"name":"c","type":"integer","value":)";
  return wal::transaction(3, R"({"action":"U","schema":"public","table":"t","columns":[)" + id + c + "9," + members +
                                 R"(}],"identity":[)" + id + (old.empty() ? "" : c + old + "}") +
                                 R"(],"pk":[{"name":"id"}]})" + "\n");
}

TEST_F(Following, ARequiredColumnWithoutADefaultStopsUntilTheUserAddsIt) {
  use("wal2json");
  const std::string input = inserted(1, {"id:integer=1"}) + inserted(2, {"id:integer=2"}) +
                            update_with_new_column(R"("optional":false,"default":null)");
  EXPECT_THAT(run(input), FailsWith(65, HasSubstr("'c'")));
  rows("ALTER TABLE t ADD COLUMN c INT DEFAULT '5'");
  expect_twice(input, "c", {{"9"}, {"5"}});
}

TEST_F(Following, AnOldImageOverrulesTheDefaultOfANewColumn) {
  use("wal2json");
  const std::string first = inserted(1, {"id:integer=1"}) + inserted(2, {"id:integer=2"});
  const std::string generated = update_with_new_column(R"("default":null)", "4");
  EXPECT_THAT(run(first + generated), FailsWith(65, HasSubstr("'c'")));
  EXPECT_THAT(run(generated), FailsWith(65, HasSubstr("'c'")));
  EXPECT_THAT(run(update_with_new_column(R"("default":"5")", "4")), FailsWith(65, HasSubstr("'c'")));
  expect_twice(first + update_with_new_column(R"("default":"5")", "null"), "c", {{"9"}, {"NULL"}});
}

TEST_F(Following, AnUpdateThatLacksASmallColumnDropsIt) {
  use("wal2json");
  expect_twice(inserted(1, {"id:integer=1", "a:integer=1", "n:integer=1"}) +
                   inserted(2, {"id:integer=2", "a:integer=2", "n:integer=2"}) +
                   wal::transaction(3, wal::update("t", {"id:integer=1", "a:integer=5"}, {"id:integer=1"})) +
                   inserted(4, {"id:integer=3", "a:integer=3", "n:integer=3"}),
               "a, n", {{"5", "NULL"}, {"2", "NULL"}, {"3", "3"}});
}

TEST_F(Following, OldRowsGetTheSchemaBlocksDefaults) {
  use_debezium();
  const std::string first = debezium("", R"({"id":1})");
  // Debezium stands in the epoch for a default of now().
  EXPECT_THAT(run(first + debezium(R"(,{"type":"int64","name":"io.debezium.time.Timestamp","field":"a","default":0})",
                                   R"({"id":2,"a":5})")),
              FailsWith(65, HasSubstr("'a'")));
  expect_twice(first + debezium(R"(,{"type":"int32","field":"a","default":5},{"type":"bytes","field":"b",)"
                                R"("name":"org.apache.kafka.connect.data.Decimal","default":"AJY=",)"
                                R"("parameters":{"scale":"2","connect.decimal.precision":"5"}})",
                                R"({"id":2,"a":7,"b":null})"),
               "a, b", {{"5", "1.50"}, {"7", "NULL"}});
}

TEST_F(Following, AnIntegerBecomesADecimalAlsoAfterACrashHalfway) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  use("wal2json");
  const std::string wider = inserted(2, {"id:integer=2", "v:numeric(12,2)=10.50"});
  server.sandbox().inject("sql:hold-reply,text=MODIFY COLUMN");
  ASSERT_NO_FATAL_FAILURE(crash_when_held({inserted(1, {"id:integer=1", "v:integer=9"}) + wider}));
  expect_twice(wider, "v", {{"9.00"}, {"10.50"}});
  EXPECT_EQ(type_of("t", "v"), "decimal(12, 2)");
}

TEST_F(Following, AChangeOfTypeThatRewritesValuesStops) {
  use("wal2json");
  const std::string first = inserted(1, {"id:integer=1", R"(a:text="007")", "b:numeric(5,2)=1.25"});
  const std::string parsed = inserted(2, {"id:integer=2", "a:integer=8", "b:numeric(5,2)=1.25"});
  EXPECT_THAT(run(first + parsed), FailsWith(65, AllOf(HasSubstr("'a'"), HasSubstr("evolve"))));
  EXPECT_THAT(run(first + inserted(2, {"id:integer=2", R"(a:text="8")", "b:numeric(5,1)=1.2"})),
              FailsWith(65, HasSubstr("'b'")));
  behave("evolve");
  expect_twice(first + parsed, "a", {{"007"}, {"8"}});
}

TEST_F(Following, ARenamedLabelStopsAndANewOneDoesNot) {
  use_debezium();
  const auto with_labels = [](const std::string& allowed) {
    return debezium(
        R"(,{"type":"string","name":"io.debezium.data.Enum","field":"e","parameters":{"allowed":")" + allowed + "\"}}",
        R"({"id":1,"e":"a"})");
  };
  EXPECT_THAT(run(with_labels("a,b") + with_labels("a,b,c")), Succeeds());
  EXPECT_THAT(run(with_labels("a,b") + with_labels("a,z")), FailsWith(65, HasSubstr("renamed a label")));
}

class TimeZones : public Following {
 protected:
  static std::string instant(int id) {
    return inserted(id, {fmt::format("id:integer={}", id), R"(at:timestamp with time zone="2026-01-01 08:00:00+08")"});
  }
  void SetUp() override { use("wal2json"); }
};

TEST_F(TimeZones, ATableThatAnotherToolFilledNeedsItsZone) {
  server.create_table("t", "id INT NOT NULL, at DATETIME", "id");
  server.execute("INSERT INTO t VALUES (1, '2026-01-01 08:00:00')");
  EXPECT_THAT(run(instant(2)), FailsWith(78, AllOf(HasSubstr("'at'"), HasSubstr("local-time-zone"))));
  pipeline["local-time-zone"] = "Asia/Shanghai";
  expect_twice(instant(2), "at", {{"2026-01-01 08:00:00"}, {"2026-01-01 08:00:00"}});
}

TEST_F(TimeZones, AUsersTableThatStarsinkFilledDoesNot) {
  server.create_table("t", "id INT NOT NULL, at DATETIME", "id");
  ASSERT_THAT(run(instant(1)), Succeeds());
  EXPECT_THAT(run(instant(2)), Succeeds());
  // Release 1.0.0 left no record, but a row that is read again shows the zone.
  server.execute("ALTER TABLE t COMMENT = ''");
  EXPECT_THAT(run(instant(1) + instant(3)), Succeeds());
}

TEST_F(TimeZones, ACreatedTableKeepsItsZone) {
  pipeline["local-time-zone"] = "Asia/Shanghai";
  ASSERT_THAT(run(instant(1)), Succeeds());
  pipeline["local-time-zone"] = "GMT+08:00";
  ASSERT_THAT(run(instant(2)), Succeeds());
  pipeline.erase("local-time-zone");
  EXPECT_THAT(run(instant(3)), FailsWith(78, HasSubstr("Asia/Shanghai")));
}

TEST_F(Following, ARecordOfALaterReleaseIsRefused) {
  server.execute("CREATE TABLE t (id INT NOT NULL) PRIMARY KEY (id) COMMENT '[starsink/2 created]'");
  EXPECT_THAT(run(row({"id=1"})), FailsWith(78, HasSubstr("upgrade starsink")));
}

}  // namespace
}  // namespace starsink::pipeline
