#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

using testing::ContainsRegex;
using Running = CliTest;

TEST_F(Running, LoadsThePgbenchStreamQuietlyAndSumsUp) {
  read_pgbench_stream();
  const Finished run = starsink("run");
  ASSERT_THAT(run, exits(0));
  EXPECT_THAT(split(run.err, '\n'), testing::Each(HasSubstr("info: CREATE TABLE")));
  EXPECT_THAT(run.out, ContainsRegex("pgbench_history +300 rows"));
  EXPECT_THAT(run.out, ContainsRegex("Loaded 1200 rows into 4 tables under [0-9]+ labels? in .* [0-9]+ rows/s"));
  expect_pgbench_tables();
}

TEST_F(Running, SumsAgreeAfterEachOfDozensOfCommits) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  read_pgbench_stream();
  sink[kBufferSize] = "8kb";
  watch_pgbench_sums();
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_GE(commits, 24);
  EXPECT_EQ(torn_commits, 0);
  expect_pgbench_tables();
}

TEST_F(Running, SumsDifferAtSomeMomentWithTheOptionOff) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  read_pgbench_stream();
  sink[kBufferSize] = "8kb";
  sink[kMultiTable] = "false";
  watch_pgbench_sums();
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_GT(torn_commits, 0);
  expect_pgbench_tables();
}

TEST_F(Running, JsonSummaryIsOneObjectAlsoOnFailure) {
  create_log();
  const auto query = [&](const std::string& input) {
    const std::string out = starsink("run", {"--input", "-", "--json"}, input).out;
    return run_process({"jq", "-c", "[.rows, .labels > 0, (.tables | map(.rows)), .exit_code, .error != null]"}, out)
        .out;
  };
  EXPECT_EQ(query(log_rows(1, 3)), "[3,true,[3],0,false]\n");
  EXPECT_EQ(query(log_rows(4, 5) + "{\"oops\n"), "[2,true,[2],65,true]\n");
}

TEST_F(Running, TheSummaryCountsRowsThatALaterOneReplaced) {
  sink[kInterval] = "60000";  // Only rows that meet in one commit are counted.
  server.create_table("last", "id INT NOT NULL", "id");
  const auto rows_with = [](std::initializer_list<int> ids) {
    std::string text;
    for (const int id : ids) text += R"({"table":"public.last","row":{"id":)" + std::to_string(id) + "}}\n";
    return text;
  };
  dir.write("input.ndjson", rows_with({1, 2}));
  EXPECT_THAT(starsink("run").out, AllOf(HasSubstr("Loaded 2 rows"), Not(HasSubstr("replaced"))));
  dir.write("input.ndjson", rows_with({3, 4, 3, 3}));
  EXPECT_THAT(starsink("run").out, HasSubstr("same key replaced, at least: 2\n"));
  dir.write("input.ndjson", rows_with({5, 5}));
  EXPECT_THAT(starsink("run", {"--json"}).out, HasSubstr(R"("replaced":1,)"));
}

TEST_F(Running, ReadsInputsInOrderAndGlobsNaturally) {
  server.create_table("last", "id INT NOT NULL, part INT", "id");
  const auto row = [](int id, int part) {
    return R"({"table":"public.last","row":{"id":)" + std::to_string(id) + R"(,"part":)" + std::to_string(part) + "}}";
  };
  dir.write("part-2.json", row(1, 2) + "\n" + row(2, 2));
  dir.write("part-10.json", row(1, 10) + "\n" + row(2, 10));
  ASSERT_THAT(starsink("run", {"--input", dir.path("part-*.json"), "--input", "-"}, row(2, 11)), exits(0));
  EXPECT_EQ(server.rows("SELECT id, part FROM last ORDER BY id"), (Rows{{"1", "10"}, {"2", "11"}}));
}

TEST_F(Running, ReadsANamedPipeAndAPackedFile) {
  create_log();
  ASSERT_THAT(run_process({"gzip", dir.write("packed", log_rows(1, 3))}), exits(0));
  ASSERT_THAT(run_process({"mkfifo", dir.path("pipe")}), exits(0));
  const auto process = start({"--input", dir.path("packed.gz"), "--input", dir.path("pipe")});
  ASSERT_TRUE(becomes_logged("1-3"));
  dir.append("pipe", log_rows(4, 6));
  EXPECT_EQ(process->wait(), 0) << process->err();
  EXPECT_EQ(logged(), "1-6");
}

