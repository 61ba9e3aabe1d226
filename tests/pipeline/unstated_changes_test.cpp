// Schema changes that no statement gives: what the rows, the target and its record show of them.

#include <fmt/format.h>

#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

class UnstatedChanges : public PipelineTest {
 protected:
  static std::string inserted(int lsn, const wal::Columns& cells) {
    return wal::transaction(lsn, wal::insert("t", cells));
  }
  Rows select(const std::string& list) { return rows("SELECT " + list + " FROM t ORDER BY 1"); }
  void SetUp() override { use("wal2json"); }
};

TEST_F(UnstatedChanges, AWiderKeyServesUntilAValueNeedsIt) {
  const std::string fitting = inserted(1, {"id:integer=1"}) + inserted(2, {"id:bigint=2"});
  const std::string input = fitting + inserted(3, {"id:bigint=3000000000"});
  ASSERT_THAT(run(fitting), Succeeds());
  const auto advises = FailsWith(65, AllOf(HasSubstr("from INT to BIGINT"), HasSubstr("SWAP WITH t_new")));
  EXPECT_THAT(run(input), advises);
  EXPECT_THAT(run(inserted(3, {"id:bigint=3000000000"})), advises);
  EXPECT_EQ(select("id"), (Rows{{"1"}, {"2"}}));

  server.execute("DROP TABLE t");
  tables = "[{name: $DB.t, column-types: {id: BIGINT}}]";
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(select("id"), (Rows{{"1"}, {"2"}, {"3000000000"}}));
}

TEST_F(UnstatedChanges, AKeyThatBecomesTextStopsBeforeTwoSpellingsMerge) {
  EXPECT_THAT(run(inserted(1, {"id:integer=7"}) + inserted(2, {R"(id:text="007")"})),
              FailsWith(78, HasSubstr("SWAP WITH")));
}

TEST_F(UnstatedChanges, TheFirstColumnOfAKeylessTableIsWidened) {
  tables = "[{name: $DB.t, append-only: true}]";
  const auto keyless = [](int lsn, const std::string& type, const std::string& value) {
    return wal::transaction(lsn, fmt::format(R"({{"action":"I","schema":"public","table":"t","pk":[],)"
                                             R"("columns":[{{"name":"a","type":"{}","value":{}}}]}})"
                                             "\n",
                                             type, value));
  };
  ASSERT_THAT(run(keyless(1, "smallint", "1") + keyless(2, "integer", "100000")), Succeeds());
  ASSERT_THAT(run(keyless(3, "bigint", "3000000000")), Succeeds());
  EXPECT_EQ(select("a"), (Rows{{"1"}, {"100000"}, {"3000000000"}}));
  EXPECT_THAT(run(keyless(4, "bigint", "4") + keyless(5, "text", R"("x")")), FailsWith(78, HasSubstr("SWAP WITH")));
}

TEST_F(UnstatedChanges, TheDropOfATemporaryTableLeavesTheRealOne) {
  use("canal-json");
  const auto row = [](const char* id) { return canal::insert("t", fmt::format(R"("id":"{}")", id), R"("id":"int")"); };
  ASSERT_THAT(run(row("1") + canal::ddl("t", "ERASE", "DROP /*!40005 TEMPORARY */ TABLE IF EXISTS `t`") + row("2")),
              Succeeds());
  EXPECT_EQ(select("id"), (Rows{{"1"}, {"2"}}));
}

TEST_F(UnstatedChanges, ATypeThatChangesBetweenRunsStopsIfItRewritesValues) {
  const auto row = [](int id, const std::string& a, const std::string& b) {
    return inserted(id, {fmt::format("id:integer={}", id), "a:" + a, "b:" + b});
  };
  const std::string first = row(1, R"(text="007")", "numeric(5,2)=1.25");
  ASSERT_THAT(run(first), Succeeds());
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(run(row(2, "integer=8", "numeric(5,2)=1.25")), FailsWith(65, HasSubstr("values of column 'a'")));
    EXPECT_THAT(run(row(2, R"(text="8")", "numeric(5,1)=1.2")), FailsWith(65, HasSubstr("values of column 'b'")));
  }
  ASSERT_THAT(run(row(2, R"(varchar(9)="8")", "numeric(7,3)=1.125")), Succeeds());
  ASSERT_THAT(run(first), Succeeds());
  EXPECT_EQ(select("b"), (Rows{{"1.125"}, {"1.250"}}));
}

