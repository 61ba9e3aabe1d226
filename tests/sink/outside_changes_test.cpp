#include "sink/fixture.h"

namespace starsink::test {

/// Somebody else alters a table while the sink runs.
class Altered : public BothModes {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    server().create_table("t", "k INT NOT NULL, n INT NULL, s VARCHAR(4) NULL", "k");
    sink_ = std::make_unique<Sink>(open());
    upsert(R"({"k":1,"n":1,"s":"a"})");
    sink_->flush();
  }
  Writer& writer() { return sink_->writer(0); }
  void upsert(const char* row) { writer().upsert(table(writer(), "t"), row); }
  void update(const char* row) { writer().update(table(writer(), "t"), row); }
  std::string flush_failure() {
    return failure_of([&] { sink_->flush(); });
  }
  std::vector<std::string> all() { return rows("SELECT * FROM t ORDER BY k"); }
  size_t column_reads() {
    return static_cast<size_t>(std::ranges::count_if(box().requests(RequestKind::kSql), [](const auto& request) {
      return request.statement.find("information_schema.columns") != std::string::npos;
    }));
  }

  std::unique_ptr<Sink> sink_;
};
INSTANTIATE_TEST_SUITE_P(Sink, Altered, testing::Bool(), mode_name);

TEST_P(Altered, AnUpdateKeepsAnAddedColumn) {
  server().execute("ALTER TABLE t ADD COLUMN z INT DEFAULT '7'");
  server().execute("INSERT INTO t VALUES (1, 1, 'a', 41), (2, 2, 'b', 42), (3, 3, 'c', 43)");
  update(R"({"k":1,"n":5})");
  update(R"({"k":2,"n":6,"s":"x"})");
  writer().update(table(writer(), "t"), R"({"k":3})", R"({"k":4,"n":7,"s":"y"})");
  update(R"({"k":5,"n":8,"s":"new"})");
  upsert(R"({"k":6})");
  sink_->flush();
  EXPECT_THAT(all(), ElementsAre("1|5|a|41", "2|6|x|42", "4|7|y|43", "5|8|new|7", "6|NULL|NULL|7"));
  EXPECT_THAT(logged(), HasSubstr("table test.t was altered from outside: column z is new"));
}

TEST_P(Altered, RowsMayGiveAnAddedOrWidenedColumn) {
  server().execute("ALTER TABLE t ADD COLUMN z INT");
  upsert(R"({"k":2,"z":2})");
  server().execute("ALTER TABLE t MODIFY COLUMN s VARCHAR(20)");
  ASSERT_TRUE(wait_until([&] { return server().rows("DESCRIBE t").at(2).at(1) == "varchar(20)"; }));
  upsert(R"({"k":3,"s":"longer text"})");
  sink_->flush();
  EXPECT_THAT(all(), ElementsAre("1|1|a|NULL", "2|NULL|NULL|2", "3|NULL|longer text|NULL"));
}

TEST_P(Altered, ARenamedColumnIsNeverWiped) {
  server().execute("ALTER TABLE t RENAME COLUMN s TO z");
  update(R"({"k":1,"n":2})");
  sink_->flush();
  upsert(R"({"k":1,"n":3,"s":"b"})");
  EXPECT_THAT(flush_failure(), fails(78, "test.t", R"(column "s" has been renamed or dropped)", "renamed-columns"));
  EXPECT_THAT(all(), ElementsAre("1|2|a"));
  EXPECT_THAT(logged(), HasSubstr("column s is gone; column z is new"));
}

TEST_P(Altered, ARenameIsNotTakenForOurOwnEarlierDrop) {
  writer().alter(table(writer(), "t"), DropColumn{"n"});
  writer().alter(table(writer(), "t"), AddColumn{{.name = "n", .type = {TypeKind::kInt}}});
  sink_->flush();
  server().execute("ALTER TABLE t RENAME COLUMN n TO z");
  upsert(R"({"k":1,"n":3})");
  EXPECT_THAT(flush_failure(), fails(78, "renamed or dropped"));
}

TEST_P(Altered, ARenameJustBeforeTheLoadIsPlannedIsSeen) {
  box().inject(multi_table() ? "route:hold" : "load:hold");
  upsert(R"({"k":1,"n":3,"s":"b"})");
  writer().request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  server().execute("ALTER TABLE t RENAME COLUMN s TO z");
  box().release();
  EXPECT_THAT(flush_failure(), fails(78, "renamed or dropped"));
  EXPECT_THAT(all(), ElementsAre("1|1|a"));
}

TEST_P(Altered, AChangeThatAnotherMemberMadeFirstIsOurOwn) {
  server().execute("ALTER TABLE t RENAME COLUMN s TO z");
  upsert(R"({"k":2,"s":"old"})");
  writer().alter(table(writer(), "t"), RenameColumn{"s", "z"});
  upsert(R"({"k":3,"z":"new"})");
  sink_->flush();
  EXPECT_THAT(rows("SELECT z FROM t ORDER BY k"), ElementsAre("a", "old", "new"));
}

TEST_P(Altered, AnotherKeyOrANarrowerTypeStopsTheSink) {
  server().execute("DROP TABLE t");
  server().create_table("t", "k INT NOT NULL, n TINYINT NOT NULL, s VARCHAR(4) NULL", "k, n");
  upsert(R"({"k":2,"n":2})");
  EXPECT_THAT(flush_failure(),
              fails(78, "primary key (k, n) in place of primary key (k)", "n is TINYINT in place of INT"));
  EXPECT_THAT(all(), IsEmpty());
}

TEST_P(Altered, AColumnThatRowsWereWrittenWithoutStopsTheSink) {
  writer().withhold(table(writer(), "t"), "Z");
  server().execute("ALTER TABLE t ADD COLUMN z INT");
  upsert(R"({"k":2})");
  EXPECT_THAT(flush_failure(), fails(78, "column z is new", "left out"));
  EXPECT_THAT(all(), ElementsAre("1|1|a|NULL"));
}

TEST_P(Altered, ABatchIsCheckedInFewQueriesAndAnIdleSinkInNone) {
  std::vector<Table> tables;
  for (int i = 0; i < 30; ++i) {
    server().create_table(fmt::format("w{}", i), "k INT NOT NULL", "k");
    tables.push_back(table(writer(), fmt::format("w{}", i)));
  }
  box().clear_requests();
  sink_->flush();
  EXPECT_THAT(box().requests(), IsEmpty());

  // The first table's query waits, so that the others of per-table mode are all ready for the second.
  box().inject("sql:hold,statement=information_schema.columns");
  for (const Table wide : tables) writer().upsert(wide, R"({"k":1})");
  writer().request_flush();
  ASSERT_TRUE(wait_until([&] { return box().requests(RequestKind::kLoad).size() == tables.size(); }))
      << "the rows load while the check runs";
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  EXPECT_THAT(box().requests(RequestKind::kCommit), IsEmpty());
  box().release();
  sink_->flush();
  EXPECT_LE(column_reads(), multi_table() ? 1U : 5U);
}

}  // namespace starsink::test