TEST_F(Running, SelectsTablesFromStdin) {
  source = {{"type", "stdin"}, {"format", "wal2json"}, {"tables.exclude", "public.pgbench_history"}};
  ASSERT_THAT(starsink("run", {}, read_file(kPgbenchStream)), exits(0));
  EXPECT_EQ(pgbench_sums(), (Words{"-37887", "-37887", "0", "-37887"}));
}

TEST_F(Running, MalformedLineCommitsAllBeforeAndNothingAfter) {
  create_log();
  source["transactions"] = "marked";
  const std::string end = R"(,"txn_end":true)";
  dir.write("a.ndjson", log_rows(1, 2, end));
  dir.write("b.ndjson", log_rows(3, 3, end) + log_rows(4, 4) + "{\"table\": oops}\n" + log_rows(5, 6, end));
  source["path"] = "*.ndjson";
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("b.ndjson:3")));
  EXPECT_EQ(logged(), "1-3");
}

TEST_F(Running, RejectedRowIsNamedByFileLineAndTable) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  create_log();
  server.sandbox().inject("reject-rows,text=poison");
  dir.write("input.ndjson", log_rows(1, 2) + R"({"table":"public.log","row":{"id":3,"note":"poison"}})");
  EXPECT_THAT(starsink("run"), exits(65, AllOf(HasSubstr("input.ndjson:3"), HasSubstr("test.log"))));
  EXPECT_EQ(logged(), "1-2");
}

TEST_F(Running, InputThatEndsInsideATransactionCommitsTheWholeOnes) {
  create_log();
  source["transactions"] = "marked";
  dir.write("input.ndjson", log_rows(1, 2, R"(,"txn_end":true)") + log_rows(3, 4));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("input.ndjson:3")));
  EXPECT_EQ(logged(), "1-2");
}

TEST_F(Running, DeadLettersCanBeFixedAndFedBackOnce) {
  create_log();
  exactly_once();
  sink["sink.database"] = server.database();
  source["removed-partitions.retention"] = "0";
  pipeline["dead-letter"] = "dead.ndjson";
  source["path"] = "*.ndjson";
  dir.write("input.ndjson", log_rows(1, 1) + R"({"table":"public.log","row":{"id":"two"}})" + "\n" + log_rows(3, 3));
  ASSERT_THAT(starsink("run"), exits(0, HasSubstr("input.ndjson:2")));
  EXPECT_EQ(logged(), "1 3");

  std::string letters = read_file(dir.path("dead.ndjson"));
  const std::string fixed = dir.write("fixed.json", letters.replace(letters.rfind("\"two\""), 5, "2"));
  EXPECT_THAT(starsink("run", {"--input", fixed}), exits(0));
  EXPECT_THAT(starsink("run", {"--input", fixed}), exits(0));
  EXPECT_THAT(starsink("run"), exits(0, Not(HasSubstr("dead-letter"))));
  EXPECT_EQ(logged(), "1-3");
}

TEST_F(Running, DryRunPrintsDdlAndCountsAndWritesNothing) {
  read_pgbench_stream();
  exactly_once();
  const Finished run = starsink("run", {"--dry-run"});
  ASSERT_THAT(run, exits(0));
  EXPECT_THAT(run.out, AllOf(HasSubstr("CREATE TABLE"), ContainsRegex("pgbench_tellers +300 rows")));
  EXPECT_THAT(server.rows("SHOW TABLES"), IsEmpty());
}

TEST_F(Running, SandboxOptionIgnoresTheFilesServerAndSaysSo) {
  sink["password"] = "${STARSINK_TEST_UNSET_VARIABLE}";
  dir.write("input.ndjson", log_rows(1, 4));
  const std::string table = server.database() + ".log";
  const std::string init = dir.write("init.sql", "CREATE DATABASE " + server.database() + ";\nCREATE TABLE " + table +
                                                     " (id INT) DISTRIBUTED BY RANDOM;\n");
  const Words options{"--sandbox", "--sandbox-data", dir.path("data"), "--sandbox-query",
                      "SELECT SUM(id) AS n FROM " + table};
  Words with_init = options;
  with_init.insert(with_init.end(), {"--sandbox-init", init});
  const Finished first = starsink("run", with_init);
  EXPECT_THAT(first, exits(0, AllOf(HasSubstr("not StarRocks"), HasSubstr("ignored"))));
  EXPECT_THAT(first.out, HasSubstr("n\n10\n"));
  dir.write("input.ndjson", log_rows(10, 10));
  EXPECT_THAT(starsink("run", options).out, HasSubstr("n\n20\n"));
  EXPECT_THAT(server.rows("SHOW TABLES"), IsEmpty());
}