TEST_F(UnstatedChanges, AColumnThatIsDroppedBetweenRunsDoesNotComeBack) {
  ASSERT_THAT(run(inserted(1, {"id:integer=1", "v:integer=1"})), Succeeds());
  server.execute("ALTER TABLE t ADD COLUMN own INT DEFAULT '7'");
  EXPECT_THAT(run(inserted(2, {"id:integer=2", R"(w:text="x")"})), FailsWith(65, HasSubstr("{v: w}")));
  ASSERT_THAT(run(inserted(2, {"id:integer=2"})), Succeeds());
  ASSERT_THAT(run(inserted(3, {"id:integer=3", "v:integer=3"})), Succeeds());
  EXPECT_EQ(select("id, own, v"), (Rows{{"1", "7", "NULL"}, {"2", "7", "NULL"}, {"3", "7", "3"}}));
}

TEST_F(UnstatedChanges, RowsFromBeforeTheTableWasCreatedShowNoChange) {
  ASSERT_THAT(run(inserted(5, {"id:integer=5", "n:numeric(9,3)=1.125", "v:integer=5"})), Succeeds());
  ASSERT_THAT(run(inserted(1, {"id:integer=1", "n:numeric(8,2)=1.25"})), Succeeds());
  EXPECT_EQ(select("id, n, v"), (Rows{{"1", "1.250", "NULL"}, {"5", "1.125", "5"}}));
}

TEST_F(UnstatedChanges, DebeziumsTimesTellOlderRowsFromADrop) {
  use("debezium-json");
  tables = "[{name: $DB.t, primary-key: [id]}]";
  const auto created = [](int id, bool has_v) {
    return fmt::format(R"({{"schema":{{"type":"struct","fields":[{{"field":"after","type":"struct","fields":[)"
                       R"({{"field":"id","type":"int32"}}{1}]}}]}},"payload":{{"after":{{"id":{0}{2}}},"op":"c",)"
                       R"("source":{{"connector":"postgresql","schema":"public","table":"t","ts_ms":{0}}}}}}})"
                       "\n",
                       id, has_v ? R"(,{"field":"v","type":"int32"})" : "", has_v ? R"(,"v":7)" : "");
  };
  ASSERT_THAT(run(created(5, true)), Succeeds());
  ASSERT_THAT(run(created(1, false)), Succeeds());
  EXPECT_EQ(select("*"), (Rows{{"1", "NULL"}, {"5", "7"}}));
  ASSERT_THAT(run(created(9, false)), Succeeds());
  EXPECT_EQ(select("*"), (Rows{{"1"}, {"5"}, {"9"}}));
}

TEST_F(UnstatedChanges, AColumnThatComesBackInAnotherPlaceStops) {
  const std::string input = inserted(1, {"id:integer=1", R"(v:text="erased")", "n:integer=1"}) +
                            inserted(2, {"id:integer=2", "n:integer=2", R"(v:text="new")"});
  EXPECT_THAT(run(input), FailsWith(65, HasSubstr("'v' in another place")));
  tables = "[{name: $DB.t, dropped-columns: [v]}]";
  for (int pass = 0; pass < 2; ++pass) {
    ASSERT_THAT(run(input), Succeeds());
    EXPECT_EQ(select("id, v"), (Rows{{"1", "NULL"}, {"2", "new"}}));
  }
}

/// Table `t` has rows 1 and 2, and the source adds column `c`.
class AssumedDefaults : public UnstatedChanges {
 protected:
  /// `old_c` is the old value under REPLICA IDENTITY FULL. Updates set `n` from 0 to `n`.
  static std::string change(char action, int id, int n, const std::string& c, const std::string& old_c = "",
                            const std::string& default_value = R"("5")") {
    const auto cell = [](const char* name, const auto& value, const std::string& rest = "") {
      return fmt::format(R"({{"name":"{}","type":"integer","value":{}{}}})", name, value, rest);
    };
    const std::string rest_of_old = old_c.empty() ? "" : ',' + cell("n", 0) + ',' + cell("c", old_c);
    return fmt::format(
        R"({{"action":"{}","schema":"public","table":"t","columns":[{},{},{}]{},"pk":[{{"name":"id"}}]}})"
        "\n",
        action, cell("id", id), cell("n", n), cell("c", c, R"(,"default":)" + default_value),
        action == 'U' ? R"(,"identity":[)" + cell("id", id) + rest_of_old + ']' : "");
  }
  Outcome run_changes(const std::string& changes) { return run(wal::transaction(++lsn_, changes)); }
  void SetUp() override {
    use("wal2json");
    ASSERT_THAT(run(inserted(1, {"id:integer=1", "n:integer=0"}) + inserted(2, {"id:integer=2", "n:integer=0"})),
                Succeeds());
  }

