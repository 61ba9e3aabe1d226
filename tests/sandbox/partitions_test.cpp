#include "sandbox/cluster_driver.h"

namespace starsink::sandbox {
namespace {

/// Loads one row for each value of `k`, and returns the values that were stored.
std::string placed(ClusterDriver& d, const std::vector<std::string>& keys) {
  std::string body;
  for (const auto& key : keys) body += R"({"k":)" + key + "}";
  d.sql("TRUNCATE TABLE t");
  d.stream_load("t", body, {{"max_filter_ratio", "1"}});
  return d.sql("SELECT k FROM t ORDER BY k");
}

TEST(SandboxPartitions, ARowOutsideEveryRangeIsFiltered) {
  ClusterDriver d;
  EXPECT_EQ(
      d.sql(R"(CREATE TABLE t (k INT) PARTITION BY RANGE (k) (PARTITION low VALUES LESS THAN ("0"),)"
            R"(PARTITION p VALUES [("10"), ("20")), START ("30") END ("50") EVERY (10)) DISTRIBUTED BY HASH (k))"),
      "");
  EXPECT_EQ(placed(d, {"null", "-1", "0", "9", "10", "19", "20", "49", "50"}), "NULL;-1;10;19;49");
  EXPECT_EQ(d.stream_load("t", R"({"k":5})"), "Fail: too many filtered rows");
  EXPECT_THAT(d.fetch(d.last_member("ErrorURL")),
              HasSubstr("The row is out of partition ranges. Please add a new partition."));
  EXPECT_EQ(d.sql("ALTER TABLE t ADD PARTITION high VALUES LESS THAN MAXVALUE; ALTER TABLE t DROP PARTITION low; "
                  "SELECT MIN(k) FROM t"),
            "10");
  EXPECT_EQ(placed(d, {"-1", "20", "50"}), "50");
  EXPECT_THAT(d.sql("SHOW CREATE TABLE t"), HasSubstr(R"(PARTITION `high` VALUES [("50"), (MAXVALUE)))"));
  EXPECT_THAT(d.sql(R"(ALTER TABLE t ADD PARTITION x VALUES [("15"), ("25")))"), HasSubstr("intersected"));
  EXPECT_THAT(d.sql(R"(ALTER TABLE t ADD PARTITION p VALUES [("20"), ("25")))"), HasSubstr("Duplicate partition name"));
}

TEST(SandboxPartitions, AListTakesOnlyItsMembersAndAnEmptyOneCannotBePlanned) {
  ClusterDriver d;
  EXPECT_EQ(d.sql("CREATE TABLE t (k DATE NOT NULL) PARTITION BY LIST (k) ()"), "");
  d.post("begin");
  EXPECT_THAT(d.load("t", "{}"), HasSubstr("table with empty partition"));
  EXPECT_EQ(d.sql("ALTER TABLE t ADD PARTITION p VALUES IN ('2024-01-02', '2024-01-04')"), "");
  EXPECT_EQ(placed(d, {"20240102", "20240103", "20240104"}), "2024-01-02;2024-01-04");
}

TEST(SandboxPartitions, DynamicOnesTakeAnyRow) {
  ClusterDriver d;
  d.sql(R"(CREATE TABLE t (k DATE) PARTITION BY RANGE (k) () PROPERTIES ("dynamic_partition.time_unit" = "DAY"))");
  EXPECT_EQ(placed(d, {"20240102"}), "2024-01-02");
}

}  // namespace
}  // namespace starsink::sandbox
