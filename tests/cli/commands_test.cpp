#include <filesystem>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

using Check = CliTest;

TEST_F(Check, PassesAGoodPipelineAndWritesNothing) {
  read_pgbench_stream();
  exactly_once();
  pipeline["dead-letter"] = "dead.ndjson";
  const Finished check = starsink("check");
  ASSERT_THAT(check, exits(0, IsEmpty()));
  EXPECT_THAT(check.out, AllOf(HasSubstr("read 1800 records"), HasSubstr("CREATE TABLE"), HasSubstr("yaml: ok")));
  EXPECT_THAT(server.rows("SHOW TABLES"), IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(dir.path("dead.ndjson")));
}

TEST_F(Check, RefusesTheDeadLetterPathsThatARunRefuses) {
  read_pgbench_stream();
  for (const char* path : {".", "missing/dead.ndjson"}) {
    pipeline["dead-letter"] = path;
    const Finished check = starsink("check");
    EXPECT_THAT(check, exits(78, HasSubstr("pipeline.dead-letter")));
    EXPECT_THAT(check.out, HasSubstr(": 1 problem"));
    const Finished offline = starsink("check", {"--offline"});
    EXPECT_THAT(offline, exits(0));
    EXPECT_THAT(offline.out, HasSubstr("pipeline.dead-letter"));
  }
}

TEST_F(Check, ListsEveryProblemOfTheFile) {
  source["folow"] = "true";
  sink[kInterval] = "soon";
  sink["sink.semantic"] = "exactly-once";
  pipeline["local-time-zone"] = "Mars/Olympus";
  EXPECT_THAT(starsink("check", {"--offline"}),
              exits(78, AllOf(HasSubstr("folow"), HasSubstr("soon"), HasSubstr("pipeline.name"), HasSubstr("Mars"))));
}

TEST_F(Check, DoesNotJudgeTheInputByAMisspeltFormat) {
  read_pgbench_stream();
  source["format"] = "wal2jsn";
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(78, HasSubstr("wal2json")));
  EXPECT_THAT(check.out, HasSubstr(": 1 problem"));
}

TEST_F(Check, AnUnknownEncodingStopsOnlyTheCommandsThatReadTheSourceBlock) {
  create_log();
  exactly_once();
  source["encoding"] = "latin-99";
  const auto names_its_line = testing::ContainsRegex("yaml:[0-9]+: source.encoding: .*latin-99");
  for (const char* command : {"run", "check", "status", "reset"})
    EXPECT_THAT(starsink(command), exits(78, names_its_line)) << command;
  EXPECT_THAT(starsink("bench", {"--tables", "1", "--rate", "100", "--duration", "0.05"}), exits(0));
  EXPECT_THAT(starsink("selftest"), exits(0));
}

TEST_F(Check, OfflineOpensNoConnectionAndOnlineReportsTheServer) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  EXPECT_THAT(starsink("check", {"--offline"}), exits(0));
  EXPECT_EQ(server.sandbox().stats().mysql_connections + server.sandbox().stats().http_connections, 0U);
  EXPECT_THAT(starsink("check"), exits(78, HasSubstr("input.ndjson: no such file")));
  sink["password"] = "wrong-password";
  EXPECT_THAT(starsink("check"), exits(77, HasSubstr("input.ndjson: no such file")));
}

TEST_F(Check, NamesEveryMissingTable) {
  dir.write("input.ndjson",
            "{\"table\":\"public.apples\",\"row\":{\"id\":1}}\n{\"table\":\"public.pears\",\"row\":{\"id\":1}}");
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(78, AllOf(HasSubstr("apples"), HasSubstr("pears"))));
  EXPECT_THAT(check.out, HasSubstr("2 problems"));
}

TEST_F(Check, SuggestsTheTableThatAMissingOneIsNear) {
  server.create_table("apples", "id BIGINT");
  dir.write("input.ndjson", R"({"table":"public.aples","row":{"id":1}})");
  EXPECT_THAT(starsink("check"), exits(78, HasSubstr("did you mean 'apples'?")));
}

TEST_F(Check, ShowsTableNamesThatMatchNothing) {
  read_pgbench_stream();
  source["tables"] = "public.pgbench_acounts";
  EXPECT_THAT(starsink("check").out, AllOf(HasSubstr("leave out every table"), HasSubstr("public.pgbench_accounts")));
  EXPECT_THAT(starsink("run"), exits(0, HasSubstr("no record gave a row")));
  source["tables"] = "public.pgbench_accounts";
  EXPECT_THAT(starsink("run"), exits(0, Not(HasSubstr("no record gave a row"))));
}

TEST_F(Check, NamesASecondDatabaseEvenOffline) {
  dir.write("input.ndjson", log_rows(1, 1) + "{\"table\":\"crm.people\",\"row\":{\"id\":1}}\n");
  EXPECT_THAT(starsink("check", {"--offline"}),
              exits(78, AllOf(HasSubstr("'crm'"), HasSubstr(server.database()), HasSubstr("source-table"))));
}