 private:
  int lsn_ = 2;
};

TEST_F(AssumedDefaults, AFirstUpdateThatLeavesNullStopsBeforeTheColumnIsAdded) {
  EXPECT_THAT(run_changes(change('U', 1, 1, "null")), FailsWith(65, HasSubstr("yourself")));
  server.execute("ALTER TABLE t ADD COLUMN c INT");
  ASSERT_THAT(run_changes(change('U', 1, 1, "null")), Succeeds());
  EXPECT_EQ(select("id, c"), (Rows{{"1", "NULL"}, {"2", "NULL"}}));
}

TEST_F(AssumedDefaults, ALaterUpdateThatLeavesNullStopsUntilTheUserHasSeenToIt) {
  ASSERT_THAT(run_changes(change('I', 3, 0, "5")), Succeeds());
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT(run_changes(change('U', 1, 1, "null")), FailsWith(65, HasSubstr("remove 'assumed=c'")));
  std::string comment = rows("SHOW CREATE TABLE t")[0][1];
  comment = comment.substr(comment.find("[starsink"));
  comment.resize(comment.find(']') + 1);
  server.execute("ALTER TABLE t COMMENT = '" + comment.erase(comment.find(" assumed=c"), 10) + "'");
  ASSERT_THAT(run_changes(change('U', 1, 1, "null") + change('U', 2, 0, "null")), Succeeds());
  EXPECT_EQ(select("id, c"), (Rows{{"1", "NULL"}, {"2", "NULL"}, {"3", "5"}}));
}

TEST_F(AssumedDefaults, ANullThatTheSourceSetsIsNoContradiction) {
  ASSERT_THAT(run_changes(change('U', 1, 0, "null") + change('I', 3, 0, "5") + change('U', 3, 1, "null")), Succeeds());
  ASSERT_THAT(run_changes(change('U', 2, 1, "5")), Succeeds());
  ASSERT_THAT(run_changes(change('U', 2, 2, "null")), Succeeds());
  EXPECT_EQ(select("c"), (Rows{{"NULL"}, {"NULL"}, {"NULL"}}));
}

TEST_F(AssumedDefaults, ALaterOldImageShowsADefaultThatWasSetAfterwards) {
  ASSERT_THAT(run_changes(change('I', 3, 0, "null") + change('U', 3, 1, "7", "null")), Succeeds());
  ASSERT_THAT(run_changes(change('U', 2, 0, "5", "null")), Succeeds());
  EXPECT_THAT(run_changes(change('U', 1, 1, "null", "null")), FailsWith(65, HasSubstr("do not have the \"5\"")));
}

TEST_F(AssumedDefaults, ALaterOldImageShowsAGeneratedColumn) {
  ASSERT_THAT(run_changes(change('I', 3, 0, "1", "", "null")), Succeeds());
  ASSERT_THAT(run_changes(change('U', 3, 1, "2", "1", "null")), Succeeds());
  EXPECT_THAT(run_changes(change('U', 1, 1, "2", "1", "null")), FailsWith(65, HasSubstr("do not have the null")));
}

class RenamedFields : public UnstatedChanges {
 protected:
  void SetUp() override {
    source["table"] = "shop.t";
    tables = "[{name: $DB.t, primary-key: [id]}]";
  }
  static auto asks() { return FailsWith(65, HasSubstr("renamed-columns: {name: full_name}")); }
  void list_rename() { tables = "[{name: $DB.t, primary-key: [id], renamed-columns: {name: full_name}}]"; }
};

