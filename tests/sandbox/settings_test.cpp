#include "sandbox/cluster_driver.h"

namespace starsink::sandbox {
namespace {

TEST(SandboxSettings, CapacityIsToldOnlyToAnAccountWithOperate) {
  ClusterDriver d({.scan_threads = 64, .backends = 1});
  const char* per_core =
      "SELECT BE_ID, VALUE FROM information_schema.be_configs WHERE NAME = "
      "'pipeline_connector_scan_thread_num_per_cpu'";
  EXPECT_THAT(*d.ask("SHOW BACKENDS"), testing::MatchesRegex(R"(10001.*\|true\|.*\|8;10002.*\|false\|false\|.*)"));
  EXPECT_EQ(*d.ask("SHOW COMPUTE NODES"), "");
  EXPECT_EQ(*d.ask(per_core), "10001|8");
  d.send({"GET", "/api/health"});
  EXPECT_EQ(d.last_member("online_backend_num"), "1");
  d.cluster.configure([](Options& options) { options.scan_threads = 10; });
  EXPECT_EQ(*d.ask(per_core), "10001|1.25");
  d.cluster.configure([](Options& options) { options.allow_operate = false; });
  for (const char* statement : {"SHOW BACKENDS", "SHOW COMPUTE NODES", per_core}) {
    EXPECT_THAT(*d.ask(statement), StartsWith("5203: Access denied"));
  }
}

TEST(SandboxSettings, OptionsThatMakeNoSenseAreRefusedWhole) {
  EXPECT_THROW(Cluster({.scan_threads = 0}), Error);
  EXPECT_THROW(Cluster({.backends = 3}), Error);
  for (const char* zone : {"", "Mars/Olympus", "+25:00", "../zoneinfo/UTC"})
    EXPECT_THROW(Cluster({.time_zone = zone}), Error) << zone;
  Cluster cluster;
  EXPECT_THROW(cluster.configure([](Options& options) { options.backends = 0; }), Error);
  EXPECT_EQ(cluster.options().backends, 2);
}

TEST(SandboxSettings, TheSelectLimitCutsAClientsQueryThatHasNone) {
  ClusterDriver d({.sql_select_limit = 1});
  EXPECT_EQ(d.sql("INSERT INTO a VALUES (1, 1), (2, 2); SELECT id FROM a ORDER BY id"), "1;2");
  EXPECT_EQ(*d.ask("SELECT id FROM a ORDER BY id"), "1");
  EXPECT_EQ(*d.ask("SELECT id FROM (SELECT id FROM a LIMIT 5) t ORDER BY id"), "1");
  EXPECT_EQ(*d.ask("SELECT TABLE_NAME FROM information_schema.tables ORDER BY 1"), "a");
  EXPECT_EQ(*d.ask("SELECT id FROM a ORDER BY id LIMIT 9223372036854775807"), "1;2");
}

TEST(SandboxSettings, CaseInsensitiveNamesAreFoldedOnlyInSqlIdentifiers) {
  ClusterDriver d({.case_insensitive_names = true});
  EXPECT_EQ(d.sql("SELECT @@enable_table_name_case_insensitive"), "1");
  EXPECT_EQ(d.sql("CREATE DATABASE Shop; CREATE TABLE D.`Orders` (Id INT); INSERT INTO ORDERS VALUES (1); SELECT "
                  "Orders.Id FROM d.orDers"),
            "1");
  EXPECT_EQ(d.sql("SHOW DATABASES"), "d;shop;information_schema");
  EXPECT_EQ(d.sql("SELECT COLUMN_NAME FROM information_schema.columns WHERE TABLE_NAME = 'orders'"), "Id");
  EXPECT_EQ(d.sql("SELECT COLUMN_NAME FROM information_schema.columns WHERE TABLE_NAME = 'Orders'"), "");
  EXPECT_THAT(d.stream_load("Orders", R"({"Id":2})"), HasSubstr("unknown table"));
  EXPECT_EQ(d.stream_load("orders", R"({"Id":2})"), "Success: OK");
  EXPECT_EQ(ClusterDriver().sql("SELECT @@enable_table_name_case_insensitive"), "0");
  EXPECT_THAT(ClusterDriver({.version = "3.5.2"}).sql("SELECT @@enable_table_name_case_insensitive"),
              StartsWith("1193"));
}

TEST(SandboxSettings, HttpAuthGuardsTheErrorLog) {
  ClusterDriver d({.http_auth = true});
  d.start();
  d.load("a", R"({"v":1})");
  const std::string reply = d.post("commit");
  EXPECT_THAT(
      reply,
      testing::MatchesRegex(
          R"(FAILED: STREAM_LOAD_TASK:[0-9]+, label\{L\}, error_msg\{cancel stream task for exception: .*error_log_1\})"));
  const std::string url = ClusterDriver::tracking_url(reply);
  EXPECT_THAT(d.fetch(url), HasSubstr("Access denied"));
  EXPECT_THAT(d.fetch(url, {{"authorization", "Basic cm9vdDo="}}), HasSubstr("non-nullable"));
}

TEST(SandboxSettings, AFaultFailsAStatementWithAnyText) {
  ClusterDriver d;
  d.inject("sql:fail,statement=DROP TABLE,status=5000,text=try again, later");
  d.inject("sql:fail,text=TRUNCATE");
  EXPECT_EQ(*d.ask("SELECT 1"), "1");
  EXPECT_EQ(*d.ask("DROP TABLE a"), "5000: try again, later");
  EXPECT_EQ(*d.ask("TRUNCATE TABLE a"), "1064: a failure injected in the sandbox");
  EXPECT_EQ(*d.ask("DROP TABLE a"), "");
}

TEST(SandboxDistribution, ByRangeIsTheDefaultForATableWithAKeyOrAnOrder) {
  const char* tables =
      "CREATE TABLE h (id INT) DISTRIBUTED BY HASH (id); CREATE TABLE o (id INT) ORDER BY (id); CREATE TABLE r (id "
      "INT);"
      "SELECT DISTRIBUTE_TYPE FROM information_schema.tables_config ORDER BY TABLE_NAME";
  ClusterDriver d({.version = "4.1.0", .range_distribution = true});
  EXPECT_EQ(d.sql(tables), "RANGE;RANGE;HASH;RANGE;RANDOM");
  EXPECT_THAT(d.sql("SHOW CREATE TABLE a"), Not(HasSubstr("DISTRIBUTED")));
  EXPECT_THAT(d.sql("SHOW CREATE TABLE h"), HasSubstr("\nDISTRIBUTED BY HASH(`id`)"));
  EXPECT_THAT(d.sql("SHOW CREATE TABLE r"), HasSubstr("\nDISTRIBUTED BY RANDOM"));
  EXPECT_EQ(ClusterDriver({.version = "4.0.9", .range_distribution = true}).sql(tables),
            "HASH;RANDOM;HASH;RANDOM;RANDOM");
}

TEST(SandboxDistribution, AMultiTableLoadCannotGetNewBucketsBefore416) {
  for (const std::string version : {"4.1.5", "4.1.6"}) {
    ClusterDriver d({.version = version});
    const auto commit = [&](const char* label) {
      d.label = label;
      d.post("begin");
      d.load("b", R"({"id":1,"v":100})");
      return d.post("commit");
    };
    EXPECT_THAT(d.sql("SHOW CREATE TABLE b"), HasSubstr(R"("bucket_size" = "1073741824")"));
    d.sql(R"(ALTER TABLE b SET ("bucket_size" = "20"))");
    EXPECT_EQ(commit("fits"), "OK: ");
    EXPECT_THAT(commit("passes"),
                HasSubstr(version == "4.1.6" ? "OK" : "immutable partition failed. error: txn 1002 does not exist"));
    EXPECT_THAT(d.sql(R"(ALTER TABLE b SET ("bucket_size" = "0"); SHOW CREATE TABLE b)"),
                Not(HasSubstr("bucket_size")));
    EXPECT_EQ(commit("unlimited"), "OK: ");
    EXPECT_THAT(d.sql(R"(ALTER TABLE a SET ("bucket_size" = "5"))"), HasSubstr("not allowed"));
  }
}

}  // namespace
}  // namespace starsink::sandbox