TEST_F(Check, NamesTheOptionThatAWal2jsonStreamLacks) {
  source["format"] = "wal2json";
  const auto check_without = [&](const std::string& member) {
    const std::string filter = "del(." + member + ")";
    dir.write("input.ndjson", run_process({"jq", "-c", filter}, pgbench_transactions(0, 2)).out);
    return starsink("check");
  };
  EXPECT_THAT(check_without("pk"), exits(78, HasSubstr("include-pk")));
  exactly_once();
  EXPECT_THAT(check_without("lsn, .nextlsn"), exits(78, HasSubstr("include-lsn")));
}

TEST_F(Check, NamesEachTargetThatThisServerCannotLoadInMultiTableMode) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  TestServer old({.version = "4.0.7"});
  sink.insert(old.sink_options().begin(), old.sink_options().end());
  for (const std::string name : {"daily", "hourly"}) {
    old.execute("CREATE TABLE " + name + " (at DATETIME NOT NULL, id INT) DUPLICATE KEY (at) PARTITION BY " +
                "date_trunc('day', at) DISTRIBUTED BY HASH (id)");
    dir.append("input.ndjson",
               R"({"table":"public.)" + name + R"(","row":{"at":"2026-01-31 00:00:00","id":1}})" + "\n");
  }
  EXPECT_THAT(starsink("check"), exits(78, AllOf(HasSubstr("test.daily"), HasSubstr("test.hourly"))));
}

TEST_F(Check, PrintsTheDdlWithWhichAnAccountWithoutDdlCanRun) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  read_pgbench_stream();
  exactly_once();
  sink["sink.ddl.enabled"] = "false";
  server.sandbox().configure([](sandbox::Options& options) { options.allow_ddl = false; });
  const Finished check = starsink("check");
  ASSERT_THAT(check, exits(78, HasSubstr("administrator")));
  server.execute(check.out);
  EXPECT_THAT(starsink("check"), exits(0));
  ASSERT_THAT(starsink("run"), exits(0));
  expect_pgbench_tables();
}

TEST_F(Check, PrintsThePositionsTableThatAFollowedFileNeedsUnderExactlyOnce) {
  create_log();
  exactly_once();
  sink["sink.ddl.enabled"] = "false";
  dir.write("input.ndjson", log_rows(1, 2));
  EXPECT_THAT(starsink("check").out, Not(HasSubstr("starsink_positions")));
  source["follow"] = "true";
  EXPECT_THAT(starsink("check").out, HasSubstr("starsink_positions"));
}

TEST_F(Check, PrintsTheProgressTablesForASourceThatItCannotSample) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  source = {{"type", "http"}};
  exactly_once();
  sink["sink.ddl.enabled"] = "false";
  const Finished check = starsink("check");
  ASSERT_THAT(check, exits(78, HasSubstr("administrator")));
  server.execute(check.out);
  EXPECT_THAT(starsink("check"), exits(0));
  EXPECT_EQ(server.sandbox().stats().labels_committed, 0U);
}

TEST_F(Check, LeavesStoredPositionsAndTheirOwnerAlone) {
  create_log();
  exactly_once();
  source["removed-partitions.retention"] = "0";
  dir.write("input.ndjson", log_rows(1, 2));
  ASSERT_THAT(starsink("run"), exits(0));
  const std::string before = starsink("status").out;
  dir.append("input.ndjson", log_rows(3, 3));
  EXPECT_THAT(starsink("check"), exits(0));
  EXPECT_THAT(starsink("check", {"--input", dir.write("other", log_rows(4, 4))}), exits(0));
  EXPECT_EQ(starsink("status").out, before);
  EXPECT_EQ(logged(), "1-2");
}

TEST_F(Check, AcceptsAFollowedFileThatIsBeingWritten) {
  source["format"] = "wal2json";
  source["follow"] = "true";
  const std::string stream = pgbench_transactions(0, 2);
  dir.write("input.ndjson", stream.substr(0, stream.size() - 200));
  EXPECT_THAT(starsink("check"), exits(0));
}

TEST_F(Check, PassesEverySamplePipeline) {
  const Keys env{
      {"STARROCKS_PASSWORD", "password"}, {"KAFKA_PASSWORD", "password"}, {"STARSINK_TOKEN", "0123456789abcdef"}};
  int checked = 0;
  for (const auto& entry : std::filesystem::directory_iterator("config")) {
    if (entry.path().extension() != ".yaml") continue;
    EXPECT_THAT(run_process({starsink_binary(), "check", entry.path(), "--offline"}, {}, {.env = env}), exits(0));
    ++checked;
  }
  EXPECT_GE(checked, 4);
}

