#include "sandbox/cluster_driver.h"
#include "support/temp_dir.h"

namespace starsink::sandbox {
namespace {

using Examples = std::initializer_list<std::pair<const char*, const char*>>;

TEST(SandboxSql, QueriesAreExact) {
  ClusterDriver d;
  ASSERT_EQ(
      d.sql(
          "CREATE TABLE t (big LARGEINT, day DATE, at DATETIME, ok BOOLEAN, s STRING, m DECIMAL(38,2)) PRIMARY KEY "
          "(big, day, at, ok, s);"
          R"(INSERT INTO t VALUES (100000000000000000001, '2024-01-02', '2024-01-02 03:04:05.5', true, 'it\'s\0;', 9.5),)"
          R"((100000000000000000002, '2024-01-03', '2024-01-03', false, "B", 10000000000000000000000.01), (9, '2024-01-03', '2024-01-03', 0, 'b', -1);)"
          "INSERT INTO a VALUES (1, 10), (2, 20); INSERT INTO b VALUES (1, 1), (1, 2), (3, NULL)"),
      "");
  for (
      const auto& [query, expected] : Examples{
          {"SELECT m FROM t ORDER BY m DESC", "10000000000000000000000.01;9.50;-1.00"},
          {"SELECT SUM(m), MIN(big), MAX(m * 2), SUM(big) - 1 FROM t",
           "10000000000000000000008.51|9|20000000000000000000000.02|200000000000000000011"},
          {R"(SELECT M FROM `d`.`t` WHERE (`big` = 100000000000000000001 AND `day` = '2024-01-02' AND `at` = "2024-01-02 03:04:05.500" AND `ok` = 'true' AND `s` = 'it\'s\0;') OR (`big` = '9' AND at = '2024-01-03' AND ok = false) ORDER BY 1)",
           "-1.00;9.50"},
          {"SELECT day, SUM(m) AS total FROM t GROUP BY day HAVING total > 10 ORDER BY total",
           "2024-01-03|9999999999999999999999.01"},
          {"SELECT (SELECT SUM(m) FROM t WHERE ok) < 10, (SELECT SUM(v) FROM a) = 30, 7 / 2", "1|1|3.5"},
          {"SELECT big FROM t WHERE s LIKE 'b%' OR m IN (9.5, 3) ORDER BY big LIMIT 5", "9;100000000000000000001"},
          {"SELECT a.id, COUNT(x.v) FROM a LEFT JOIN b x ON x.id = a.id GROUP BY a.id ORDER BY a.id", "1|2;2|0"},
          {"SELECT id FROM b WHERE NOT EXISTS (SELECT 1 FROM a WHERE a.id = b.id) AND id NOT IN (SELECT id FROM a)",
           "3"},
          {"SELECT MAX(n) FROM (SELECT id, COUNT(*) n FROM b JOIN a USING (id) GROUP BY id) AS counts", "2"},
          {"SELECT id FROM a UNION SELECT id FROM b ORDER BY id DESC", "3;2;1"},
          {"SELECT CASE WHEN v BETWEEN 5 AND 15 THEN 'low' ELSE concat('v', v) END, length('é'), CAST('1.25' AS "
           "DECIMAL(4,1)) FROM a ORDER BY id",
           "low|2|1.3;v20|2|1.3"},
          {"DELETE FROM b WHERE v IS NOT NULL; SELECT COUNT(DISTINCT id), COALESCE(SUM(v), 0) FROM b", "1|0"},
          {"SELECT CURRENT_VERSION(), @@version_comment, DATABASE()", "4.1.7-sandbox|4.1.7-sandbox|d"},
          {"SHOW TABLES LIKE '_'", "a;b;t"},
          {"SHOW DATABASES", "d;information_schema"},
          {"DESCRIBE a", "id|int(11)|NO|true|NULL|;v|int(11)|YES|false|NULL|"},
      }) {
    EXPECT_EQ(d.sql(query), expected) << query;
  }
}

TEST(SandboxSql, LooksUpThousandsOfKeysAtOnce) {
  ClusterDriver d;
  std::string query = "INSERT INTO a VALUES (2999, 5); SELECT v FROM a WHERE (id = 0 AND v = 5)";
  for (int i = 1; i < 3000; ++i) query += " OR (id = " + std::to_string(i) + " AND v = 5)";
  EXPECT_EQ(d.sql(query), "5");
}

TEST(SandboxSql, RefusesWhatTheServerRefuses) {
  ClusterDriver d({.max_replicas = 3});
  d.sql(R"(CREATE TABLE t (id INT, s VARCHAR(9) DEFAULT "x", m DECIMAL(9,2)) PRIMARY KEY (id))");
  for (const auto& [statement, expected] : Examples{
           {"SELECT * FROM A", "5502: Unknown table"},
           {"SELECT * FROM nowhere.a", "5501: Unknown database"},
           {"SELECT nothing FROM a", "cannot be resolved"},
           {"SELECT id FROM a, b", "ambiguous"},
           {"SELECT 'open", "not closed"},
           {"CREATE DATABASE d", "1007"},
           {"CREATE DATABASE `1 x`", "1102"},
           {"CREATE TABLE a (id INT)", "1050"},
           {"CREATE TABLE n (id INT, ID INT)", "1060"},
           {"CREATE TABLE n (id INT, `__OP` INT)", "reserved"},
           {"CREATE TABLE n (id INT, `a=b` INT)", "1166"},
           {"CREATE TABLE n (id INT, key INT)", "syntax error"},
           {"CREATE TABLE n (v INT, id INT) PRIMARY KEY (id)", "first few columns"},
           {"CREATE TABLE n (id DECIMAL(9,0)) PRIMARY KEY (id)", "Invalid data type of key"},
           {"CREATE TABLE n (id INT NULL) PRIMARY KEY (id)", "nullable"},
           {"CREATE TABLE n (id INT) PRIMARY KEY (id) DISTRIBUTED BY RANDOM", "cannot use random distribution"},
           {"CREATE TABLE n (id INT) UNIQUE KEY (id)", "not support default distribution in UNIQUE_KEYS"},
           {"CREATE TABLE n (id INT, d DATE) PRIMARY KEY (id) PARTITION BY (d)", "not key column"},
           {"CREATE TABLE n (v DOUBLE)", "first column"},
           {"CREATE TABLE n (id INT DEFAULT 1)", "syntax error"},
           {"CREATE TABLE n (id INT DEFAULT 'x')", "Invalid default"},
           {"CREATE TABLE n (d DATE DEFAULT CURRENT_TIMESTAMP)", "Invalid default"},
           {"CREATE TABLE n (s VARCHAR(1048577))", "Invalid type"},
           {"CREATE TABLE n (id INT) PROPERTIES ('replication_num' = '4')", "replication num"},
           {"ALTER TABLE t ADD COLUMN S INT", "already exists"},
           {"ALTER TABLE t ADD COLUMN n INT NOT NULL", "default value"},
           {"ALTER TABLE t DROP COLUMN n", "does not exists"},
           {"ALTER TABLE t DROP COLUMN id", "key column"},
           {"ALTER TABLE t MODIFY COLUMN s VARCHAR(20)", "Can not change default value"},
           {"ALTER TABLE t MODIFY COLUMN m DECIMAL(9,3)", "Can not change"},
           {"ALTER TABLE a MODIFY COLUMN v DECIMAL(20,0)", "Can not change"},
           {"ALTER TABLE a MODIFY COLUMN v INT NOT NULL", "non-nullable"},
           {"ALTER TABLE t RENAME COLUMN m TO k; ALTER TABLE t ADD COLUMN m INT", "already exists"},
       }) {
    EXPECT_THAT(d.sql(statement), HasSubstr(expected)) << statement;
  }
  EXPECT_THAT(ClusterDriver({.version = "3.1.0"}).sql("SELECT * FROM n"), StartsWith("1051"));
}

TEST(SandboxSql, VarbinaryMayBeAKeyFromVersion4) {
  const char* refusal = "Invalid data type of key column 'b': 'varbinary(4)'";
  for (const std::string model : {"DUPLICATE", "UNIQUE"}) {
    const std::string create =
        "CREATE TABLE t (id INT, b VARBINARY(4)) " + model + " KEY (id, b) DISTRIBUTED BY HASH (id)";
    EXPECT_THAT(ClusterDriver({.version = "3.5.9"}).sql(create), HasSubstr(refusal));
    EXPECT_EQ(ClusterDriver({.version = "4.0.0"}).sql(create), "");
  }
  EXPECT_THAT(ClusterDriver().sql("CREATE TABLE t (b VARBINARY(4)) PRIMARY KEY (b)"), HasSubstr(refusal));
}

TEST(SandboxSql, DescribesTables) {
  ClusterDriver d;
  d.sql(
      "CREATE TABLE t (day DATE, big LARGEINT, ok BOOLEAN DEFAULT 'true', m DECIMAL(10,2), tags ARRAY<INT>, n BIGINT "
      "AUTO_INCREMENT) "
      "PRIMARY KEY (day) PARTITION BY date_trunc('month', day) DISTRIBUTED BY HASH (day) BUCKETS 4");
  EXPECT_EQ(
      d.sql("SELECT DATA_TYPE, COLUMN_TYPE, COLUMN_SIZE, IS_NULLABLE, COLUMN_KEY, COLUMN_DEFAULT FROM "
            "information_schema.columns "
            "WHERE TABLE_SCHEMA = 'd' AND TABLE_NAME = 't' ORDER BY ORDINAL_POSITION LIMIT 5"),
      "date|date|NULL|NO|PRI|NULL;bigint unsigned|bigint(20) unsigned|39|YES||NULL;tinyint|tinyint(1)|NULL|YES||true;"
      "decimal|decimal(10, 2)|10|YES||NULL;array|array<int(11)>|NULL|YES||NULL");
  EXPECT_EQ(d.sql("SELECT TABLE_MODEL, PARTITION_KEY FROM information_schema.tables_config WHERE TABLE_NAME = 't'"),
            "PRIMARY_KEYS|`day`");
  EXPECT_THAT(d.sql("SHOW CREATE TABLE t"), HasSubstr("`n` bigint(20) NOT NULL AUTO_INCREMENT"));
  EXPECT_THAT(d.sql("SHOW CREATE TABLE t"), HasSubstr("PARTITION BY date_trunc('month', day)"));
  EXPECT_EQ(d.sql("DROP DATABASE d FORCE; SELECT COUNT(*) FROM information_schema.tables"), "0");
}

TEST(SandboxSql, DescribesMembersDefaultsAndComments) {
  ClusterDriver d;
  d.sql(R"(CREATE TABLE t (id INT COMMENT 'a "key"', m MAP<STRING,BOOLEAN>, s STRUCT<a INT, `B c` DECIMAL(4,1)>,)"
        "u STRING DEFAULT (uuid()), at DATETIME DEFAULT CURRENT_TIMESTAMP(3)) PRIMARY KEY (id)");
  EXPECT_EQ(d.sql("SELECT COLUMN_TYPE, COLUMN_DEFAULT, COLUMN_COMMENT FROM information_schema.columns WHERE TABLE_NAME "
                  "IN ('t') ORDER BY ORDINAL_POSITION"),
            "int(11)|NULL|a \"key\";map<varchar(65533),boolean>|NULL|;struct<`a` int(11), `B c` decimal(4, 1)>|NULL|;"
            "varchar(65533)|uuid()|;datetime|current_timestamp(3)|");
  for (const char* part :
       {R"(NOT NULL COMMENT "a \"key\"",)", "DEFAULT (uuid()) COMMENT", "DEFAULT current_timestamp(3) COMMENT"}) {
    EXPECT_THAT(d.sql("SHOW CREATE TABLE t"), HasSubstr(part));
  }
}

TEST(SandboxSql, ModifyColumnRestatesTheWholeColumn) {
  ClusterDriver d;
  d.sql(
      "CREATE TABLE t (id INT, h INT, u VARCHAR(36) DEFAULT (uuid()) COMMENT 'note', at DATETIME NOT NULL DEFAULT "
      "CURRENT_TIMESTAMP(3)) DUPLICATE KEY (id) DISTRIBUTED BY HASH (h)");
  const auto modify = [&](const std::string& column) { return d.sql("ALTER TABLE t MODIFY COLUMN " + column); };
  EXPECT_THAT(modify("u VARCHAR(40) DEFAULT 'uuid()'"), HasSubstr("Can not change default value"));
  EXPECT_THAT(modify("at DATETIME NULL DEFAULT CURRENT_TIMESTAMP"), HasSubstr("Can not change default value"));
  EXPECT_THAT(modify("h BIGINT"), HasSubstr("Can not modify distribution column[h]"));
  EXPECT_EQ(modify("at DATETIME NULL DEFAULT current_timestamp(3)"), "");
  EXPECT_EQ(modify("u VARCHAR(40) DEFAULT (UUID())"), "");
  EXPECT_THAT(d.sql("SHOW CREATE TABLE t"), HasSubstr(R"(`u` varchar(40) NULL DEFAULT (uuid()) COMMENT "",)"));
  d.stream_load("t", R"({"id":1} {"id":2})", {{"columns", "id"}});
  EXPECT_EQ(d.sql("SELECT COUNT(DISTINCT u), MIN(length(u)) FROM t"), "2|36");
}

TEST(SandboxSql, AnAggregateTableMergesRowsThatShareAKey) {
  ClusterDriver d;
  EXPECT_EQ(d.sql("CREATE TABLE t (k INT, s DECIMAL(9,2) SUM, lo DATE MIN, hi LARGEINT MAX, r INT REPLACE, n INT "
                  "REPLACE_IF_NOT_NULL) AGGREGATE KEY (k) DISTRIBUTED BY HASH (k)"),
            "");
  d.stream_load("t", R"({"k":1,"s":1.25,"lo":"2024-01-02","hi":10,"r":1,"n":1} {"s":1} {"s":2})");
  d.stream_load("t", R"({"k":1,"s":2,"lo":"2024-01-03","hi":9} {"k":1,"__op":1})");
  EXPECT_EQ(d.sql("SELECT * FROM t ORDER BY k"), "NULL|3.00|NULL|NULL|NULL|NULL;1|3.25|2024-01-02|10|NULL|1");
  EXPECT_EQ(d.sql("SELECT COLUMN_KEY FROM information_schema.columns WHERE COLUMN_NAME = 'k'"), "AGG");
  EXPECT_THAT(d.sql("SHOW CREATE TABLE t"), HasSubstr("`s` decimal(9, 2) SUM NULL"));
  EXPECT_THAT(d.sql("ALTER TABLE t ADD COLUMN x INT"), HasSubstr("should specify aggregate type"));
  EXPECT_THAT(d.sql("CREATE TABLE n (k INT, v INT SUM) PRIMARY KEY (k)"), HasSubstr("should not specify"));
  EXPECT_THAT(d.sql("CREATE TABLE n (k INT, v STRING SUM)"), HasSubstr("Invalid aggregate function"));
  EXPECT_THAT(d.sql("CREATE TABLE n (k INT, v BITMAP)"), HasSubstr("No aggregate function"));
}

TEST(SandboxSql, AnswersWhatConnectorJAsksOnConnecting) {
  ClusterDriver d;
  const std::string variables = *d.ask(
      "/* mysql-connector-j-8.4.0 */SELECT  @@session.auto_increment_increment AS auto_increment_increment, "
      "@@character_set_client AS character_set_client, @@character_set_connection AS character_set_connection, "
      "@@character_set_results AS character_set_results, @@character_set_server AS character_set_server, "
      "@@collation_server AS collation_server, @@collation_connection AS collation_connection, "
      "@@init_connect AS init_connect, @@interactive_timeout AS interactive_timeout, @@license AS license, "
      "@@lower_case_table_names AS lower_case_table_names, @@max_allowed_packet AS max_allowed_packet, "
      "@@net_write_timeout AS net_write_timeout, @@performance_schema AS performance_schema, @@sql_mode AS sql_mode, "
      "@@system_time_zone AS system_time_zone, @@time_zone AS time_zone, "
      "@@transaction_isolation AS transaction_isolation, @@wait_timeout AS wait_timeout");
  EXPECT_THAT(variables, testing::MatchesRegex(R"(1\|utf8\|.*\|UTC\|REPEATABLE-READ\|28800)"));
  for (const auto& [statement, expected] : Examples{
           {"SET NAMES utf8mb4", ""},
           {"SET character_set_results = NULL", ""},
           {"SET autocommit=1", ""},
           {"SET sql_mode='ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES'", ""},
           {"SELECT @@session.transaction_read_only", "0"},
           {"SELECT @@session.transaction_isolation", "REPEATABLE-READ"},
       }) {
    EXPECT_EQ(*d.ask(statement), expected) << statement;
  }
}

TEST(SandboxSql, ASchemaChangeWaitsForEarlierTransactionsOnly) {
  ClusterDriver d({.schema_change_delay = 5s});
  const auto job = [&] {
    return d.sql("SHOW ALTER TABLE COLUMN FROM d WHERE TableName = 'a' ORDER BY JobId DESC LIMIT 1");
  };
  d.start();
  d.sql(
      "ALTER TABLE a ADD COLUMN n INT NOT NULL DEFAULT '7', MODIFY COLUMN v VARCHAR(20) PROPERTIES ('timeout' = '60')");
  d.wait(10s);
  EXPECT_THAT(job(), HasSubstr("WAITING_TXN"));
  EXPECT_THAT(d.sql("TRUNCATE TABLE a"), HasSubstr("in progress"));
  d.post("commit");
  EXPECT_THAT(job(), HasSubstr("RUNNING"));
  d.label = "during";
  d.post("begin");
  d.load("a", R"({"id":2,"v":2})");
  d.wait(5s);
  EXPECT_THAT(job(), HasSubstr("FINISHED"));
  d.post("commit");
  EXPECT_EQ(d.sql("SELECT * FROM a ORDER BY id"), "1|1|7;2|2|7");
}

TEST(SandboxSql, AFollowerLagsUntilSync) {
  ClusterDriver d({.followers = 1, .followers_lag = true});
  const auto on_follower = [&, session = std::make_shared<SqlSession>(SqlSession{1, "d"})](const char* sql) {
    std::string rows;
    d.cluster.execute(session, sql, [&](auto reply) { rows = ClusterDriver::flattened(std::get<ResultSet>(*reply)); });
    return rows;
  };
  on_follower("SYNC");
  d.stream_load("a", R"({"id":1})");
  d.sql("CREATE TABLE c (id INT)");
  const char* counts = "SELECT (SELECT COUNT(*) FROM a), (SELECT COUNT(*) FROM information_schema.tables)";
  EXPECT_EQ(on_follower(counts), "0|2");
  on_follower("SYNC");
  EXPECT_EQ(on_follower(counts), "1|3");
}

TEST(SandboxDataDirectory, KeepsCommittedRowsAndAdmitsOneSandbox) {
  const test::TempDir directory;
  {
    ClusterDriver d({.data_directory = directory.path("data"), .publish_delay = 5s});
    d.start();
    d.post("commit");
    EXPECT_THROW(Cluster({.data_directory = directory.path("data")}), Error);
  }
  EXPECT_EQ(ClusterDriver({.data_directory = directory.path("data")}).sql("SELECT * FROM a"), "1|1");
}

TEST(SandboxDataDirectory, OpensFormat2) {
  const test::TempDir directory;
  directory.write("sandbox.db", test::read_file("tests/sandbox/format-2.db"));
  ClusterDriver d({.data_directory = directory.path()});
  d.sql("USE shop; INSERT INTO visits VALUES ('2024-01-02', 1, to_bitmap(8))");
  EXPECT_EQ(d.sql("SELECT hits, bitmap_to_string(users) FROM visits"), "3|7,8");
  EXPECT_THAT(d.sql("INSERT INTO visits VALUES ('2024-02-01', 1, NULL)"), HasSubstr("out of partition ranges"));
  EXPECT_EQ(d.sql("SELECT id, length(token), tags FROM orders"), R"(1|36|{2:"b"})");
  EXPECT_EQ(d.sql("SELECT DISTRIBUTE_TYPE FROM information_schema.tables_config WHERE TABLE_NAME = 'orders'"), "RANGE");
}

TEST(SandboxDataDirectory, OpensFormat1AndRefusesANewerOne) {
  const test::TempDir directory;
  const std::string file = directory.write("sandbox.db", test::read_file("tests/sandbox/format-1.db"));
  EXPECT_EQ(ClusterDriver({.data_directory = directory.path()}).sql("SELECT * FROM shop.orders"),
            "1|9.50|2024-01-02 03:04:05|19.00");
  Sqlite(file).run("PRAGMA user_version = 3");
  EXPECT_THAT([&] { Cluster({.data_directory = directory.path()}); },
              testing::ThrowsMessage<Error>(HasSubstr("has format 3")));
}

}  // namespace
}  // namespace starsink::sandbox
