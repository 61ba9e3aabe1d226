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

}  // namespace
}  // namespace starsink::pipeline
