// `check` lists every problem, starts where `run` would, and agrees with it.

#include <sqlite3.h>

#include <csignal>

#include "cli/file_fixture.h"

namespace starsink::test {
namespace {

class CheckAndRun : public CliTest {
 protected:
  CheckAndRun() {
    create_log();
    dir.write("input.ndjson", log_rows(1, 2));
  }

  void expect_both(int code, const std::string& text) {
    for (const char* command : {"check", "run"})
      EXPECT_THAT(starsink(command), exits(code, HasSubstr(text))) << command;
  }

  void follow_until_logged(const std::string& ids) {
    source["follow"] = "true";
    const auto job = start();
    ASSERT_TRUE(becomes_logged(ids));
    stop(*job);
  }

  static std::string row_of(const std::string& table, const std::string& fields) {
    return fmt::format("{{\"table\":\"public.{}\",\"row\":{{{}}}}}\n", table, fields);
  }

  /// The "host:port" that the job's log gives after this text.
  static std::string address_after(Process& job, const std::string& text) {
    EXPECT_TRUE(wait_until([&] { return contains(job.err(), "/v1/events") || !job.running(); }));
    return logged_address(job, text);
  }

  static std::string logged_address(Process& job, const std::string& text) {
    const std::string log = job.err();
    const size_t start = log.find(text + " http://") + text.size() + 8;
    return log.substr(start, log.find('/', start) - start);
  }
};

TEST_F(CheckAndRun, EveryBadRecordAndTableIsListed) {
  std::string input = row_of("log", R"("id":"abc")") + "not json\n" + row_of("apples", R"("id":1)") + log_rows(1, 1) +
                      row_of("apples", R"("id":2)") + row_of("pears", R"("id":1)");
  for (int i = 0; i < 20; ++i) input += row_of("log", fmt::format(R"("id":"x{}")", i));
  dir.write("input.ndjson", input);
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(65, AllOf(HasSubstr("ndjson:1: "), HasSubstr("ndjson:2: "), HasSubstr("ndjson:3: "),
                                     HasSubstr("ndjson:6: "), HasSubstr("ndjson:10: "), Not(HasSubstr("ndjson:11: ")),
                                     HasSubstr("and 16 more like that"))));
  EXPECT_THAT(check.out, AllOf(HasSubstr(": 24 problems"), HasSubstr("the records go to 3 tables"),
                               HasSubstr("not checked: the later records of public.apples, public.pears")));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("ndjson:1: ")));
}

TEST_F(CheckAndRun, OfflineListsEveryMalformedRecord) {
  dir.write("input.ndjson", "{\n" + log_rows(1, 1) + "]\n");
  const Finished check = starsink("check", {"--offline"});
  EXPECT_THAT(check, exits(65, AllOf(HasSubstr("ndjson:1: "), HasSubstr("ndjson:3: "))));
  EXPECT_THAT(check.out, AllOf(HasSubstr("checked only their format"), HasSubstr(": 2 problems")));
}

TEST_F(CheckAndRun, TheTablesOfAnOnlineSchemaChangeAreNoTargets) {
  source["format"] = "canal-json";
  const auto row = [](const std::string& table) {
    return fmt::format(R"({{"database":"public","table":"{}","isDdl":false,"type":"INSERT","pkNames":["id"],)"
                       R"("mysqlType":{{"id":"int"}},"data":[{{"id":"1"}}]}})",
                       table) +
           '\n';
  };
  const auto statement = [](const std::string& sql) {
    return fmt::format(R"({{"database":"public","isDdl":true,"type":"QUERY","es":1,"sql":"{}"}})", sql) + '\n';
  };
  dir.write("input.ndjson", row("t") + statement("create table _t_gho like t") + row("_t_ghc") + row("_t_gho") +
                                statement("rename table t to _t_del, _t_gho to t") + statement("drop table _t_del"));
  for (const Finished& check : {starsink("check"), starsink("check", {"--offline"})}) {
    EXPECT_THAT(check, exits(0));
    EXPECT_THAT(check.out, HasSubstr("the records go to 1 table"));
  }
}

TEST_F(CheckAndRun, ABadRowThatARunSetsAsideIsANote) {
  pipeline["dead-letter"] = "dead.ndjson";
  dir.append("input.ndjson", row_of("log", R"("id":"abc")"));
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(0));
  EXPECT_THAT(check.out, HasSubstr("1 dead letter would go to"));
  EXPECT_FALSE(std::filesystem::exists(dir.path("dead.ndjson")));
}