TEST_F(Running, ShowsProgressOnATerminal) {
  create_log();
  dir.write("input.ndjson", log_rows(1, 3));
  const Finished run = run_process({"script", "-qec", starsink_binary() + " run " + pipeline_file(), "/dev/null"});
  EXPECT_THAT(run.out, AllOf(HasSubstr("records read"), HasSubstr("\r\033[K"), HasSubstr("Loaded 3 rows")));
}

TEST_F(Running, JsonLogsHoldNoSecret) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().configure([](sandbox::Options& options) { options.password = "hunter2!"; });
  sink["password"] = "hunter2!";
  pipeline = {{"log.format", "json"}, {"log.level", "debug"}};
  dir.write("input.ndjson", "{\"table\":\"public.hunter2!\",\"row\":{\"id\":1}}\n");
  const Finished run = starsink("run", {"--json"});
  EXPECT_THAT(run, exits(78));
  EXPECT_THAT(run.out + run.err, Not(HasSubstr("hunter2")));
  const Finished levels = run_process({"jq", "-r", "select(.time and .message) | .level"}, run.err);
  EXPECT_THAT(levels, exits(0));
  EXPECT_THAT(levels.out, AllOf(HasSubstr("debug\n"), HasSubstr("error\n")));
}

using ExitCode = CliTest;

TEST_F(ExitCode, WrongUsageIs64) {
  for (Words words : std::vector<Words>{{},
                                        {"fly"},
                                        {"run"},
                                        {"run", "p.yaml", "--nope"},
                                        {"run", "p.yaml", "--input"},
                                        {"run", "p.yaml", "--sandbox-data", "d"},
                                        {"sandbox", "--fault", "x"}}) {
    words.insert(words.begin(), starsink_binary());
    EXPECT_THAT(run_process(words), exits(64, Not(IsEmpty()))) << join(words, " ");
  }
}

TEST_F(ExitCode, UnreachableServerIs69BeforeARowIsRead) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().stop_listening();
  EXPECT_EQ(start({"--input", "-"})->wait(), 69);
}

TEST_F(ExitCode, OutageLongerThanTheRetryTimeoutIs69EvenWhileTheInputIsIdle) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  create_log();
  sink["sink.retry.timeout"] = "300ms";
  const auto process = start({"--input", "-"});
  process->write_stdin(log_rows(1, 1));
  ASSERT_TRUE(becomes_logged("1"));
  server.sandbox().stop_listening();
  process->write_stdin(log_rows(2, 2));
  EXPECT_EQ(process->wait(), 69) << process->err();
}

TEST_F(ExitCode, WrongPasswordIs77) {
  sink["password"] = "not-the-password";
  EXPECT_THAT(starsink("run", {"--input", "-"}), exits(77, Not(HasSubstr("not-the-password"))));
}

TEST_F(ExitCode, BadFileOrMissingInputOrTableIs78) {
  EXPECT_THAT(run_process({starsink_binary(), "run", dir.path("none.yaml")}), exits(78, HasSubstr("none.yaml")));
  EXPECT_THAT(starsink("run"), exits(78, HasSubstr("input.ndjson: no such file")));
  EXPECT_THAT(starsink("run", {"--input", dir.path("*.csv")}), exits(78, HasSubstr("no file matches")));
  std::filesystem::create_directory(dir.path("empty"));
  EXPECT_THAT(starsink("run", {"--input", dir.path("empty")}), exits(78, HasSubstr("no file matches")));
  EXPECT_THAT(starsink("run", {"--input", "-"}, log_rows(1, 1)), exits(78, HasSubstr(".log")));
  source.erase("path");
  EXPECT_THAT(starsink("run"), exits(78, HasSubstr("--input")));
  sink["sink.semantik"] = "x";
  EXPECT_THAT(starsink("run"), exits(78, AllOf(HasSubstr("pipeline.yaml:"), HasSubstr("sink.semantic"))));
}

