#include <fmt/format.h>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

class PipelineSettings : public CliTest {};

TEST_F(PipelineSettings, TheSourceIsAFileUnlessItsTypeIsGiven) {
  create_log();
  source.erase("type");
  dir.write("input.ndjson", log_rows(1, 2));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-2");
  source["topics"] = "orders";
  EXPECT_THAT(starsink("run"), exits(78, HasSubstr("set source.type to kafka")));
}

TEST_F(PipelineSettings, StatusAndCheckTakeALibrarysFile) {
  server.create_table("t", "id INT NOT NULL, version INT", "id");
  const std::string file =
      dir.write("library.yaml",
                server.sink_yaml(
                    {{kMultiTable, "true"}, {"sink.semantic", "exactly-once"}, {"sink.database", server.database()}}) +
                    fmt::format("pipeline: {{name: job}}\ntables: [{{name: {}.t, merge-condition: version}}]\n",
                                server.database()));
  for (const char* command : {"status", "check"}) {
    EXPECT_THAT(run_process({starsink_binary(), command, file}), exits(0)) << command;
  }
}

TEST_F(PipelineSettings, NoPartOfAMisplacedOrMistypedPasswordIsPrinted) {
  const auto expect_hidden = [&](const std::string& setting) {
    const std::string file =
        dir.write("mistyped.yaml", "pipeline: {log.level: debug}\nsink:\n  username: etl\n  " + setting);
    for (const char* command : {"run", "check"}) {
      const Finished finished = run_process({starsink_binary(), command, file});
      EXPECT_THAT(finished, exits(78)) << setting;
      EXPECT_THAT(finished.out + finished.err, AllOf(Not(HasSubstr("hush")), Not(HasSubstr("HUSH")))) << setting;
    }
  };
  for (const char* password : {"a${hush}b", "a${HUSH}", "${hush}", "{hush}", "{hush: a}", "[hush]", "*hush", "!hush",
                               "&hush", "a: hush", "@hush", "\"hush", "'hush'a"}) {
    expect_hidden(fmt::format("password: {}\n", password));
  }
  for (const char* password : {"hush", "a?hush", "a@hush", "a/hush", "hush,a", "a;hush"}) {
    expect_hidden(fmt::format("load-url: http://root:{}@127.0.0.1:1\n", password));
    expect_hidden(fmt::format("jdbc-url: jdbc:mysql://root:{}@127.0.0.1:1\n", password));
  }
}

TEST_F(PipelineSettings, InputCannotChangeTheProgressTables) {
  create_log();
  exactly_once();
  pipeline["schema.change.behavior"] = "evolve";
  dir.write("input.ndjson", log_rows(1, 1));
  ASSERT_THAT(starsink("run"), exits(0));
  for (const char* change : {R"("op":"truncate")", R"("op":"delete","row":{"job":"job"})"}) {
    dir.write("input.ndjson", log_rows(1, 1) + fmt::format("{{\"table\":\"public.starsink_progress\",{}}}\n", change));
    EXPECT_THAT(starsink("run"), exits(65, HasSubstr("starsink keeps its own state in")));
    EXPECT_EQ(server.value("SELECT COUNT(*) FROM starsink_progress"), "1");
  }
}

TEST_F(PipelineSettings, ASpillFitsInALimitedAddressSpace) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer needs more address space";
  create_log();
  source["transactions"] = "marked";
  sink[kBufferSize] = "4mb";
  std::string input;
  for (int id = 1; id <= 400; ++id) {
    input +=
        fmt::format(R"({{"table":"public.log","row":{{"id":{},"note":"{}"}}}})", id, std::string(50'000, 'a')) + "\n";
  }
  dir.write("input.ndjson", input + "{\"txn_end\":true}\n");
  EXPECT_THAT(run_process({"prlimit", "--as=1073741824", starsink_binary(), "run", pipeline_file()}), exits(0));
  EXPECT_EQ(logged(), "1-400");
}

}  // namespace
}  // namespace starsink::test