TEST_F(CheckAndRun, TheLimitCountsFromTheStoredPosition) {
  exactly_once();
  sink[kInterval] = "1000";
  server.create_table("keyed", "id BIGINT NOT NULL", "id");
  std::string many;
  for (int i = 0; i < 10'000; ++i) many += row_of("keyed", R"("id":1)");
  dir.write("input.ndjson", many + log_rows(1, 1));
  dir.write("later.ndjson", log_rows(9, 9));
  EXPECT_THAT(
      starsink("check", {"--input", dir.path("input.ndjson"), dir.path("later.ndjson")}).out,
      AllOf(HasSubstr("10000 records from line 1; any more not read"), HasSubstr("no record was read of 1 file")));
  ASSERT_THAT(starsink("run"), exits(0));

  dir.append("input.ndjson", log_rows(2, 2) + row_of("log", R"("id":"abc")"));
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(65, HasSubstr("ndjson:10003: ")));
  EXPECT_THAT(check.out, HasSubstr("2 records from line 10002, after 10001 that earlier runs have loaded"));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("ndjson:10003: ")));
}

TEST_F(CheckAndRun, ARunningJobIsLeftAlone) {
  exactly_once();
  source["follow"] = "true";
  const auto job = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(0));
  EXPECT_THAT(check.out, HasSubstr("0 records, after 2 that earlier runs have loaded"));
  dir.append("input.ndjson", log_rows(3, 3));
  EXPECT_TRUE(becomes_logged("1-3"));
  stop(*job);
}

TEST_F(CheckAndRun, ARotatedCopyThatIsUnfinishedIsReadFirst) {
  follow_until_logged("1-2");
  dir.append("input.ndjson", row_of("log", R"("id":"abc")"));
  std::filesystem::rename(dir.path("input.ndjson"), dir.path("input.ndjson.1"));
  dir.write("input.ndjson", log_rows(4, 4));
  expect_both(65, "input.ndjson.1:3: ");
}

TEST_F(CheckAndRun, AFollowedFileThatWasReplaced) {
  exactly_once();
  follow_until_logged("1-2");
  dir.write("input.ndjson", log_rows(7, 9));
  expect_both(65, "starsink reset");
}

TEST_F(CheckAndRun, AnEditedFile) {
  exactly_once();
  ASSERT_THAT(starsink("run"), exits(0));
  dir.write("input.ndjson", log_rows(1, 1) + log_rows(7, 8));
  expect_both(65, "input.ndjson");
}

TEST_F(CheckAndRun, ADroppedOrEmptiedTarget) {
  exactly_once();
  follow_until_logged("1-2");
  dir.append("input.ndjson", log_rows(3, 3));
  server.execute("TRUNCATE TABLE log");
  expect_both(78, "--holds");
  server.execute("DROP TABLE log");
  create_log();
  expect_both(78, "--holds");
}

TEST_F(CheckAndRun, ALabelThatTheServerHasForgotten) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  sandbox::Sandbox& box = server.sandbox();
  box.inject("commit:hold-reply,table=log");
  const auto job = start();
  ASSERT_TRUE(wait_until([&] { return box.stats().held_requests > 0; }));
  EXPECT_THAT(starsink("check"), exits(0)) << "the label of a running job is not in doubt";
  job->signal(SIGKILL);
  job->wait();
  box.release();
  box.purge_tasks();
  box.purge_transactions();
  expect_both(65, "--label");
}

TEST_F(CheckAndRun, APositionOfANewerFormat) {
  exactly_once();
  ASSERT_THAT(starsink("run"), exits(0));
  server.execute(
      "INSERT INTO starsink_progress SELECT job_key, partition_key, 99, job, partition_name, source_offset, note, "
      "retired_at FROM starsink_progress");
  expect_both(78, "99");
}