TEST_F(ExitCode, SecondDatabaseIs78BeforeAnyDdlForIt) {
  create_log();
  const std::string other = server.other_database("b");
  tables = "tables:\n  - name: \\.*.made\n    append-only: true\n";
  dir.write("input.ndjson", log_rows(1, 1) + "{\"table\":\"" + other + ".made\",\"row\":{\"id\":1}}\n");
  EXPECT_THAT(starsink("run"), exits(78, AllOf(HasSubstr(other), HasSubstr("route"))));
  EXPECT_THAT(server.rows("SHOW DATABASES"), Not(testing::Contains(Words{other})));
}

TEST_F(ExitCode, OldServerIs78BeforeARowIsReadButServesWithTheOptionOff) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  TestServer old({.version = "3.5.0"});
  sink.insert(old.sink_options().begin(), old.sink_options().end());
  const auto process = start({"--input", "-"});
  EXPECT_EQ(process->wait(), 78);
  EXPECT_THAT(process->err(), AllOf(HasSubstr("3.5.0"), HasSubstr(kMultiTable)));
  sink[kMultiTable] = "false";
  read_pgbench_stream();
  EXPECT_THAT(starsink("run"), exits(0));
}

class Shutdown : public CliTest {
 protected:
  /// Starts on far more rows than the buffer holds, and returns once the server holds the first commit back.
  std::unique_ptr<Process> start_blocked() {
    create_log();
    sink[kBufferSize] = "16kb";
    dir.write("input.ndjson", log_rows(1, 20'000));
    server.sandbox().inject("commit:hold");
    auto process = start({"--json"});
    EXPECT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests == 1; }));
    return process;
  }

  /// Returns once the process has taken the signal, so that a second one is not merged with it.
  static void deliver(Process& process, int signal) {
    process.signal(signal);
    const std::string status = "/proc/" + std::to_string(process.pid()) + "/status";
    EXPECT_TRUE(wait_until([&] { return contains(read_file(status), "ShdPnd:\t0000000000000000"); }));
  }
};

TEST_F(Shutdown, CommitsTheWholeTransactionsOnEitherSignal) {
  create_log();
  source["transactions"] = "marked";
  sink[kInterval] = "3600000";
  for (const int signal : {SIGTERM, SIGINT}) {
    const auto process = start({"--input", "-"});
    process->write_stdin(log_rows(signal, signal, R"(,"txn_end":true)") + log_rows(100, 100));
    // These blank lines overflow the pipe and one read, so the write returns only after the rows were processed.
    process->write_stdin(std::string(size_t{2} << 20, '\n'));
    process->signal(signal);
    EXPECT_EQ(process->wait(), 0);
    EXPECT_THAT(process->err(), IsEmpty());
    EXPECT_THAT(process->out(), HasSubstr("A signal stopped the reading"));
  }
  EXPECT_EQ(logged(), "2 15");
}

TEST_F(Shutdown, StopsReadingWhileTheWriterIsBlocked) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const auto process = start_blocked();
  deliver(*process, SIGTERM);
  server.sandbox().release();
  ASSERT_EQ(process->wait(), 0) << process->err();
  const std::string stored = server.value("SELECT COUNT(*) FROM log");
  EXPECT_LT(std::stoi(stored), 20'000);
  EXPECT_EQ(logged(), "1-" + stored);
  EXPECT_THAT(process->out(), HasSubstr("\"records\":" + stored + ","));
}

TEST_F(Shutdown, PassingTheDeadlineIsAFailure) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  pipeline["shutdown.timeout"] = "200ms";
  const auto process = start_blocked();
  process->signal(SIGTERM);
  EXPECT_EQ(process->wait(), 69);
  EXPECT_THAT(process->err(), HasSubstr("pipeline.shutdown.timeout"));
}

TEST_F(Shutdown, ASignalThatIsRepeatedAtOnceIsOneStop) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const auto process = start_blocked();
  deliver(*process, SIGTERM);
  deliver(*process, SIGTERM);
  server.sandbox().release();
  EXPECT_EQ(process->wait(), 0) << process->err();
}

TEST_F(Shutdown, SecondSignalExitsAtOnce) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  pipeline["shutdown.timeout"] = "1h";
  const auto process = start_blocked();
  deliver(*process, SIGTERM);
  process->signal(SIGINT);
  EXPECT_EQ(process->wait(), 128 + SIGINT);
  EXPECT_THAT(process->err(), HasSubstr("second signal"));
}

TEST_F(Shutdown, SignalDuringStartUpWaitsForNoServer) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("sql:hold,times=always");
  const auto process = start({"--input", "-"});
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests > 0; }));
  stop(*process);
}

}  // namespace
}  // namespace starsink::test
