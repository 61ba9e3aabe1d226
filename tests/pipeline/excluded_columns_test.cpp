#include "base/text.h"
#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

class Excluding : public PipelineTest {
 protected:
  void exclude(const std::string& columns, const std::string& more = "") {
    tables = "[{name: $DB.t, primary-key: [id], exclude-columns: [" + columns + "]" + more + "}]";
  }
  static std::string wal_row(int id, const std::string& column) {
    return wal::transaction(id, wal::insert("t", {"id:integer=" + std::to_string(id), column + R"(:text="private")"}));
  }
  static std::string canal_row(const std::string& column) {
    return canal::insert("t", R"("id":"1","n":"2",")" + column + R"(":"private")",
                         R"("id":"int","n":"int",")" + column + R"(":"text")");
  }
  static std::string event(const std::string& row) { return R"({"table":"s.t","row":{)" + row + "}}\n"; }
};

TEST_F(Excluding, ANameThatMatchesNothingStopsTheRunBeforeAnyRow) {
  use("wal2json");
  use_dead_letters();
  for (const std::string name : {"emial", "address"}) {
    exclude(name);
    EXPECT_THAT(run(wal_row(1, "email")), FailsWith(78, HasSubstr("names '" + name)));
  }
  use("csv");
  source["table"] = "s.t";
  EXPECT_THAT(run("id,email\n1,private\n"), FailsWith(78, HasSubstr("names 'address'")));
  EXPECT_FALSE(exists("t"));
  exclude("address", ", include-columns: [id]");
  ASSERT_THAT(run("id,email\n1,private\n"), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id"));
}

TEST_F(Excluding, RowsMayLackAnOptionalColumnButNotHaveItMisspelt) {
  exclude("e_mail");
  EXPECT_THAT(run(event(R"("id":1,"Email":"private")")), FailsWith(78, HasSubstr("'email' may be the one")));
  exclude("email");
  ASSERT_THAT(run(event(R"("id":1,"name":"a")") + event(R"("id":2,"email":"private")")), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "name"));
}

TEST_F(Excluding, APatternMayMatchTablesWithoutTheColumn) {
  use("wal2json");
  tables = R"([{name: '$DB.\.*', exclude-columns: [emial]}])";
  EXPECT_THAT(run(wal_row(1, "email")), FailsWith(78, HasSubstr("'email' may be the one")));
  EXPECT_THAT(run(wal_row(1, "name")), Succeeds());
}

TEST_F(Excluding, EveryMatchingEntryCounts) {
  tables =
      R"([{name: '$DB.\.*', exclude-columns: [card]}, {name: $DB.t, primary-key: [id], exclude-columns: [email]}])";
  ASSERT_THAT(run(event(R"("id":1,"card":"private","email":"private")")), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id"));
}

TEST_F(Excluding, AnEntryThatMissesItsTableStopsTheRun) {
  use("wal2json");
  sink["sink.transaction.multi-table.enabled"] = "false";
  tables = "[{name: public.t, exclude-columns: [email]}]";
  EXPECT_THAT(run(wal_row(1, "email")), FailsWith(78, HasSubstr("which is its source table")));
  tables = "[{name: $DB.tt, exclude-columns: [email]}]";
  EXPECT_THAT(run(wal_row(1, "email")), FailsWith(78, HasSubstr("which does not exist")));
  EXPECT_FALSE(exists("t"));
}

TEST_F(Excluding, FollowsARenameThatTheSourceStatesAlsoInLaterRuns) {
  use("canal-json");
  const std::string rename = canal::ddl("t", "ALTER", "ALTER TABLE t CHANGE email contact TEXT");
  for (const std::string name : {"$DB.t", R"($DB.\.*)"}) {
    tables = "[{name: '" + name + "', exclude-columns: [email]}]";
    ASSERT_THAT(run(canal_row("email") + rename + canal_row("contact")), Succeeds());
    ASSERT_THAT(run(canal::ddl("t", "ALTER", "ALTER TABLE t ADD email TEXT")), Succeeds());
    ASSERT_THAT(run(canal_row("email") + canal_row("contact")), Succeeds());
    EXPECT_THAT(columns("t"), ElementsAre("id", "n"));
    rows("DROP TABLE t");
  }
  EXPECT_THAT(run(rename), FailsWith(78, HasSubstr("renamed-columns: {email: contact}")));
  exclude("email", ", renamed-columns: {email: contact}");
  ASSERT_THAT(run(rename + canal_row("contact")), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "n"));
}

