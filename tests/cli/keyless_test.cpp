// What the binary does with keyless tables' positions and targets' ids, beyond what the library's tests show.

#include <fmt/format.h>

#include <string>
#include <utility>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

class KeylessTargets : public CliTest {
 protected:
  KeylessTargets() {
    sink.erase(kMultiTable);
    create_log();
    server.create_table("other", "id BIGINT, note VARCHAR(100)");
  }

  static std::string other_row(int id, const std::string& note) {
    return fmt::format(R"({{"table":"public.other","row":{{"id":{},"note":"{}"}}}})", id, note) + "\n";
  }
  Finished load(const std::string& input) {
    dir.write("input.ndjson", input);
    return starsink("run");
  }
  std::string other_ids() { return server.value("SELECT COUNT(*) FROM other"); }
};

TEST_F(KeylessTargets, ALineThatOnlyTheServerRefusesIsMendedOrDeletedBehindAnotherTable) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("reject-rows,text=poison");
  const auto input = [](const std::string& first, const std::string& second) {
    return log_rows(1, 2) + first + log_rows(3, 4) + second + other_row(3, "good") + log_rows(5, 6);
  };
  EXPECT_THAT(load(input(other_row(1, "poison"), other_row(2, "poison"))), exits(65, HasSubstr("input.ndjson:3")));
  EXPECT_EQ(logged(), "1-6");
  EXPECT_THAT(load(input(other_row(1, "a much longer text"), other_row(2, "poison"))), exits(65));
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(load(input(other_row(1, "a much longer text"), "") + log_rows(7, 7)), exits(0));
  EXPECT_EQ(logged(), "1-7");
  EXPECT_EQ(other_ids(), "2");
}

TEST_F(KeylessTargets, ALineIsMendedBehindATableWhoseColumnsHaveChangedSinceItsFirstRows) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  source["format"] = "canal-json";
  server.sandbox().inject("reject-rows,text=poison");
  const auto insert = [](const char* table, const char* column, const char* type, const std::string& value) {
    return fmt::format(R"({{"database":"public","table":"{0}","pkNames":null,"isDdl":false,"type":"INSERT",)"
                       R"("mysqlType":{{"id":"int","{1}":"{2}"}},"data":[{{"id":"1","{1}":"{3}"}}]}})"
                       "\n",
                       table, column, type, value);
  };
  const auto alter = [](const char* clause) {
    return fmt::format(
        R"({{"database":"public","table":"made","isDdl":true,"type":"ALTER","sql":"ALTER TABLE made {}"}})"
        "\n",
        clause);
  };
  const auto input = [&](const std::string& first, const std::string& note) {
    return insert("made", "a", "int", first) + alter("DROP COLUMN a") + alter("ADD COLUMN b int DEFAULT 7") +
           insert("made", "b", "int", "2") + alter("MODIFY COLUMN b text") + alter("RENAME COLUMN b TO c") +
           insert("other", "note", "text", note) + insert("made", "c", "text", "x");
  };
  const auto made = [&] { return server.rows("SELECT c FROM made ORDER BY c"); };
  EXPECT_THAT(load(input("1", "poison")), exits(65, HasSubstr("input.ndjson:7")));
  const auto loaded = made();
  ASSERT_EQ(loaded.size(), 3U);
  EXPECT_THAT(load(input("5", "mended")), exits(65, HasSubstr("have changed")));
  EXPECT_THAT(load(input("1", "mended")), exits(0));
  EXPECT_EQ(made(), loaded);
  EXPECT_EQ(other_ids(), "1");
}

TEST_F(KeylessTargets, ExactlyOnceTakesOverEachTableWhereAtLeastOnceLeftIt) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  pipeline["name"] = "job";
  server.sandbox().inject("reject-rows,text=poison");
  const std::string input = log_rows(1, 2) + other_row(1, "") + other_row(2, "poison") + log_rows(3, 4);
  EXPECT_THAT(load(input), exits(65));
  EXPECT_EQ(logged(), "1-4");
  server.sandbox().clear_faults();
  sink[kMultiTable] = "true";
  exactly_once();
  EXPECT_THAT(load(input + log_rows(5, 5)), exits(0));
  EXPECT_EQ(logged(), "1-5");
  EXPECT_EQ(other_ids(), "2");
}

