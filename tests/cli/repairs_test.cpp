// A restart reads a file from its start. That must neither undo a repair by hand, nor mix two migrations of a table.

#include <fmt/format.h>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

/// Writes Maxwell's stream for the table `t` of the database "public".
class Repairs : public CliTest {
 protected:
  Repairs() {
    source["format"] = "maxwell-json";
    sink[kMultiTable] = "false";
  }

  static std::string row(const std::string& members, const std::string& table = "t") {
    return fmt::format(R"({{"database":"public","table":"{}","type":"insert","commit":true,)"
                       R"("primary_key_columns":["id"],"data":{{{}}}}})"
                       "\n",
                       table, members);
  }
  std::string sql(const std::string& text, const std::string& table = "t") {
    return fmt::format(R"({{"type":"table-{}","database":"public","table":"{}","ts":{},"sql":{}}})"
                       "\n",
                       to_lower(split(text, ' ').front()) == "create" ? "create" : "alter", table, time_ += 1000,
                       json_string(text));
  }
  std::string start_t() {
    return sql("CREATE TABLE t (id int NOT NULL, a int, PRIMARY KEY (id))") + row(R"("id":1,"a":10)");
  }
  /// How pt-online-schema-change starts. `column` is the one that the table has besides its key.
  std::string shadow(const std::string& column, const std::string& clauses) {
    const std::string create =
        sql(fmt::format("CREATE TABLE `public`.`_t_new` (`id` int NOT NULL, `{}` int, PRIMARY KEY (`id`))", column),
            "_t_new");
    return create + sql("ALTER TABLE `public`.`_t_new` " + clauses, "_t_new");
  }
  std::string swap() {
    return sql("RENAME TABLE `public`.`t` TO `public`.`_t_old`, `public`.`_t_new` TO `public`.`t`");
  }

  void append(const std::string& text) { dir.append("input.ndjson", text); }
  Rows stored() { return server.rows("SELECT * FROM t ORDER BY id"); }
  void skip_statement_of(const Finished& stop) {
    const std::string option = "pipeline.skip-statements: [";
    const size_t start = stop.err.rfind(option);
    ASSERT_NE(start, std::string::npos) << stop.err;
    pipeline["skip-statements"] = split(stop.err.substr(start + option.size()), ']').front();
  }
  static testing::Matcher<const Finished&> is_quiet() {
    return exits(0, AllOf(Not(HasSubstr("error")), Not(HasSubstr("not known"))));
  }

 private:
  uint64_t time_ = 1'766'000'000'000;
};

TEST_F(Repairs, DeletedRowsStayDeleted) {
  append(start_t() + row(R"("id":100,"a":1)") + sql("ALTER TABLE t DROP PARTITION p0") + row(R"("id":101,"a":2)"));
  const Finished stop = starsink("run");
  ASSERT_THAT(stop, exits(65, Not(HasSubstr("No position"))));
  server.execute("DELETE FROM t WHERE id = 1");
  EXPECT_THAT(starsink("run"), exits(65));
  skip_statement_of(stop);
  for (int run = 0; run < 2; ++run) {
    ASSERT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(stored(), (Rows{{"100", "1"}, {"101", "2"}}));
  }
}

TEST_F(Repairs, ARepairMayLeaveTheTableEmpty) {
  sink[kMultiTable] = "true";
  append(start_t() + sql("ALTER TABLE t DROP PARTITION p0") + row(R"("id":101,"a":2)"));
  const Finished stop = starsink("run");
  server.execute("DELETE FROM t WHERE id = 1");
  skip_statement_of(stop);
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(stored(), (Rows{{"101", "2"}}));
}

TEST_F(Repairs, ACorrectedValueStays) {
  server.create_table("t", "id INT NOT NULL, p DECIMAL(10,2)", "id");
  append(row(R"("id":1,"p":1.26)") + sql("ALTER TABLE t MODIFY p decimal(10,1)") + row(R"("id":2,"p":2.5)"));
  ASSERT_THAT(starsink("run"), exits(65, HasSubstr("narrowed")));
  server.execute("INSERT INTO t VALUES (1, 1.3)");
  for (int run = 0; run < 2; ++run) {
    ASSERT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(stored(), (Rows{{"1", "1.30"}, {"2", "2.50"}}));
  }
}

TEST_F(Repairs, APipeIsToldToStartAtTheStatement) {
  source["path"] = "-";
  const std::string before = start_t() + row(R"("id":100,"a":1)");
  const std::string rest = sql("ALTER TABLE t DROP PARTITION p0") + row(R"("id":101,"a":2)");
  ASSERT_THAT(starsink("run", {}, before + rest), exits(65, HasSubstr("only the input from this statement")));
  server.execute("DELETE FROM t WHERE id = 1");
  skip_statement_of(starsink("run", {}, rest));
  ASSERT_THAT(starsink("run", {}, rest), exits(0));
  EXPECT_EQ(stored(), (Rows{{"100", "1"}, {"101", "2"}}));
}

