#include <algorithm>
#include <csignal>
#include <set>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

using testing::ElementsAre;
using testing::IsSubsetOf;
using testing::IsSupersetOf;

/// The checks whose lines start with `status`, as "name" or "name (mode)".
Words checks_with(const std::string& status, const std::string& out) {
  Words checks;
  for (const auto& line : split(out.substr(0, out.find("\nReport.")), '\n')) {
    if (line.starts_with(status + ' ')) checks.emplace_back(trim(line.substr(0, line.find(':')).substr(status.size())));
  }
  return checks;
}

std::set<std::string> without_modes(const Words& checks) {
  std::set<std::string> names;
  for (const auto& check : checks) names.insert(check.substr(0, check.find(' ')));
  return names;
}

class Selftest : public CliTest {
 protected:
  explicit Selftest(sandbox::Options options = {}) : CliTest(std::move(options)) { create_log(); }

  std::unique_ptr<Process> start_selftest() const {
    return std::make_unique<Process>(Words{starsink_binary(), "selftest", pipeline_file()});
  }
  Finished selftest_of(const std::string& yaml) const {
    return run_process({starsink_binary(), "selftest", dir.write("own.yaml", yaml)});
  }
  /// The databases in which tables were created. Sandbox only.
  std::set<std::string> databases_used() {
    std::set<std::string> names;
    for (const auto& request : server.sandbox().requests(sandbox::RequestKind::kSql)) {
      if (request.statement.starts_with("CREATE TABLE")) names.insert(split(request.statement, '`').at(1));
    }
    return names;
  }
  void expect_nothing_left() {
    EXPECT_THAT(server.rows("SHOW TABLES"), ElementsAre(Words{"log"}));
    EXPECT_THAT(server.rows("SHOW DATABASES LIKE 'starsink_selftest%'"), IsEmpty());
  }
};

TEST_F(Selftest, PassesWhateverThePipelineDoesToRows) {
  exactly_once();
  pipeline["parallelism"] = "3";
  sink["sink.properties.where"] = "id < 0";
  sink["sink.properties.partial_update"] = "true";
  sink["sink.properties.strict_mode"] = "false";
  sink["sink.properties.max_filter_ratio"] = "1";
  sink["table.create.properties.bloom_filter_columns"] = "note";
  tables = "tables:\n  - name: " + server.database() + ".\\.*\n    exclude-columns: [v]\n";

  const Finished run = starsink("selftest", {"--json"});
  ASSERT_THAT(run, exits(0, IsEmpty()));
  const auto select = [&](const std::string& filter) { return run_process({"jq", "-c", filter}, run.out).out; };
  EXPECT_EQ(select("[.ok, .warning, .failed, .passed + .skipped == (.checks | length), .pipeline_mode]"),
            "[true,null,0,true,\"multi-table, exactly-once\"]\n");
  expect_nothing_left();
  EXPECT_EQ(logged(), "");

  STARSINK_SKIP_ON_REAL_CLUSTER();
  EXPECT_EQ(select("[.skipped, .server_version, .modes_tried]"),
            R"([0,"4.1.7-sandbox",["per-table","multi-table","exactly-once"]])"
            "\n");
  EXPECT_THAT(databases_used(), ElementsAre(server.database()));
  EXPECT_EQ(server.sandbox().stats().open_transactions, 0U);
  EXPECT_LE(server.sandbox().stats().most_open_tables, 3U);
  const std::string manual = read_file("docs/selftest.md");
  for (const auto& name : split(run_process({"jq", "-r", ".checks[].name"}, run.out).out, '\n'))
    EXPECT_TRUE(contains(manual, '`' + name + '`')) << name;
}

TEST_F(Selftest, LeavesAJobsProgressAlone) {
  exactly_once();
  dir.write("input.ndjson", log_rows(1, 3));
  ASSERT_THAT(starsink("run"), exits(0));
  const std::string status = starsink("status").out;
  const Rows shown = server.rows("SHOW TABLES");

  ASSERT_THAT(starsink("selftest"), exits(0));
  EXPECT_EQ(starsink("status").out, status);
  EXPECT_EQ(server.rows("SHOW TABLES"), shown);
  EXPECT_EQ(logged(), "1-3");
}

