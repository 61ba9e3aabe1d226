// Schema changes in a log, where a run does not see the records that an earlier one has stored.

#include <fmt/format.h>

#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

class LogRestarts : public PipelineTest {
 protected:
  LogRestarts() { use("canal-json"); }

  /// Runs the next records of a Kafka partition, and returns the error. The next run starts with the one that failed.
  std::string consume(const std::vector<std::string>& more = {}) {
    log_.insert(log_.end(), more.begin(), more.end());
    const auto running = open();
    const auto stream = open_kafka_stream(*running, "topic-0");
    std::string problem;
    try {
      for (; next_ < log_.size(); ++next_) stream->write({.text = log_[next_], .line = next_ + 1, .end = next_ + 1});
    } catch (const Error& error) {
      problem = error.what();
    }
    running->writer(0).flush();
    return problem;
  }

  static std::string stated(const std::string& sql) { return canal::ddl("t", "QUERY", sql); }
  static std::string row_with(int id, const std::string& value, const std::string& type) {
    return canal::insert("t", fmt::format(R"("id":"{}","a":"{}")", id, value),
                         fmt::format(R"("id":"int","a":"{}")", type));
  }
  static std::string bare_row(int id) { return canal::insert("t", fmt::format(R"("id":"{}")", id), R"("id":"int")"); }
  static std::string logged_row(int id, const std::vector<std::string>& others = {}) {
    wal::Columns columns{fmt::format("id:integer={}", id)};
    columns.insert(columns.end(), others.begin(), others.end());
    return wal::insert("t", columns);
  }
  void use_rows_without_ddl() {
    use("wal2json");
    source["transactions"] = "per-row";
  }

 private:
  std::vector<std::string> log_;
  size_t next_ = 0;
};

TEST_F(LogRestarts, ASmallerScaleStopsUntilTheUserDecides) {
  ASSERT_EQ(consume({row_with(1, "1.26", "decimal(5,2)")}), "");
  EXPECT_THAT(consume({stated("ALTER TABLE t MODIFY a decimal(5,1)")}), HasSubstr("converted"));
  EXPECT_THAT(consume(), HasSubstr("converted"));
  behave("evolve");
  EXPECT_EQ(consume(), "");
  behave("follow");
  EXPECT_EQ(consume({stated("ALTER TABLE t MODIFY a decimal(8,1)"), row_with(2, "1.3", "decimal(8,1)")}), "");
}

TEST_F(LogRestarts, TheStopIsRepeatedForAUsersTableUntilItIsEmptied) {
  server.create_table("t", "id INT NOT NULL, a DECIMAL(9,4)", "id");
  EXPECT_THAT(consume({row_with(1, "1.26", "decimal(5,2)"), row_with(2, "1.3", "decimal(5,1)")}),
              HasSubstr("converted"));
  EXPECT_THAT(consume(), HasSubstr("converted"));
  rows("TRUNCATE TABLE t");
  EXPECT_EQ(consume(), "");
  EXPECT_EQ(consume({row_with(3, "1.4", "decimal(5,1)")}), "");
}

TEST_F(LogRestarts, AnOldStatementThatComesAgainDoesNotNarrow) {
  const std::string earlier = stated("ALTER TABLE t MODIFY a decimal(8,1)");
  ASSERT_EQ(consume({row_with(1, "1.2", "decimal(5,1)"), earlier, stated("ALTER TABLE t MODIFY a decimal(9,2)")}), "");
  EXPECT_EQ(consume({earlier}), "");
}

TEST_F(LogRestarts, AColumnThatComesBackStopsUntilItIsListed) {
  use_rows_without_ddl();
  ASSERT_EQ(consume({logged_row(1, {"a:integer=5"}), logged_row(2)}), "");
  EXPECT_THAT(consume({logged_row(3, {"a:integer=7"})}), HasSubstr("added it again"));
  EXPECT_THAT(consume(), HasSubstr("added it again"));
  tables = "[{name: $DB.t, dropped-columns: [a]}]";
  EXPECT_EQ(consume(), "");
  EXPECT_EQ(consume({logged_row(4, {"a:integer=8"})}), "");
  EXPECT_EQ(rows("SELECT a FROM t ORDER BY id"), (Rows{{"NULL"}, {"NULL"}, {"7"}, {"8"}}));
}

TEST_F(LogRestarts, ATableOfADroppedDatabaseIsMadeAnew) {
  ASSERT_EQ(consume({bare_row(1)}), "");
  ASSERT_EQ(consume({stated("DROP DATABASE shop")}), "");
  EXPECT_EQ(consume({stated("CREATE TABLE t (id int PRIMARY KEY)"), bare_row(2)}), "");
  EXPECT_EQ(rows("SELECT id FROM t"), (Rows{{"2"}}));
}

TEST_F(LogRestarts, ADefaultThatIsStatedAfterTheColumnsFirstRowStops) {
  ASSERT_EQ(consume({bare_row(1)}), "");
  ASSERT_EQ(consume({row_with(2, "6", "int")}), "");
  EXPECT_THAT(consume({stated("ALTER TABLE t ADD a int NOT NULL DEFAULT 5")}), HasSubstr("'stale=a,unfilled'"));
  EXPECT_THAT(consume(), HasSubstr("'stale=a,unfilled'"));

  std::string comment = server.value(with_database(
      "SELECT table_comment FROM information_schema.tables WHERE table_schema = '$DB' AND table_name = 't'"));
  const std::string word = " stale=a,unfilled";
  rows(fmt::format("ALTER TABLE t COMMENT = '{}'", comment.erase(comment.find(word), word.size())));
  EXPECT_EQ(consume(), "");
}

}  // namespace
}  // namespace starsink::pipeline