TEST_F(Excluding, StopsWhereRowsLoseTheNameAndGainAnUnknownOne) {
  const std::string before = event(R"("id":1,"name":"a","ssn":"private")") + event(R"("id":2)");
  const std::string after = event(R"("id":3,"name":"c","tax":"private")");
  for (const std::string name : {"$DB.t", R"($DB.\.*)"}) {
    tables = "[{name: '" + name + "', primary-key: [id], exclude-columns: [ssn]}]";
    EXPECT_THAT(run(before + after), FailsWith(78, HasSubstr("'tax' may be the one")));
    EXPECT_THAT(run(after), FailsWith(78, HasSubstr("'tax' may be the one")));
    use("csv");
    source["table"] = "s.t";
    EXPECT_THAT(run("id,name,tax\n4,d,private\n"), FailsWith(78, HasSubstr("may be the one")));
    use("events");
    source.erase("table");
    exclude("ssn", ", renamed-columns: {ssn: tax}");
    ASSERT_THAT(run(after), Succeeds());
    EXPECT_THAT(columns("t"), ElementsAre("id", "name"));
    rows("DROP TABLE t");
  }
}

TEST_F(Excluding, AnUnknownColumnOfAUsersTableDoesNotGoToADeadLetter) {
  server.create_table("t", "id INT NOT NULL, n INT", "id");
  use_dead_letters();
  tables = "[{name: $DB.t, exclude-columns: [ssn]}]";
  EXPECT_THAT(run(event(R"("id":3,"tax":"private")")), FailsWith(78, HasSubstr("'tax' may be the one")));
}

TEST_F(Excluding, AColumnThatIsKeptOutCannotTakeAListedName) {
  use("canal-json");
  const std::string both =
      canal::insert("t", R"("id":"1","email":"a","ssn":"private")", R"("id":"int","email":"text","ssn":"text")");
  const auto alter = [](const std::string& clauses) { return canal::ddl("t", "ALTER", "ALTER TABLE t " + clauses); };
  const std::string takeover = alter("CHANGE ssn email TEXT") + canal_row("email");
  tables = "[{name: $DB.t, include-columns: [id, email]}]";
  for (const std::string& input : {both + alter("DROP email, CHANGE ssn email TEXT") + canal_row("email"),
                                   both + alter("DROP email") + takeover, takeover}) {
    EXPECT_THAT(run(input), FailsWith(78, HasSubstr("remove 'email'")));
  }
  tables = "[{name: $DB.t, include-columns: [id]}]";
  ASSERT_THAT(run(takeover), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id"));
}

TEST_F(Excluding, RowsAloneShowThatAListedNameMayHaveBeenTaken) {
  use("wal2json");
  int lsn = 0;
  const auto row = [&](const std::vector<std::string>& names) {
    wal::Columns values{"id:integer=" + std::to_string(++lsn)};
    for (const std::string& name : names) values.push_back(name + R"(:text="a")");
    return wal::transaction(lsn, wal::insert("t", values));
  };
  const auto stops = FailsWith(78, HasSubstr("may be the former 'ssn'"));
  for (const std::string list : {"include-columns: [id, email, name]", "exclude-columns: [ssn]"}) {
    SCOPED_TRACE(list);
    tables = R"([{name: '$DB.\.*', )" + list + "}]";
    EXPECT_THAT(run({row({"email", "name", "ssn"}), row({"email", "name"})}), Succeeds());
    EXPECT_THAT(run({row({"email", "name", "ssn"}), row({"name", "email"})}), stops);
    EXPECT_THAT(run(row({"name", "email"})), stops);
    rows("DROP TABLE t");
    EXPECT_THAT(run({row({"email"}), row({"email", "ssn"}), row({"ssn"}), row({"email"})}), stops);
    EXPECT_THAT(run({row({"email", "ssn"}), row({"ssn"})}), Succeeds());
    EXPECT_THAT(run(row({"email"})), FailsWith(78, HasSubstr("'email'")));
    tables = R"([{name: '$DB.\.*', dropped-columns: [ssn], )" + list + "}]";
    EXPECT_THAT(run(row({"email"})), Succeeds());
    rows("DROP TABLE t");
  }
}

TEST_F(Excluding, AnEntryMayBeForALaterTableOfASimilarName) {
  use("wal2json");
  tables = "[{name: $DB.tt, include-columns: [id, total]}]";
  EXPECT_THAT(run(wal_row(1, "email")), Succeeds());
  tables = "[{name: $DB.tt, include-columns: [id]}]";
  EXPECT_THAT(run(wal_row(2, "email")), FailsWith(78, HasSubstr("which does not exist")));
  tables = "[{name: $DB.tt, include-columns: [id]}, {name: $DB.t, primary-key: [id]}]";
  EXPECT_THAT(run(wal_row(2, "email")), Succeeds());
}

TEST_F(Excluding, TheCopyThatAnOnlineSchemaChangeMakesIsNotLoaded) {
  use("canal-json");
  exclude("email");
  const std::string copy = canal::insert("_t_new", R"("id":"1","email":"private")", R"("id":"int","email":"text")");
  EXPECT_THAT(run(canal_row("email") + copy), FailsWith(78, HasSubstr("Leave shop._t_new out")));
  source["tables.exclude"] = "shop._t_new";
  EXPECT_THAT(run(canal_row("email") + copy), Succeeds());
  EXPECT_FALSE(exists("_t_new"));
}

TEST_F(Excluding, StopsWhereTheColumnGoesAndAnotherComes) {
  use("wal2json");
  exclude("email");
  EXPECT_THAT(run(wal_row(1, "email") + wal_row(2, "contact")), FailsWith(78, HasSubstr("'contact' may be the one")));
  EXPECT_THAT(columns("t"), ElementsAre("id"));
  const std::string dropped = wal::transaction(4, wal::insert("t", {"id:integer=4"}));
  ASSERT_THAT(run(wal_row(3, "email") + dropped + wal_row(5, "note")), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "note"));
}