TEST_F(Selftest, WithOnlyASinkWorksInADatabaseOfItsOwn) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  ASSERT_THAT(selftest_of(server.sink_yaml()), exits(0));
  EXPECT_THAT(databases_used(), testing::Not(testing::Contains(server.database())));
  expect_nothing_left();
}

TEST_F(Selftest, RefusesANamedDatabaseThatIsMissing) {
  EXPECT_THAT(starsink("selftest", {"--database", server.other_database("none")}),
              exits(78, HasSubstr("does not exist")));
  expect_nothing_left();
}

TEST_F(Selftest, NamesTheGrantsThatItLacks) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().configure([](sandbox::Options& options) { options.allow_ddl = false; });
  const auto names_grants = AllOf(HasSubstr("GRANT CREATE TABLE ON DATABASE `test`"), Not(HasSubstr("yourself")));
  EXPECT_THAT(starsink("selftest"), exits(77, names_grants));
  EXPECT_THAT(selftest_of(server.sink_yaml() + "source: {type: stdin, format: json, table: test.t}\n"),
              exits(77, names_grants));
  EXPECT_THAT(selftest_of(server.sink_yaml()),
              exits(77, AllOf(HasSubstr("--database"), HasSubstr("GRANT CREATE DATABASE"))));

  server.sandbox().clear_requests();
  sink["sink.ddl.enabled"] = "false";
  EXPECT_THAT(starsink("selftest"), exits(78, AllOf(HasSubstr("sink.ddl.enabled"), names_grants)));
  EXPECT_THAT(server.sandbox().requests(), IsEmpty());
}

TEST_F(Selftest, LeavesOneTableIfItMayNotDropAndSaysHowToRemoveIt) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("stream-load:hold");
  const auto process = start_selftest();
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests == 1; }));
  server.sandbox().configure([](sandbox::Options& options) { options.allow_ddl = false; });
  server.sandbox().release();
  ASSERT_EQ(process->wait(), 77) << process->err();
  EXPECT_EQ(server.rows("SHOW TABLES").size(), 2U);

  const std::string err = process->err();
  const size_t statement = err.find("DROP TABLE IF EXISTS");
  ASSERT_NE(statement, std::string::npos) << err;
  server.execute(err.substr(statement, err.find(';', statement) - statement));
  expect_nothing_left();
}

TEST_F(Selftest, ExitsAsOtherCommandsDoWithoutAServerOrALogin) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  sink["password"] = "not the password";
  EXPECT_THAT(starsink("selftest"), exits(77, HasSubstr("refused user")));
  sink.erase("password");
  server.sandbox().inject("stream-load:lose-request,times=always");
  EXPECT_THAT(starsink("selftest"), exits(69, HasSubstr("a first load")));
  expect_nothing_left();
  server.sandbox().stop_listening();
  EXPECT_THAT(starsink("selftest"), exits(69, HasSubstr("cannot query StarRocks")));
}

TEST_F(Selftest, StopsWhenTheServerGoesAwayAndNamesWhatIsLeft) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  sink["sink.retry.timeout"] = "100ms";
  server.sandbox().inject("commit:hold,times=always");
  const auto process = start_selftest();
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests > 0; }));
  server.sandbox().stop_listening();
  EXPECT_EQ(process->wait(), 69) << process->err();
  EXPECT_THAT(process->out(), HasSubstr("stopped early"));
  for (const auto& table : server.rows("SHOW TABLES LIKE 'starsink%'"))
    EXPECT_THAT(process->err(), HasSubstr(table[0]));
}

TEST_F(Selftest, RemovesItsTablesAfterASignalWhileCommitsHang) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("commit:hold,times=always");
  const auto process = start_selftest();
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests > 2; }));
  process->signal(SIGTERM);
  EXPECT_EQ(process->wait(), 128 + SIGTERM) << process->err();
  EXPECT_THAT(checks_with("FAILED", process->out()), IsEmpty());
  expect_nothing_left();
}

TEST_F(Selftest, RemovesATableThatWasBeingCreatedAtTheSignal) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("sql:hold,text=CREATE TABLE IF NOT EXISTS");
  const auto process = start_selftest();
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests == 1; }));
  process->signal(SIGINT);
  ASSERT_TRUE(wait_until([&] { return contains(process->err(), "interrupted"); }));
  server.sandbox().release();
  EXPECT_EQ(process->wait(), 128 + SIGINT) << process->err();
  expect_nothing_left();
}

