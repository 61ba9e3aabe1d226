// A name that StarRocks refuses makes a bad row, whichever source it comes from.

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "http/sidecar.h"

namespace starsink::test {
namespace {

class BadNames : public SidecarTest {
 protected:
  BadNames() { pipeline_["schema.change.behavior"] = "evolve"; }

  /// A canal-json insert of `id`, and of 7 in one more column unless that is nullopt. Names are JSON text.
  static std::string insert(int id, std::optional<std::string> column = {}, std::string_view table = "t",
                            std::string_view database = "test") {
    return fmt::format(R"({{"database":"{}","table":"{}","type":"INSERT","pkNames":["id"],)"
                       R"("mysqlType":{{"id":"int"{}}},"data":[{{"id":"{}"{}}}]}})"
                       "\n",
                       database, table, column ? fmt::format(R"(,"{}":"int")", *column) : "", id,
                       column ? fmt::format(R"(,"{}":"7")", *column) : "");
  }
  static std::string alter(std::string_view clauses) {
    return fmt::format(R"({{"database":"test","table":"t","type":"ALTER","isDdl":true,"sql":"ALTER TABLE t {}"}})"
                       "\n",
                       clauses);
  }
  void SetUp() override {
    SidecarTest::SetUp();
    source_["format"] = "canal-json";
  }
  Finished run_file(const std::string& input, const std::string& tables = "") {
    source_ = {{"type", "file"}, {"format", "canal-json"}, {"path", files_.write("in.ndjson", input)}};
    std::vector<std::string> words = command();
    if (!tables.empty()) std::ofstream(words.back(), std::ios::app) << "tables: " << tables << "\n";
    return run_process(words);
  }
  size_t statements_with(std::string_view words) {
    return std::ranges::count_if(box().requests(sandbox::RequestKind::kSql),
                                 [&](const auto& sent) { return sent.statement.find(words) != std::string::npos; });
  }
};

TEST_F(BadNames, RefuseOnlyTheirRequest) {
  sink_["sink.semantic"] = "exactly-once";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(insert(1, {}, "t", "1st")), Says(400, "route the table"));
  EXPECT_THAT(sidecar.post(insert(1)), Is(200));
  for (const std::string& column :
       std::vector<std::string>{"a=b", "a* lock is not NORMAL", "a`b", "a\\nb", "__OP", std::string(2000, 'c')}) {
    for (const char* table : {"t", "fresh"})
      EXPECT_THAT(sidecar.post(insert(2, column, table)), Says(400, "exclude-columns")) << column;
  }
  EXPECT_THAT(sidecar.post(insert(2, "ID")), Is(400));
  for (const std::string& table : std::vector<std::string>{"a`b", " t", "größe", std::string(2000, 't')})
    EXPECT_THAT(sidecar.post(insert(2, {}, table)), Says(400, "route")) << table;
  EXPECT_THAT(sidecar.post(alter("ADD n INT") + insert(3, "n")), Is(200));
  EXPECT_THAT(sidecar.post(alter("CHANGE n `n*` INT")), Says(400, "exclude-columns"));
  EXPECT_THAT(sidecar.post(insert(4, "n")), Is(200));
  EXPECT_EQ(server_->rows("SELECT * FROM t ORDER BY id"), (Rows{{"1", "NULL"}, {"3", "7"}, {"4", "7"}}));
  EXPECT_EQ(sidecar.terminate(), 0);
}

TEST_F(BadNames, MakeDeadLettersAndTheServerIsAskedOnce) {
  pipeline_["dead-letter"] = files_.path("dead.ndjson");
  const Finished run = run_file(insert(1) + insert(2, "a=b") + insert(3, "a=b") + insert(4, "a=b", "fresh") +
                                insert(5, "a=b", "fresh") + insert(6, "__row") + insert(7, {}, "a`b") + insert(8));
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_EQ(ids("t"), "1 8");
  const std::string letters = read_file(files_.path("dead.ndjson"));
  for (int line = 2; line <= 7; ++line) EXPECT_THAT(letters, HasSubstr(fmt::format("in.ndjson:{}:", line)));
  EXPECT_EQ(statements_with("`a=b`"), 2U);
  EXPECT_EQ(statements_with("`__row`"), 0U);
}

TEST_F(BadNames, InAStatementStopTheRunUntilTheColumnIsExcluded) {
  pipeline_["dead-letter"] = files_.path("dead.ndjson");
  const std::string input = insert(1) + alter("ADD `w*h` INT") + insert(2, "w*h");
  const Finished stopped = run_file(input);
  EXPECT_EQ(stopped.exit_code, 65) << stopped.err;
  EXPECT_THAT(stopped.err, AllOf(HasSubstr("in.ndjson:2"), HasSubstr("exclude-columns")));
  const Finished mended = run_file(input, "[{name: test.t, exclude-columns: ['w*h']}]");
  EXPECT_EQ(mended.exit_code, 0) << mended.err;
  EXPECT_EQ(ids("t"), "1 2");
}

TEST_F(BadNames, AndOtherRefusedChangesAreSkippedUnderTryEvolve) {
  pipeline_["schema.change.behavior"] = "try_evolve";
  box().inject("sql:fail,times=always,statement=ADD COLUMN `z`,text=Can not add it");
  const Finished run = run_file(insert(1) + alter("ADD `w*h` INT") + insert(2, "w*h") + insert(3, "z") +
                                insert(4, "z") + insert(5, "n"));
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_THAT(run.err,
              AllOf(HasSubstr("try_evolve skips"), HasSubstr("Can not add it"), Not(HasSubstr("trying again"))));
  EXPECT_EQ(ids("t"), "1 2 3 4 5");
  EXPECT_EQ(server_->rows("SELECT * FROM t WHERE id = 5"), (Rows{{"5", "7"}}));
  EXPECT_EQ(statements_with("ADD COLUMN"), 3U);
}

}  // namespace
}  // namespace starsink::test