TEST_F(CheckAndRun, ADeadLetterIndexOfANewerFormat) {
  pipeline["dead-letter"] = "dead.ndjson";
  dir.append("input.ndjson", row_of("log", R"("id":"abc")"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_THAT(starsink("check"), exits(0));
  sqlite3* index = nullptr;
  ASSERT_EQ(sqlite3_open_v2(dir.path(".dead.ndjson.index").c_str(), &index, SQLITE_OPEN_READWRITE, nullptr), SQLITE_OK);
  EXPECT_EQ(sqlite3_exec(index, "PRAGMA user_version = 99", nullptr, nullptr, nullptr), SQLITE_OK);
  sqlite3_close(index);
  expect_both(78, "upgrade starsink");
}

TEST_F(CheckAndRun, PathsThatCannotBeWritten) {
  pipeline["dead-letter"] = "missing/dead.ndjson";
  expect_both(78, "pipeline.dead-letter");
  pipeline.clear();
  sink["sink.spill-directory"] = "missing";
  EXPECT_THAT(starsink("check"), exits(74, HasSubstr("sink.spill-directory")));
  sink[kBufferSize] = "4kb";
  source["transactions"] = "marked";
  dir.write("input.ndjson", log_rows(1, 500) + "{\"txn_end\":true}\n");
  expect_both(74, "sink.spill-directory");
}

TEST_F(CheckAndRun, SecretFilesThatCannotBeRead) {
  source = {{"type", "http"}, {"listen", "127.0.0.1:0"}, {"auth-token-file", "missing"}};
  expect_both(78, "source.auth-token-file");
  source = {{"type", "http"}, {"listen", "127.0.0.1:0"}, {"tls.cert-file", "missing"}, {"tls.key-file", "missing"}};
  expect_both(78, "source.tls.cert-file");
}

TEST_F(CheckAndRun, AnAddressThatIsTakenByAnyButTheJobItself) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  source = {{"type", "http"}, {"listen", "127.0.0.1:0"}};
  pipeline = {{"name", "first"}, {"metrics.listen", "127.0.0.1:0"}};
  const auto job = start();
  source["listen"] = address_after(*job, "listening on");
  pipeline["metrics.listen"] = address_after(*job, "monitoring on");
  const Finished own = starsink("check");
  EXPECT_THAT(own, exits(0));
  EXPECT_THAT(own.out, HasSubstr("source.listen: the running job holds"));

  const TestServer other_cluster;
  sink["jdbc-url"] = other_cluster.sink_options().at("jdbc-url");
  EXPECT_THAT(starsink("check"), exits(78, HasSubstr("another starsink job holds it")));
  sink.erase("jdbc-url");
  pipeline["name"] = "second";
  EXPECT_THAT(starsink("check").out, HasSubstr(": 2 problems"));
  expect_both(78, "pipeline.metrics.listen: cannot listen on");
  stop(*job);

  pipeline.clear();
  source["listen"] = fmt::format("127.0.0.1:{}", server.sandbox().http_port());
  expect_both(78, "source.listen: cannot listen on");
}

TEST_F(CheckAndRun, AnAccountThatMayNotLoadATable) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("route:unauthorized,times=always");
  EXPECT_THAT(starsink("check"), exits(77, HasSubstr("GRANT INSERT ON TABLE test.log")));
  EXPECT_EQ(server.sandbox().stats().labels_committed, 0U);
  EXPECT_THAT(starsink("run"), exits(77));
}

TEST_F(CheckAndRun, AMissingGrantHidesNoOtherProblem) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.sandbox().inject("route:unauthorized,times=always");
  dir.append("input.ndjson", row_of("log", R"("id":"abc")"));
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(77, AllOf(HasSubstr("GRANT INSERT"), HasSubstr("ndjson:3: "))));
  EXPECT_THAT(check.out, HasSubstr(": 2 problems"));

  sink["password"] = "wrong";
  EXPECT_THAT(starsink("check").out, HasSubstr("checked only their format"));
}

TEST_F(CheckAndRun, AnEditedFileOfARunningJobWithoutAName) {
  source["follow"] = "true";
  pipeline["metrics.listen"] = "127.0.0.1:0";
  const auto job = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  pipeline["metrics.listen"] = logged_address(*job, "monitoring on");
  source["tables.exclude"] = "public.audit";
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(0));
  EXPECT_THAT(check.out, HasSubstr("the running job holds"));
  EXPECT_THAT(starsink("status").out, HasSubstr("running: it answers"));

  std::filesystem::copy_file(pipeline_file(), dir.path("other.yaml"));
  EXPECT_THAT(run_process({starsink_binary(), "check", dir.path("other.yaml")}),
              exits(78, HasSubstr("another starsink job holds it")));
  stop(*job);
}