TEST_F(Selftest, ASecondSignalEndsItAndNamesWhatIsLeft) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("sql:hold,times=always,text=DROP TABLE");
  const auto process = start_selftest();
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests > 0; }));
  process->signal(SIGINT);
  ASSERT_TRUE(wait_until([&] { return contains(process->err(), "interrupted"); }));
  process->signal(SIGINT);
  EXPECT_EQ(process->wait(), 128 + SIGINT);
  EXPECT_THAT(process->err(), HasSubstr(server.value("SHOW TABLES LIKE 'starsink%'")));
}

TEST_F(Selftest, RepeatsItsOwnStatementsAfterPassingErrors) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  for (const char* fault :
       {"sql:fail,statement=DROP TABLE,text=lock timeout", "sql:lose-reply,statement=CREATE DATABASE",
        "sql:lose-reply,statement=CREATE TABLE", "sql:lose-request,statement=ORDER BY `id`", "stream-load:lose-reply"})
    server.sandbox().inject(fault);
  EXPECT_THAT(selftest_of(server.sink_yaml()), exits(0, IsEmpty()));
  expect_nothing_left();
}

TEST_F(Selftest, GivesUpOnAStatementThatKeepsFailing) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("sql:fail,statement=CREATE TABLE,times=3,text=lock timeout");
  EXPECT_THAT(starsink("selftest"), exits(78, HasSubstr("lock timeout")));
  expect_nothing_left();
}

TEST_F(Selftest, RunsACheckAgainAfterPassingTrouble) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  // Otherwise the checks' sinks would retry through the faults, and no check would be run again.
  sink["sink.retry.timeout"] = "1ms";
  server.sandbox().inject("begin:lose-request,times=3");
  server.sandbox().inject("begin:running-limit,times=3");
  EXPECT_THAT(starsink("selftest"), exits(0));
  expect_nothing_left();
}

TEST_F(Selftest, FailsACheckWhoseTroubleDoesNotPass) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  sink["sink.retry.timeout"] = "1ms";
  server.sandbox().inject("rollback:running-limit,times=always");
  const Finished run = starsink("selftest");
  EXPECT_THAT(run, exits(78));
  EXPECT_THAT(split(run.out, '\n'),
              testing::Contains(AllOf(HasSubstr("FAILED   rollback (per-table)"), HasSubstr("the check was run"))));
}

TEST_F(Selftest, DoesNotRunACheckAgainAfterAWrongAnswer) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const auto tables_created = [&](int exit_code) {
    server.sandbox().clear_requests();
    EXPECT_THAT(starsink("selftest"), exits(exit_code));
    return std::ranges::count_if(server.sandbox().requests(sandbox::RequestKind::kSql),
                                 [](const auto& request) { return request.statement.starts_with("CREATE TABLE"); });
  };
  const auto usual = tables_created(0);
  server.sandbox().configure(
      [](sandbox::Options& options) { options.deviations = {"label-reuse", "deletes-ignored"}; });
  EXPECT_EQ(tables_created(78), usual);
}

struct SelftestOnOldServer : Selftest {
  SelftestOnOldServer() : Selftest({.version = "3.5.0"}) {}
};

TEST_F(SelftestOnOldServer, ReportsThatThePipelinesModeCannotRun) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  exactly_once();
  const auto warns = HasSubstr("cannot run the pipeline's mode");
  const Finished run = starsink("selftest");
  ASSERT_THAT(run, exits(0, warns));
  EXPECT_THAT(run.out.substr(run.out.find("\nReport.")), warns);
  EXPECT_THAT(run_process({"jq", "-r", ".warning"}, starsink("selftest", {"--json"}).out).out, warns);
}

struct SelftestWithSecrets : Selftest {
  SelftestWithSecrets() : Selftest({.username = "etl_anna", .password = "hunter2-x"}) {}
};

