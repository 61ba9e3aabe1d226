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

TEST_F(Excluding, FollowsARenameThatTheSourceStates) {
  use("canal-json");
  exclude("email");
  const std::string rename = canal::ddl("t", "ALTER", "ALTER TABLE t CHANGE email contact TEXT");
  ASSERT_THAT(run(canal_row("email") + rename + canal_row("contact")), Succeeds());
  EXPECT_THAT(run(canal_row("contact")), FailsWith(78, HasSubstr("renamed-columns: {email: NEW_NAME}")));
  tables = R"([{name: '$DB.\.*', exclude-columns: [email]}])";
  EXPECT_THAT(run(canal_row("email") + rename), FailsWith(78, HasSubstr("renamed-columns: {email: contact}")));
  exclude("email", ", renamed-columns: {email: contact}");
  ASSERT_THAT(run(canal_row("contact")), Succeeds());
  EXPECT_THAT(columns("t"), ElementsAre("id", "n"));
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
