#include <atomic>

#include "sink/fixture.h"

namespace starsink::test {

class Startup : public SinkFixture {
 protected:
  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }
};

TEST_F(Startup, MultiTableModeRefusesAnOldServerThatPerTableModeServes) {
  start({.version = "3.3.16-abc"});
  EXPECT_THAT(failure_of([&] { open(); }), fails(78, "3.3.16", kMultiTable));
  auto sink = open({{kMultiTable, "false"}});
  const std::string other = server().other_database("b");
  Writer& writer = sink.writer(0);
  const TableSchema schema{
      {other, "t"}, TableModel::kPrimaryKey, {{.name = "k", .type = {TypeKind::kInt}, .key = true}}};
  writer.upsert(writer.create_table(schema), R"({"k":4})");
  write_pair(writer, 1);
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("1|1"));
  EXPECT_THAT(rows("SELECT k FROM " + other + ".t"), ElementsAre("4"));
}

TEST_F(Startup, AVersionThatDoesNotParseCanBeStated) {
  start({.version = "MAIN-RELEASE 03baf49"});
  EXPECT_THAT(failure_of([&] { open(); }), fails(78, "MAIN-RELEASE", "sink.assume-server-version"));
  EXPECT_EQ(failure_of([&] { open({{"sink.assume-server-version", "4.1.7"}}); }), "no error");
}

TEST_F(Startup, EarlyFourZeroWarnsOnceAndRefusesExactlyOnce) {
  start({.version = "4.0.6-abc"});
  open();
  EXPECT_THAT(logged(), testing::MatchesRegex("[^\n]*rollback[^\n]*upgrade to 4.0.7[^\n]*\n"));
  EXPECT_THAT(failure_of([&] { Sink::open(exactly_once()); }), fails(78, "4.0.6", "4.0.7"));
}

TEST_F(Startup, ExactlyOnceSaysWhatItLacks) {
  Config settings = exactly_once({{kMultiTable, "false"}});
  settings.job_name.clear();
  EXPECT_THAT(failure_of([&] { Sink::open(settings); }), fails(78, kMultiTable, "pipeline.name"));
}

TEST_F(Startup, AnUnreachableServerAndAWrongPasswordAreToldApart) {
  EXPECT_THAT(failure_of([&] { open({{"password", "wrong-secret"}}); }),
              AllOf(fails(77, "root"), Not(HasSubstr("wrong-secret"))));
  box().stop_listening();
  EXPECT_THAT(failure_of([&] { open(); }), fails(69, "jdbc-url", std::to_string(box().mysql_port())));
}

TEST_F(Startup, ALoadUrlOnTheQueryPortIsNamedAtOnce) {
  auto sink = open({{"load-url", fmt::format("127.0.0.1:{}", box().mysql_port())}});
  write_pair(sink.writer(0), 1);
  EXPECT_THAT(failure_of([&] { sink.flush(); }), fails(78, "does not speak HTTP", "8030"));
}

TEST_F(Startup, AServerThatNeverAnswersIsGivenUp) {
  box().inject("sql:hold,times=always,text=VERSION");
  EXPECT_THAT(failure_of([&] { open(); }), fails(69, "no answer"));
}

TEST_F(Startup, ASecondDatabaseIsRefusedBeforeAnyDdl) {
  auto sink = open();
  table(sink.writer(0), "orders");
  box().clear_requests();
  const TableSchema schema{
      {"crm", "t"}, TableModel::kPrimaryKey, {{.name = "k", .type = {TypeKind::kInt}, .key = true}}};
  EXPECT_THAT(failure_of([&] { sink.writer(0).create_table(schema); }),
              fails(78, "database crm", "is test", "sink-table: 'test.<>'"));
  EXPECT_THAT(box().requests(), IsEmpty());
}

TEST_F(Startup, FrontEndsFailOverAndRedirectsKeepCredentials) {
  start({.followers = 2, .username = "etl", .password = "p:w d"});
  box().stop_listening(1);
  for (const char* multi : {"true", "false"}) {
    auto sink = open({{kMultiTable, multi}});
    write_pair(sink.writer(0), 1);
    sink.close();
    EXPECT_THAT(sink.stats().retries, IsEmpty());
  }
  EXPECT_THAT(log_numbers(), ElementsAre("1", "1"));
}