TEST_F(SelftestWithSecrets, MasksThemInTheServersErrors) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.execute("CREATE DATABASE payroll");
  sink["password"] = "";
  sink["password-file"] = dir.write("password", "hunter2-x\n");
  sink["sink.retry.timeout"] = "1ms";
  server.sandbox().inject(
      "begin:fail,times=always,text=user 'etl_anna'@'laptop7' sent xhunter2-xx for default_cluster:payroll.t to "
      "127.0.0.1, 10.20.30.40:9060, [fd00::17], be-0.be.corp.example. and http://node9:8040/api; node9 and host: "
      "node8 are down (com.starrocks.common.StarRocksException)");
  for (const Words& options : {Words{"--database", "payroll"}, Words{"--database", "payroll", "--json"}}) {
    const Finished run = starsink("selftest", options);
    ASSERT_THAT(run, exits(78, IsEmpty()));
    EXPECT_THAT(run.out, AllOf(HasSubstr("4.1.7-sandbox"), HasSubstr("are down (com.starrocks.common")));
    for (const char* secret :
         {"etl_anna", "hunter2", "payroll", "127.0.0.1", "10.20", "fd00", "corp", "laptop7", "node9", "node8"})
      EXPECT_FALSE(contains(run.out, secret)) << secret << " in " << run.out.substr(0, 1000);
  }
  EXPECT_THAT(server.rows("SHOW TABLES FROM payroll"), IsEmpty());
}

TEST(SandboxFlags, DescribeAClusterThatThePrintedSinkBlockReaches) {
  Process sandbox({starsink_binary(), "sandbox",       "--mysql-port",       "0", "--http-port",  "0",
                   "--password",      "a: \"${HOME}#", "--scan-threads",     "8", "--backends",   "1",
                   "--time-zone",     "+08:00",        "--sql-select-limit", "1", "--no-operate", "--deviate",
                   "deletes-ignored", "--deviate",     "truncate-ignored"});
  ASSERT_TRUE(wait_until([&] { return contains(sandbox.out(), "Ctrl-C") || !sandbox.running(); }));
  ASSERT_TRUE(sandbox.running()) << sandbox.err();
  std::string block = sandbox.out().substr(sandbox.out().find("sink:\n"));
  block.resize(block.find("\n\n") + 1);

  const TempDir dir;
  const Finished run = run_process({starsink_binary(), "selftest", dir.write("pipeline.yaml", block)});
  EXPECT_THAT(run, exits(78, IsEmpty()));
  EXPECT_THAT(without_modes(checks_with("FAILED", run.out)), ElementsAre("deletes", "truncate"));

  const std::string jdbc_url = block.substr(block.find("jdbc:mysql://") + 13);
  SqlClient client(jdbc_url.substr(0, jdbc_url.find('\n')), "root", "a: \"${HOME}#");
  EXPECT_EQ(client.rows("SELECT @@global.time_zone"), Rows{{"+08:00"}});
  EXPECT_EQ(client.rows("SELECT 1 UNION ALL SELECT 2").size(), 1U);
  EXPECT_ANY_THROW(client.rows("SHOW BACKENDS"));
}

TEST(SandboxFlags, AnUnknownDeviationIsNamed) {
  EXPECT_THAT(run_process({starsink_binary(), "sandbox", "--mysql-port", "0", "--http-port", "0", "--deviate", "odd"}),
              exits(78, AllOf(HasSubstr("odd"), Not(HasSubstr("--mysql-port")))));
}

struct ReleaseCase {
  const char* name;
  sandbox::Options options;
  Words skipped;  ///< Some of the checks that must be skipped.
  Words passed;   ///< Some of the checks that must pass.
};

void PrintTo(const ReleaseCase& release, std::ostream* out) { *out << release.name; }

struct SelftestOnRelease : Selftest, testing::WithParamInterface<ReleaseCase> {
  SelftestOnRelease() : Selftest(GetParam().options) {}
};

TEST_P(SelftestOnRelease, PassesAndSkipsWhatItLacks) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const Finished run = starsink("selftest");
  ASSERT_THAT(run, exits(0));
  EXPECT_THAT(checks_with("skipped", run.out), IsSupersetOf(GetParam().skipped));
  EXPECT_THAT(checks_with("ok", run.out), IsSupersetOf(GetParam().passed));
  EXPECT_THAT(run.out, HasSubstr(GetParam().options.version));
  expect_nothing_left();
}