TEST_F(Excluding, TheTargetsOwnColumnIsNotTakenForANewOnesOldName) {
  use("wal2json");
  server.create_table("t", "id INT NOT NULL, name STRING, loaded STRING", "id");
  exclude("loaded");
  EXPECT_THAT(run(wal_row(1, "note")), FailsWith(78, HasSubstr("names 'loaded'")));
  const std::string wider = wal::insert("t", {"id:integer=2", R"(name:text="a")", R"(note:text="b")"});
  ASSERT_THAT(run(wal_row(1, "name") + wal::transaction(2, wider)), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "name", "loaded", "note"));
}

TEST_F(Excluding, ARenamedColumnMustBeIncludedUnderItsNewName) {
  use("canal-json");
  const std::string input =
      canal_row("email") + canal::ddl("t", "ALTER", "ALTER TABLE t CHANGE email contact TEXT") + canal_row("contact");
  tables = "[{name: $DB.t, include-columns: [id, email]}]";
  EXPECT_THAT(run(input), FailsWith(78, HasSubstr("Add 'contact'")));
  tables = "[{name: $DB.t, include-columns: [id, email, contact]}]";
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(rows("SELECT id, contact FROM t"), (Rows{{"1", "private"}}));
}

TEST_F(Excluding, KeepsTheColumnOutOfDeadLettersAndTheLog) {
  server.create_table("t", "id INT NOT NULL, n INT", "id");
  use_dead_letters();
  exclude("email");
  ASSERT_THAT(run(event(R"("id":1,"n":"x","email":"private")") + event(R"("id":NaN,"email":"private")")), Succeeds());
  EXPECT_THAT(test::read_file(dead_letter_path()),
              AllOf(HasSubstr(R"("n":"x")"), HasSubstr("in1:2: malformed"), Not(HasSubstr("private"))));
  EXPECT_THAT(logged("private"), IsEmpty());
}

}  // namespace
}  // namespace starsink::pipeline