TEST_F(CheckAndRun, ARowThatMayBeAHeaderIsNotShownWhenSanitizing) {
  source = {{"type", "file"}, {"format", "csv"}, {"path", "input.csv"}, {"table", "public.log"}};
  dir.write("input.csv", "alice,alice@example.com\nbob,bob@example.com\n");
  expect_both(78, "alice@example.com");
  sink["sink.sanitize-error-log"] = "true";
  for (const char* command : {"check", "run"}) {
    const Finished finished = starsink(command);
    EXPECT_THAT(finished, exits(78, HasSubstr("has no header")));
    EXPECT_THAT(finished.out + finished.err, Not(HasSubstr("alice")));
  }
}

TEST_F(CheckAndRun, ARecordThatTheDecoderRefusesBlamesNoEarlierTable) {
  source["format"] = "debezium-json";
  const auto insert = [](const char* connector, const char* table) {
    return fmt::format(R"({{"op":"c","after":{{"id":1}},"source":{{"connector":"{}","db":"public","table":"{}"}}}})"
                       "\n",
                       connector, table);
  };
  dir.write("input.ndjson", insert("mysql", "log") + insert("mongodb", "documents"));
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(78, HasSubstr("ndjson:2: Debezium's MongoDB")));
  EXPECT_THAT(check.out, AllOf(HasSubstr(": 1 problem"), Not(HasSubstr("the later records of"))));
}

TEST_F(CheckAndRun, ATableThatARunWouldParkIsAProblem) {
  sink.erase(kMultiTable);
  server.create_table("keyed", "id BIGINT NOT NULL", "id");
  dir.write("input.ndjson", row_of("keyed", R"("id":"abc")") + row_of("apples", R"("id":1)") + log_rows(1, 2));
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(65, AllOf(HasSubstr("ndjson:1: "), HasSubstr("ndjson:2: "), Not(HasSubstr("is parked")))));
  EXPECT_THAT(check.out, HasSubstr(": 2 problems"));
  EXPECT_THAT(starsink("run"), exits(65, AllOf(HasSubstr("test.keyed is parked"), HasSubstr("test.apples is parked"))));
  EXPECT_EQ(logged(), "1-2");
  EXPECT_THAT(starsink("check").out, HasSubstr(": 2 problems")) << "the held changes are read again";
}

TEST_F(CheckAndRun, ATableThatTheServersRefusalHasParkedIsANote) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  sink.erase(kMultiTable);
  pipeline["name"] = "job";
  server.sandbox().inject("reject-rows,times=always,text=poison");
  dir.append("input.ndjson", row_of("log", R"("id":3,"note":"poison")"));
  ASSERT_THAT(starsink("run"), exits(65, HasSubstr("is parked")));
  const Finished check = starsink("check");
  EXPECT_THAT(check, exits(0));
  EXPECT_THAT(check.out, HasSubstr("table test.log was parked, and a run parks it again"));
}

TEST_F(CheckAndRun, TheDeadLetterIndexIsNeitherLockedNorChanged) {
  pipeline["dead-letter"] = "dead.ndjson";
  dir.append("input.ndjson", row_of("log", R"("id":"abc")"));
  ASSERT_THAT(starsink("run"), exits(0));
  dir.append("input.ndjson", log_rows(3, 3) + row_of("log", R"("id":"def")"));
  const std::string path = dir.path(".dead.ndjson.index");
  EXPECT_THAT(starsink("check"), exits(0));
  EXPECT_FALSE(std::filesystem::exists(path + "-wal"));

  sqlite3* opened = nullptr;
  ASSERT_EQ(sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr), SQLITE_OK);
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> index(opened, sqlite3_close);
  ASSERT_EQ(sqlite3_exec(opened, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr), SQLITE_OK);
  EXPECT_THAT(starsink("check"), exits(0));

  // A killed job leaves its last changes in the write-ahead log.
  ASSERT_EQ(sqlite3_exec(opened, "PRAGMA user_version = 99; COMMIT", nullptr, nullptr, nullptr), SQLITE_OK);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  index.reset();
  const std::string before = read_file(path) + read_file(path + "-wal");
  EXPECT_THAT(starsink("check"), exits(78, HasSubstr("upgrade starsink")));
  EXPECT_TRUE(read_file(path) + read_file(path + "-wal") == before);
}

TEST_F(CheckAndRun, AnAccountThatMayNotReadItsPositions) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  exactly_once();
  ASSERT_THAT(starsink("run"), exits(0));
  server.sandbox().inject("sql:fail,statement=starsink_progress,times=always,status=5203,text=Access denied");
  expect_both(77, "Access denied");
}

}  // namespace
}  // namespace starsink::test
