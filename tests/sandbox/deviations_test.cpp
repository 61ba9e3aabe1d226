#include "sandbox/cluster_driver.h"

namespace starsink::sandbox {
namespace {

/// Runs `story` on a sandbox without deviations, and on one with only this deviation.
void expect_change(const std::string& name, const std::function<std::string(ClusterDriver&)>& story,
                   const std::string& usual, const std::string& deviant) {
  SCOPED_TRACE(name);
  for (const bool deviates : {false, true}) {
    ClusterDriver d;
    if (deviates) d.cluster.configure([&](Options& options) { options.deviations = {name}; });
    EXPECT_EQ(story(d), deviates ? deviant : usual);
  }
}

TEST(SandboxDeviations, AnUnknownNameIsRefusedWithTheValidOnes) {
  EXPECT_THAT([] { Cluster({.deviations = {"typo"}}); },
              testing::ThrowsMessage<Error>(HasSubstr("'typo'; use one of: tables-visible-one-by-one, ")));
}

TEST(SandboxDeviations, OfTransactions) {
  const auto one_by_one = [](ClusterDriver& d) {
    const char* counts = "SELECT (SELECT COUNT(*) FROM a), (SELECT COUNT(*) FROM b)";
    d.start();
    d.load("b", R"({"id":1})");
    d.post("commit");
    const std::string first = d.sql(counts);
    d.wait(1s);
    return first + " " + d.sql(counts);
  };
  expect_change("tables-visible-one-by-one", one_by_one, "1|1 1|1", "1|0 1|1");
  for (const bool multi : {false, true}) {
    const auto after = [multi](const char* ending, const std::function<std::string(ClusterDriver&)>& look) {
      return [=](ClusterDriver& d) {
        d.multi = multi;
        d.start();
        if (ending != nullptr) d.post(ending);
        return look(d);
      };
    };
    const auto rows = [](ClusterDriver& d) { return d.sql("SELECT * FROM a"); };
    const auto again = [&](ClusterDriver& d) {
      if (d.post("begin") == "OK: ") d.load("a", R"({"id":1,"v":2})");
      d.post("commit");
      return rows(d);
    };
    const auto listed = [](ClusterDriver& d) { return d.sql("SELECT LABEL FROM information_schema.loads"); };
    expect_change("visible-before-commit", after(nullptr, rows), "", "1|1");
    expect_change("rollback-keeps-rows", after("rollback", rows), "", "1|1");
    expect_change("label-state-unknown", after("commit", &ClusterDriver::state), "VISIBLE", "UNKNOWN");
    expect_change("label-reuse", after("commit", again), "1|1", "1|2");
    expect_change("loads-view-empty", after(nullptr, listed), "L", "");
  }
}

TEST(SandboxDeviations, OfLoads) {
  // Each case loads one body into a primary key table in which row 1 has the value 5.
  const auto loading = [](const std::string& type, const std::string& body, const Headers& headers = {}) {
    return [=](ClusterDriver& d) {
      d.sql("CREATE TABLE t (id INT, v " + type + ") PRIMARY KEY (id); INSERT INTO t VALUES (1, 5)");
      d.stream_load("t", body, headers);
      return d.sql("SELECT v FROM t");
    };
  };
  expect_change("deletes-ignored", loading("INT", R"({"id":1,"__op":1})"), "", "5");
  expect_change("partial-update-wipes", loading("INT", R"({"id":1})", {{"columns", "id"}, {"partial_update", "true"}}),
                "5", "NULL");
  expect_change("merge-condition-ignored", loading("INT", R"({"id":1,"v":4})", {{"merge_condition", "v"}}), "5", "4");
  expect_change("strict-mode-ignored", loading("INT", R"({"id":1,"v":"x"})", {{"strict_mode", "true"}}), "5", "NULL");
  expect_change("to-binary-keeps-text",
                loading("VARBINARY", R"({"id":1,"v":"41"})", {{"columns", "v = to_binary(v, 'hex')"}}), "A", "41");
  expect_change("decimal-through-double", loading("DECIMAL(20,0)", R"({"id":1,"v":9007199254740993})"),
                "9007199254740993", "9007199254740992");
  expect_change("datetime-drops-fraction", loading("DATETIME", R"({"id":1,"v":"2024-01-02 03:04:05.5"})"),
                "2024-01-02 03:04:05.500000", "2024-01-02 03:04:05");
  const auto lone_row = [](ClusterDriver& d) {
    d.stream_load("b", R"({"id":1,"x":")" + std::string(1'000'000, 'x') + "\"}");
    return d.sql("SELECT COUNT(*) FROM b");
  };
  expect_change("lone-large-row-doubled", lone_row, "1", "2");
  const auto in_the_future = [](ClusterDriver& d) {
    d.sql("ALTER TABLE a ADD COLUMN at DATETIME DEFAULT CURRENT_TIMESTAMP");
    d.stream_load("a", R"({"id":1})", {{"columns", "id"}});
    return d.sql("SELECT at > now() FROM a");
  };
  expect_change("default-timestamp-in-utc-plus-3", in_the_future, "0", "1");
}

TEST(SandboxDeviations, OfStatements) {
  const auto after = [](const std::string& ddl) {
    return [=](ClusterDriver& d) { return d.sql("INSERT INTO a VALUES (1, 5); " + ddl + "; SELECT * FROM a"); };
  };
  expect_change("add-column-ignored", after("ALTER TABLE a ADD COLUMN n INT"), "1|5|NULL", "1|5");
  expect_change("modify-column-loses-rows", after("ALTER TABLE a MODIFY COLUMN v BIGINT"), "1|5", "");
  expect_change("rename-column-loses-values", after("ALTER TABLE a RENAME COLUMN v TO w"), "1|5", "1|NULL");
  expect_change("drop-column-ignored", after("ALTER TABLE a DROP COLUMN v"), "1", "1|5");
  expect_change("truncate-ignored", after("TRUNCATE TABLE a"), "", "1|5");
  const auto limited = [](ClusterDriver& d) {
    d.cluster.options().sql_select_limit = 1;
    return *d.ask("INSERT INTO a VALUES (1, 1), (2, 2); SELECT id FROM a ORDER BY id LIMIT 5");
  };
  expect_change("explicit-limit-ignored", limited, "1;2", "1");
}

}  // namespace
}  // namespace starsink::sandbox
