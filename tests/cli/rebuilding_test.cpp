// The advice to copy a target into a new table and swap the two, followed as a user would.

#include <fmt/format.h>

#include <string>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

class Rebuilding : public CliTest {
 protected:
  Rebuilding() { source["format"] = "wal2json"; }

  /// Appends a transaction with one change of table `t`, whose only column is `id`.
  void append(char action, const std::string& type, const std::string& id, bool keyed = true) {
    const std::string column = fmt::format(R"([{{"name":"id","type":"{}","value":{}}}])", type, id);
    input_ +=
        fmt::format(R"({{"action":"B","lsn":"0/{0}"}})"
                    "\n"
                    R"({{"action":"{1}","schema":"public","table":"t","{2}":{3},"pk":[{4}]}})"
                    "\n"
                    R"({{"action":"C","lsn":"0/{0}"}})"
                    "\n",
                    ++lsn_, action, action == 'D' ? "identity" : "columns", column, keyed ? R"({"name":"id"})" : "");
    dir.write("input.ndjson", input_);
  }

  void swap_in(const std::string& definition) {
    server.execute(definition);
    server.execute("INSERT INTO t_new SELECT id FROM t");
    server.execute("ALTER TABLE t SWAP WITH t_new");
  }

  void widen_key() {
    append('I', "integer", "1");
    append('I', "bigint", "2");
    append('I', "bigint", "3000000000");
    ASSERT_THAT(starsink("run"), exits(65, HasSubstr("SWAP WITH t_new")));
    std::string definition = server.rows("SHOW CREATE TABLE t").at(0).at(1);
    definition.replace(definition.find("`t`"), 3, "t_new");
    definition.replace(definition.find("int(11)"), 7, "BIGINT");
    swap_in(definition);
  }

  /// A job with positions knows its targets by id, and asks once whether the new table has the rows.
  void confirm_copy() {
    const std::string table = server.database() + ".t";
    ASSERT_THAT(starsink("run"), exits(78, HasSubstr("--table " + table + " --holds all")));
    ASSERT_THAT(starsink("reset", {"--table", table, "--holds", "all", "--yes"}), exits(0));
  }

  Rows ids_after_a_run() {
    EXPECT_THAT(starsink("run"), exits(0));
    return server.rows("SELECT id FROM t ORDER BY id");
  }

 private:
  std::string input_;
  int lsn_ = 0;
};

TEST_F(Rebuilding, AWiderKeyKeepsTheRowsAndTheRecord) {
  ASSERT_NO_FATAL_FAILURE(widen_key());
  EXPECT_EQ(ids_after_a_run(), (Rows{{"1"}, {"2"}, {"3000000000"}}));
  append('T', "bigint", "0");
  EXPECT_THAT(ids_after_a_run(), IsEmpty());
}

TEST_F(Rebuilding, AWiderKeyUnderExactlyOnce) {
  exactly_once();
  ASSERT_NO_FATAL_FAILURE(widen_key());
  ASSERT_NO_FATAL_FAILURE(confirm_copy());
  EXPECT_EQ(ids_after_a_run(), (Rows{{"1"}, {"2"}, {"3000000000"}}));
}

TEST_F(Rebuilding, AKeylessTableWithAPositionGetsAKey) {
  append('I', "integer", "1", false);
  append('I', "integer", "2", false);
  append('D', "integer", "1", false);
  ASSERT_THAT(starsink("run"), exits(65, HasSubstr("SWAP WITH t_new")));
  swap_in("CREATE TABLE t_new (id INT NOT NULL) PRIMARY KEY (id)");
  ASSERT_NO_FATAL_FAILURE(confirm_copy());
  EXPECT_EQ(ids_after_a_run(), (Rows{{"2"}}));
}

TEST_F(Rebuilding, AKeylessTableGetsNoRowTwice) {
  append('I', "integer", "1", false);
  append('I', "text", R"("x")", false);
  ASSERT_THAT(starsink("run"), exits(78, HasSubstr("SWAP WITH t_new")));
  swap_in("CREATE TABLE t_new (id VARCHAR(1048576)) DUPLICATE KEY (id)");
  ASSERT_NO_FATAL_FAILURE(confirm_copy());
  EXPECT_EQ(ids_after_a_run(), (Rows{{"1"}, {"x"}}));
}

}  // namespace
}  // namespace starsink::test