TEST_F(RenamedFields, ACsvHeaderStopsUntilTheSettingsSayHow) {
  use("csv");
  const std::string before = "id,name,city\n1,a,P\n2,b,Q\n";
  const std::string after = "id,full_name,city\n2,,Q\n3,c,R\n";
  EXPECT_THAT(run({before, after}), asks());
  EXPECT_THAT(run(after), asks());
  EXPECT_EQ(select("*"), (Rows{{"1", "a", "P"}, {"2", "b", "Q"}}));
  list_rename();
  for (int pass = 0; pass < 2; ++pass) {
    ASSERT_THAT(run({before, after}), Succeeds());
    EXPECT_EQ(select("*"), (Rows{{"1", "a", "P"}, {"2", "NULL", "Q"}, {"3", "c", "R"}}));
  }
  EXPECT_THAT(columns("t"), ElementsAre("id", "full_name", "city"));
}

TEST_F(RenamedFields, ACsvColumnIsDroppedIfTheSettingsSaySo) {
  use("csv");
  ASSERT_THAT(run("id,name\n1,a\n"), Succeeds());
  tables = "[{name: $DB.t, primary-key: [id], dropped-columns: [name]}]";
  ASSERT_THAT(run("id,town\n2,P\n"), Succeeds());
  EXPECT_EQ(select("*"), (Rows{{"1", "NULL"}, {"2", "P"}}));
}

TEST_F(RenamedFields, ACsvFileWithMoreOrFewerColumnsLoads) {
  use("csv");
  server.create_table("t", "id INT NOT NULL, n INT, own VARCHAR(9) DEFAULT 'x'", "id");
  ASSERT_THAT(run({"id,n\n1,1\n", "id,n,a\n2,2,a\n", "id,a\n3,b\n", "id,b,a\n4,word,c\n"}), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "n", "own", "a", "b"));
}

TEST_F(RenamedFields, AJsonKeyThatBringsAnothersStoredValueStops) {
  use("json");
  ASSERT_THAT(run(lines({R"({"id":1,"name":"a"})", R"({"id":2,"name":"b"})"})), Succeeds());
  ASSERT_THAT(run(lines({R"({"id":4,"name":null})"})), Succeeds());
  const std::string again = lines({R"({"id":2,"full_name":"b"})"});
  EXPECT_THAT(run(again), asks());
  list_rename();
  ASSERT_THAT(run(again), Succeeds());
  EXPECT_EQ(select("id, full_name"), (Rows{{"1", "a"}, {"2", "b"}, {"4", "NULL"}}));
}

TEST_F(RenamedFields, AnotherKindOfJsonRowIsNoRename) {
  use("json");
  ASSERT_THAT(run(lines({R"({"id":1,"url":"x"})"})), Succeeds());
  ASSERT_THAT(run(lines({R"({"id":2,"query":"y"})"})), Succeeds());
  EXPECT_EQ(select("id, url, query"), (Rows{{"1", "x", "NULL"}, {"2", "NULL", "y"}}));
}

TEST_F(RenamedFields, SparseJsonLoads) {
  use("json");
  ASSERT_THAT(run(lines({R"({"id":1,"a":"x"})", R"({"id":2,"b":"y"})"})), Succeeds());
  ASSERT_THAT(run(lines({R"({"id":3,"a":"x","c":"z"})"})), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "a", "b", "c"));
}

TEST_F(RenamedFields, MaxwellsRowsShowARenameWithoutAnyNull) {
  use("maxwell-json");
  const auto record = [](const char* type, const std::string& rest) {
    return fmt::format(R"({{"database":"shop","table":"t","type":"{}","data":{}}})", type, rest) + '\n';
  };
  const std::string before = record("insert", R"({"id":1,"name":"a"})");
  const std::string inserting = record("insert", R"({"id":2,"full_name":"b"})");
  const std::string updating = record("update", R"({"id":1,"full_name":"c"},"old":{"full_name":"a"})");
  for (const std::string& after : {inserting, updating}) {
    EXPECT_THAT(run(before + after), asks());
    EXPECT_THAT(run(after), asks());
  }
  list_rename();
  ASSERT_THAT(run(inserting), Succeeds());
  EXPECT_EQ(select("*"), (Rows{{"1", "a"}, {"2", "b"}}));
}

}  // namespace
}  // namespace starsink::pipeline