TEST_F(Startup, ARotatedPasswordIsReadAgain) {
  start({.password = "old"});
  std::atomic<bool> rotated = false;
  Config settings = config();
  settings.password_callback = [&] { return rotated ? "new" : "old"; };
  auto sink = Sink::open(settings);
  write_pair(sink.writer(0), 1);
  box().configure([](sandbox::Options& options) { options.password = "new"; });
  rotated = true;
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("1|1"));
}

TEST_F(Startup, PropertiesPassThroughAndStrictModeIsTheDefault) {
  for (const std::string strict : {"", "false"}) {
    Config settings =
        config({{"sink.properties.exec_mem_limit", "123456"}, {"sink.properties.strip_outer_array", "true"}});
    if (!strict.empty()) settings.set("sink.properties.strict_mode", strict);
    auto sink = Sink::open(settings);
    write_pair(sink.writer(0), 1);
    sink.close();
    const auto headers = box().requests(RequestKind::kLoad).back().headers;
    EXPECT_EQ(headers.at("exec_mem_limit"), "123456");
    EXPECT_EQ(headers.at("strict_mode"), strict.empty() ? "true" : "false");
  }
}

TEST_F(Startup, TextCannotBreakOutOfAHeaderOrAStatement) {
  Config settings = config();
  settings.load_properties["x"] = "1\r\nlabel: mine";
  EXPECT_THAT(failure_of([&] { Sink::open(settings); }), fails(78, "sink.properties.x"));

  auto sink = open();
  Writer& writer = sink.writer(0);
  for (const char* name : {"a`b", "a\nb", " a"})
    EXPECT_THAT(failure_of([&] { table(writer, name); }), fails(78, "cannot be sent"));
  const std::string odd = "it's \"x\"; DROP TABLE log; --\\";
  const Table created = writer.create_table({{"test", odd},
                                             TableModel::kPrimaryKey,
                                             {{.name = odd, .type = {.length = 100}, .key = true},
                                              {.name = "v", .type = {.length = 100}, .default_value = odd}}});
  const std::vector<Cell> key = {{0, R"("') OR ('1'='1\\")"}};
  writer.upsert(created, key);
  writer.flush();
  writer.update(created, key, {.partition = 0, .txn_end = true});
  sink.close();
  EXPECT_THAT(rows("SELECT * FROM `" + odd + "`"), ElementsAre("') OR ('1'='1\\|" + odd));
  EXPECT_THAT(log_numbers(), IsEmpty());
}

TEST_F(Startup, CheckListsEveryProblem) {
  start({.version = "4.0.9"});
  server().execute(
      "CREATE TABLE daily (d DATE NOT NULL, n INT) PRIMARY KEY (d) PARTITION BY date_trunc('day', d) DISTRIBUTED BY "
      "HASH (d)");
  Config settings = config();
  settings.tables = {{.name = "test.log", .partial_update = true}, {.name = "test.orders", .merge_condition = "total"}};
  std::vector<std::string> problems;
  for (const auto& problem : check_server(
           settings, {{"test", "daily"}, {"test", "log"}, {"test", "orders"}, {"test", "new"}, {"crm", "t"}})) {
    problems.emplace_back(problem.what());
  }
  EXPECT_THAT(problems, ElementsAre(HasSubstr("4.1.6"), HasSubstr("primary-key table"), HasSubstr("bucket_size"),
                                    HasSubstr("silently ignore"), HasSubstr("database crm")));
}

TEST_F(Startup, WithoutDdlTheErrorQuotesTheStatements) {
  start({.allow_ddl = false});
  auto sink = Sink::open(exactly_once({{"sink.ddl.enabled", "false"}}), hooks());
  EXPECT_THAT(failure_of([&] { sink.writer(0).claim("p"); }),
              fails(78, "administrator", "starsink_claims", "starsink_writers"));
}

}  // namespace starsink::test