// Each also differs from the default sandbox in ways that a cluster may.
INSTANTIATE_TEST_SUITE_P(
    Releases, SelftestOnRelease,
    testing::Values(
        ReleaseCase{"v3_3",
                    {.version = "3.3.16", .followers = 1, .followers_lag = true, .time_zone = "CST"},
                    {"integers (multi-table)", "atomic-visibility (multi-table)", "exactly-once (multi-table)"},
                    {"microseconds (per-table)", "rollback (per-table)", "rename-column"}},
        ReleaseCase{"v4_0_3",
                    {.version = "4.0.3", .allow_operate = false, .time_zone = "America/New_York"},
                    {"rollback (multi-table)", "exactly-once (multi-table)", "merge-condition (multi-table)"},
                    {"atomic-visibility (multi-table)"}},
        ReleaseCase{"v4_0_9",
                    {.version = "4.0.9", .deletes_after_upserts = true, .scan_threads = 8, .backends = 1},
                    {"new-partitions (multi-table)"},
                    {"exactly-once (multi-table)"}},
        ReleaseCase{"v4_1_6",
                    {.version = "4.1.6", .publish_delay = std::chrono::milliseconds(10), .sql_select_limit = 1},
                    {},
                    {"new-partitions (multi-table)", "merge-condition (multi-table)"}},
        ReleaseCase{"unnumbered", {.version = "main-03baf49"}, {"text (multi-table)"}, {"text (per-table)"}}),
    [](const auto& test) { return test.param.name; });

struct DeviationCase {
  std::string deviation;
  std::string check;  ///< It must fail, in every mode.
  Words related;      ///< These may fail too.
};

void PrintTo(const DeviationCase& deviation, std::ostream* out) { *out << deviation.deviation; }

struct SelftestOnDeviation : Selftest, testing::WithParamInterface<DeviationCase> {
  SelftestOnDeviation() : Selftest({.sql_select_limit = 100, .deviations = {GetParam().deviation}}) {}
};

TEST_P(SelftestOnDeviation, FailsTheRightLine) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const Finished run = starsink("selftest");
  ASSERT_THAT(run, exits(78));
  std::set<std::string> failed = without_modes(checks_with("FAILED", run.out));
  EXPECT_EQ(failed.erase(GetParam().check), 1U) << run.out;
  EXPECT_FALSE(without_modes(checks_with("ok", run.out)).contains(GetParam().check)) << run.out;
  EXPECT_THAT(failed, IsSubsetOf(GetParam().related)) << run.out;
  EXPECT_THAT(checks_with("skipped", run.out), IsEmpty());
  expect_nothing_left();
}

INSTANTIATE_TEST_SUITE_P(Deviations, SelftestOnDeviation,
                         testing::ValuesIn(std::vector<DeviationCase>{
                             {"tables-visible-one-by-one", "atomic-visibility"},
                             {"visible-before-commit", "isolation", {"rollback"}},
                             {"rollback-keeps-rows", "rollback"},
                             {"label-state-unknown", "label-states"},
                             {"label-reuse", "label-reuse"},
                             {"lone-large-row-doubled", "large-row"},
                             {"deletes-ignored", "deletes"},
                             {"partial-update-wipes", "partial-updates"},
                             {"merge-condition-ignored", "merge-condition"},
                             {"to-binary-keeps-text", "binary", {"kept-values"}},
                             {"decimal-through-double", "decimals"},
                             {"datetime-drops-fraction", "microseconds"},
                             {"default-timestamp-in-utc-plus-3", "default-timestamp"},
                             {"strict-mode-ignored", "strict-mode"},
                             {"add-column-ignored", "add-column"},
                             {"modify-column-loses-rows", "widen-column"},
                             {"rename-column-loses-values", "rename-column"},
                             {"drop-column-ignored", "drop-column"},
                             {"truncate-ignored", "truncate"},
                             {"loads-view-empty", "open-loads"},
                             {"tables-config-missing", "table-ids"},
                             {"table-comment-hidden", "table-comments"},
                             {"process-list-empty", "process-list"},
                             {"explicit-limit-ignored", "read-limit"},
                         }),
                         [](const auto& test) {
                           std::string name = test.param.deviation;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace starsink::test