TEST_F(Repairs, AJobThatCannotKeepPositionsSaysSo) {
  server.create_table("t", "id INT NOT NULL, a INT", "id");
  sink["sink.ddl.enabled"] = "false";
  append(row(R"("id":1,"a":10)") + row(R"("id":100,"a":1)") + sql("ALTER TABLE t DROP PARTITION p0"));
  ASSERT_THAT(starsink("run"), exits(65, HasSubstr("run to this stop before the repair")));
  sink.erase("sink.ddl.enabled");
  const Finished stop = starsink("run");
  ASSERT_THAT(stop, exits(65, Not(HasSubstr("No position"))));
  server.execute("DELETE FROM t WHERE id = 1");
  skip_statement_of(stop);
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(stored(), (Rows{{"100", "1"}}));
}

TEST_F(Repairs, AMarkedInputWithSeveralSubtasksSaysSo) {
  server.create_table("t", "id INT NOT NULL, a INT", "id");
  source["format"] = "events";
  source["transactions"] = "marked";
  append(R"({"table":"public.t","row":{"id":1,"a":1},"partition":"p","txn_end":true})"
         "\n"
         R"({"table":"public.t","op":"truncate","partition":"p","txn_end":true})"
         "\n");
  pipeline["parallelism"] = "2";
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("with pipeline.parallelism 1")));
  pipeline["parallelism"] = "1";
  EXPECT_THAT(starsink("run"), exits(65, Not(HasSubstr("No position"))));
}

TEST_F(Repairs, AParkedTableOfTheUsersIsNotTakenForAShadow) {
  server.create_table("_t_new", "id INT NOT NULL, a INT", "id");
  append(start_t() + row(R"("id":9,"a":"no number")", "_t_new") + swap());
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("may have other rows")));
}

TEST_F(Repairs, ARestartKeepsTwoMigrationsApart) {
  for (const bool is_piped : {false, true}) {
    SCOPED_TRACE(is_piped);
    server.execute("DROP TABLE IF EXISTS t");
    if (is_piped) source["path"] = "-";
    std::string input = start_t();
    input += shadow("a", "CHANGE a b int") + row(R"("id":1,"b":10)", "_t_new");
    input += swap();
    input += shadow("b", "ADD m int NOT NULL DEFAULT 5") + row(R"("id":1,"b":10,"m":5)", "_t_new");
    for (const std::string& more : {std::string(), swap() + row(R"("id":2,"b":11,"m":6)"), std::string()}) {
      dir.write("input.ndjson", input += more);
      ASSERT_THAT(starsink("run", {}, is_piped ? input : ""), is_quiet());
    }
    EXPECT_EQ(stored(), (Rows{{"1", "10", "5"}, {"2", "11", "6"}}));
    EXPECT_THAT(server.rows("SHOW TABLES"), Not(testing::Contains(testing::ElementsAre("_t_new"))));
  }
}

TEST_F(Repairs, AnEarlierSwapDoesNotTakeTheStatementsOfTheNextMigration) {
  const std::string first = start_t();
  append(first + shadow("a", "CHANGE a b int"));
  ASSERT_THAT(starsink("run"), is_quiet());
  dir.write("input.ndjson", row(R"("id":1,"b":10)", "_t_new") + swap());
  append(shadow("b", "ADD m int NOT NULL DEFAULT 5") + row(R"("id":1,"b":10,"m":5)", "_t_new"));
  for (int run = 0; run < 2; ++run) {
    ASSERT_THAT(starsink("run"), is_quiet());
    EXPECT_EQ(stored(), (Rows{{"1", "10"}}));
  }
  append(swap());
  for (int run = 0; run < 2; ++run) {
    ASSERT_THAT(starsink("run"), is_quiet());
    EXPECT_EQ(stored(), (Rows{{"1", "10", "5"}}));
  }
}

TEST_F(Repairs, AParkedTablesMigrationDoesNotStopTheOthers) {
  append(start_t());
  append(sql("ALTER TABLE t DROP PARTITION p0"));
  append(shadow("a", "ADD m int NOT NULL DEFAULT 5"));
  append(swap() + row(R"("id":7)", "other"));
  const Finished stop = starsink("run");
  EXPECT_EQ(server.rows("SELECT id FROM other"), (Rows{{"7"}}));
  skip_statement_of(stop);
  ASSERT_THAT(starsink("run"), is_quiet());
  EXPECT_EQ(stored(), (Rows{{"1", "10", "5"}}));
}

}  // namespace
}  // namespace starsink::test