TEST(Commands, HelpListsTheOptionTableAndVersionWorks) {
  EXPECT_THAT(run_process({starsink_binary(), "--version"}).out, testing::MatchesRegex("starsink [0-9.]+\n"));
  EXPECT_THAT(run_process({starsink_binary(), "--help"}).out, AllOf(HasSubstr("sandbox"), HasSubstr("Exit codes")));
  const Finished help = run_process({starsink_binary(), "run", "--help"});
  EXPECT_THAT(help, exits(0));
  EXPECT_THAT(help.out, AllOf(HasSubstr("--dry-run"), HasSubstr(kBufferSize)));
}

TEST(Commands, InitWritesAPipelineThatRunsAndNeverOverwrites) {
  const TempDir dir;
  const auto starsink = [&](Words words) {
    words.insert(words.begin(), starsink_binary());
    return run_process(words, {}, {.directory = dir.path()});
  };
  ASSERT_THAT(starsink({"init"}), exits(0));
  EXPECT_THAT(starsink({"check", "pipeline.yaml", "--offline"}), exits(0, IsEmpty()));
  dir.write("changes.ndjson", pgbench_transactions(0, 5));
  EXPECT_THAT(starsink({"run", "pipeline.yaml", "--sandbox"}).out, HasSubstr("Loaded 20 rows"));
  dir.write("pipeline.yaml", "mine");
  EXPECT_THAT(starsink({"init"}), exits(64, HasSubstr("exists")));
  EXPECT_EQ(read_file(dir.path("pipeline.yaml")), "mine");
}

class SandboxCommand : public CliTest {
 protected:
  /// Starts `starsink sandbox`, and points the pipeline at the addresses that it prints.
  std::unique_ptr<Process> serve(Words options) {
    options.insert(options.begin(), {starsink_binary(), "sandbox", "--mysql-port", "0", "--http-port", "0"});
    auto process = std::make_unique<Process>(options);
    EXPECT_TRUE(wait_until([&] { return contains(process->out(), "Ctrl-C") || !process->running(); }));
    for (const auto& line : split(process->out(), '\n')) {
      const std::string key = line.substr(0, line.find(':'));
      if (key.ends_with("-url") || key == "username") sink[key] = line.substr(key.size() + 2);
    }
    sink["password"] = "";
    return process;
  }

  std::string sql_address() { return sink["jdbc-url"].substr(sink["jdbc-url"].find("//") + 2); }
};

TEST_F(SandboxCommand, ServesWithFaultsAndKeepsItsData) {
  read_pgbench_stream();
  auto sandbox = serve({"--data", dir.path("data"), "--fault", "load:lose-reply"});
  EXPECT_THAT(sandbox->out(), HasSubstr("It is not StarRocks"));
  const Finished run = starsink("run");
  EXPECT_THAT(run, exits(0));
  EXPECT_THAT(run.out, HasSubstr("Retries: "));
  const std::string port = sql_address().substr(sql_address().find(':') + 1);
  EXPECT_THAT(run_process({starsink_binary(), "sandbox", "--mysql-port", port, "--http-port", "0"}),
              exits(78, HasSubstr("--mysql-port")));
  stop(*sandbox);

  sandbox = serve({"--data", dir.path("data"), "--server-version", "3.5.0"});
  SqlClient client(sql_address(), "root", "");
  EXPECT_EQ(client.rows("SELECT COUNT(*) FROM " + server.database() + ".pgbench_history"), Rows{{"300"}});
  EXPECT_THAT(starsink("check"), exits(78, HasSubstr("3.5.0")));
}

TEST_F(Check, FindsThePipelineFileAfterItsInputs) {
  create_log();
  const Words words{starsink_binary(), "check", "--input", dir.write("a", log_rows(1, 1)),
                    dir.write("b", log_rows(2, 2))};
  EXPECT_THAT(run_process(words), exits(64, HasSubstr("PIPELINE is required")));
  for (const Words& rest : {Words{pipeline_file()}, Words{pipeline_file(), "--offline"}}) {
    Words whole = words;
    whole.insert(whole.end(), rest.begin(), rest.end());
    EXPECT_THAT(run_process(whole).out, AllOf(HasSubstr("read 2 records"), HasSubstr("yaml: ok")));
  }
}

TEST(Usage, AnUnknownCommandGetsTheKnownOnes) {
  EXPECT_THAT(run_process({starsink_binary(), "chek", "p.yaml"}), exits(64, HasSubstr("did you mean 'check'")));
  EXPECT_THAT(run_process({starsink_binary(), "p.yaml"}), exits(64, HasSubstr("run, check")));
}

TEST(Demo, LoadsAndVerifiesThePgbenchStream) {
  const Finished demo = run_process({"scripts/demo"}, {}, {.env = {{"STARSINK_BINARY", starsink_binary()}}});
  ASSERT_THAT(demo, exits(0));
  EXPECT_THAT(demo.out, AllOf(testing::ContainsRegex("(-37887[ |]+){4}"), HasSubstr("All 622 rows equal"),
                              HasSubstr("option off")));
}

}  // namespace
}  // namespace starsink::test