TEST_F(KeylessTargets, ARerunRepeatsNoStatementThatWouldWipeRowsWhichDoNotComeAgain) {
  source["format"] = "canal-json";
  const auto record = [](const std::string& rest) {
    return fmt::format(R"({{"database":"public","table":"made","pkNames":null,{}}})", rest) + "\n";
  };
  const auto statement = [&](const char* type, const char* sql) {
    return record(fmt::format(R"("isDdl":true,"type":"{}","sql":"{}")", type, sql));
  };
  const auto insert = [&](int id) {
    return record(fmt::format(
        R"("isDdl":false,"type":"INSERT","mysqlType":{{"id":"int","c":"int"}},"data":[{{"id":"{0}","c":"{0}"}}])", id));
  };
  const std::string input = insert(1) + statement("TRUNCATE", "TRUNCATE TABLE made") + insert(2) +
                            statement("ALTER", "ALTER TABLE made DROP COLUMN c") +
                            statement("ALTER", "ALTER TABLE made ADD COLUMN c int") + insert(3);
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(load(input), exits(0));
    EXPECT_EQ(server.rows("SELECT id, c FROM made ORDER BY id"), (Rows{{"2", "NULL"}, {"3", "3"}}));
  }
}

TEST_F(KeylessTargets, ATransactionThatWasSetAsideStaysOutOfEveryTableOnARerun) {
  server.create_table("keyed", "id BIGINT NOT NULL", "id");
  source["transactions"] = "marked";
  pipeline["dead-letter"] = "dead.ndjson";
  const std::string input = R"({"table":"public.keyed","row":{"id":1}})"
                            "\n"
                            R"({"table":"public.log","row":{"id":"bad"},"txn_end":true})"
                            "\n" +
                            log_rows(2, 2, R"(,"txn_end":true)");
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(load(input), exits(0));
    EXPECT_EQ(logged(), "2");
    EXPECT_EQ(server.value("SELECT COUNT(*) FROM keyed"), "0");
  }
}

TEST_F(KeylessTargets, StatusShowsEachTableAndResetForgetsOne) {
  const std::string input = log_rows(1, 2) + other_row(1, "");
  ASSERT_THAT(load(input), exits(0));
  EXPECT_THAT(starsink("status").out,
              AllOf(HasSubstr("no name"), HasSubstr(server.database() + ".log"), HasSubstr(".other")));
  EXPECT_THAT(starsink("status", {"--json"}).out, HasSubstr(R"({"table":"other","position":)"));
  EXPECT_THAT(starsink("reset", {"--table", server.database() + ".other", "--yes"}), exits(0));
  EXPECT_THAT(load(input), exits(0));
  EXPECT_EQ(logged(), "1-2");
  EXPECT_EQ(other_ids(), "2");
  EXPECT_THAT(starsink("reset", {"--yes"}), exits(0));
  EXPECT_THAT(starsink("status").out, HasSubstr("no stored positions"));
}

TEST_F(KeylessTargets, AResetKeepsThePositionsOfOtherJobsWithoutAName) {
  const Words other_job{"--input", dir.write("elsewhere/rows.ndjson", other_row(1, ""))};
  ASSERT_THAT(starsink("run", other_job), exits(0));
  dir.write("in/rows.ndjson", log_rows(1, 1));
  std::string expected = "1";
  for (const char* path : {"in/rows.ndjson", "in/", "i?/*.ndjson"}) {
    source["path"] = path;
    ASSERT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(logged(), std::exchange(expected, expected + " 1"));
    EXPECT_THAT(starsink("reset", {"--yes"}).out, AllOf(HasSubstr("Keeping 1 partition"), HasSubstr("Forgot 1")));
  }
  ASSERT_THAT(starsink("run", other_job), exits(0));
  EXPECT_EQ(other_ids(), "1");
}

TEST_F(KeylessTargets, ATableThatIsNoLongerExcludedGetsItsRowsOrStopsExactlyOnce) {
  const std::string input = other_row(1, "") + log_rows(1, 1);
  const auto exclude_then_include = [&] {
    source["tables.exclude"] = "public.other";
    EXPECT_THAT(load(input), exits(0));
    source.erase("tables.exclude");
    return load(input + other_row(2, ""));
  };
  EXPECT_THAT(exclude_then_include(), exits(0));
  EXPECT_EQ(other_ids(), "2");

  for (const char* table : {"log", "other"}) server.execute(fmt::format("TRUNCATE TABLE {}", table));
  sink[kMultiTable] = "true";
  exactly_once();
  EXPECT_THAT(exclude_then_include(), exits(78, AllOf(HasSubstr(".other was not a target"), HasSubstr("--holds all"))));
  EXPECT_EQ(other_ids(), "0");
  EXPECT_THAT(starsink("reset", {"--table", server.database() + ".other", "--holds", "all", "--yes"}), exits(0));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(other_ids(), "1");
  EXPECT_EQ(logged(), "1");
}

}  // namespace
}  // namespace starsink::test
