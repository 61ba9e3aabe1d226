#include "sandbox/cluster_driver.h"
#include "sandbox/time_zone.h"

namespace starsink::sandbox {
namespace {

TEST(SandboxBinary, OnlyBase64InCsvAndAMappingStoreTheBytesMeant) {
  struct Case {
    const char* format;
    const char* mapping;
    const char* text;
    const char* stored;
  };
  constexpr Case kCases[] = {
      {"csv", "", "3q2+7w==", "DEADBEEF"},
      {"csv", "", "deadbeef", "75E69D6DE79F"},
      {"csv", "", "a!", "6121"},
      {"json", "", "00ff", "30306666"},
      {"json", ", `b` = to_binary(`b`, 'hex')", "00ff", "00FF"},
      {"csv", ", b = unhex(b)", "00ff", "00FF"},
      {"json", ", b = to_binary(b, 'hex')", "", ""},
      {"json", ", b = to_binary(b)", "0", ""},
      {"json", ", b = to_binary(b, 'encode64')", "AP8=", "00FF"},
      {"json", ", b = from_base64(b)", "", "NULL"},
      {"json", ", b = to_binary(b, 'base64')", "AP8=", ""},
      {"json", ", b = to_binary(b, 'utf8')", "A", "41"},
  };
  ClusterDriver d;
  d.sql("CREATE TABLE t (id INT, b VARBINARY(6)) PRIMARY KEY (id)");
  for (const auto& [format, mapping, text, stored] : kCases) {
    SCOPED_TRACE(std::string(format) + mapping + " " + text);
    const std::string body =
        format[0] == 'c' ? std::string("1\t") + text : std::string(R"({"id":1,"b":")") + text + "\"}";
    EXPECT_EQ(d.stream_load("t", body,
                            {{"format", format}, {"columns", std::string("id, b") + mapping}, {"strict_mode", "true"}}),
              "Success: OK");
    EXPECT_EQ(d.sql("SELECT hex(b) FROM t"), stored);
  }
  const Headers only_a_mapping{{"columns", "b = to_binary(b, 'hex')"}};
  EXPECT_EQ(d.stream_load("t", R"({"id":1,"b":null})", only_a_mapping), "Success: OK");
  EXPECT_EQ(d.sql("SELECT hex(b) FROM t"), "NULL");
  EXPECT_EQ(d.stream_load("t", R"({"id":1,"b":"00112233445566"})", only_a_mapping), "Fail: too many filtered rows");
}

TEST(SandboxMappings, StrictModePassesOverAMappedColumn) {
  ClusterDriver d;
  EXPECT_EQ(d.stream_load("a", R"({"id":1,"v":"x"})", {{"columns", "id, v, v = upper(v)"}, {"strict_mode", "true"}}),
            "Success: OK");
  EXPECT_EQ(d.sql("SELECT * FROM a"), "1|NULL");
}

TEST(SandboxMappings, SetsMergeInAnAggregateTableAndAreReplacedInAKeyedOne) {
  ClusterDriver d;
  d.sql(
      "CREATE TABLE g (k INT, u BITMAP BITMAP_UNION, h HLL HLL_UNION) AGGREGATE KEY (k) DISTRIBUTED BY HASH (k); "
      "CREATE TABLE p (k INT, u BITMAP, h HLL) PRIMARY KEY (k)");
  const Headers mapped{{"columns", "k, uid, u = to_bitmap(uid), h = hll_hash(uid)"}};
  for (const char* table : {"g", "p"}) {
    d.stream_load(table, R"({"k":1,"uid":18446744073709551615} {"k":1,"uid":7} {"k":1,"uid":"7"} {"k":2})", mapped);
  }
  const std::string query = "SELECT u, bitmap_to_string(u), bitmap_count(u), hll_cardinality(h) FROM ";
  EXPECT_EQ(d.sql(query + "g ORDER BY k"), "NULL|7,18446744073709551615|2|2;NULL|NULL|0|0");
  EXPECT_EQ(d.sql(query + "p ORDER BY k"), "NULL|7|1|1;NULL|NULL|0|0");
  d.stream_load("g", R"({"k":3,"l":"9,7"})", {{"columns", "k, l, u = bitmap_from_string(l), h = hll_empty()"}});
  d.stream_load("g", R"({"k":4,"l":"any"})", {{"columns", "k, l, u = bitmap_hash(l), h = hll_empty()"}});
  d.stream_load("g", R"({"k":5})", {{"columns", "k, u = bitmap_empty(), h = hll_empty()"}});
  EXPECT_EQ(d.sql("SELECT bitmap_union_count(u), COUNT(*) FROM g"), "4|5");
  EXPECT_THAT(d.stream_load("g", R"({"k":1,"uid":-1})", mapped), HasSubstr("to_bitmap only support"));
  d.stream_load("p", R"({"k":1,"u":5})", {{"columns", "k, u, h = hll_empty()"}});
  EXPECT_EQ(d.sql("SELECT bitmap_to_string(u) FROM p WHERE k = 1"), "NULL");
}

TEST(SandboxPlanning, LastingErrorsHaveTheServersWordsInBothModes) {
  struct Case {
    const char* table;
    const char* columns;
    const char* cause;
    const char* partial = "false";
  };
  constexpr Case kCases[] = {
      {"t", "v", "Column has no default value"},
      {"t", "v", "not in partial update columns", "true"},
      {"t", "id", "needs to be used for expression evaluation", "true"},
      {"t", "id, twice", "can not be specified"},
      {"t", "id, v = twice", "can not ref generated column"},
      {"t", "id, x, X", "Duplicate column"},
      {"t", "id, v = 1, v = 2", "Duplicate column"},
      {"t", "id, x = 1", "Mapping column is not in table"},
      {"t", "id, v = x", "can't be found in column list"},
      {"t", "id, v = nothing(id)", "analyze error"},
      {"t", "id, v = to_bitmap(id, id)", "analyze error"},
      {"t", "id, v = to_bitmap(id)", "Cannot cast"},
      {"g", "k", "HLL column must use"},
      {"g", "k, h = k", "HLL column must use"},
      {"g", "k, u, h = hll_empty()", "require the function return type is BITMAP"},
  };
  for (const auto& [table, columns, cause, partial] : kCases) {
    for (const bool multi : {false, true}) {
      SCOPED_TRACE(columns);
      ClusterDriver d;
      d.multi = multi;
      d.sql(
          "CREATE TABLE t (id INT, v INT, twice INT AS v * 2) PRIMARY KEY (id); CREATE TABLE g (k INT, u BITMAP "
          "BITMAP_UNION, h HLL HLL_UNION) DISTRIBUTED BY HASH (k)");
      d.post("begin", {{"table", table}});
      const std::string reply = d.load(table, "{}", {{"columns", columns}, {"partial_update", partial}});
      EXPECT_THAT(reply, StartsWith(multi ? "FAILED: STREAM_LOAD_TASK:" : "ANALYSIS_ERROR"));
      EXPECT_THAT(reply, HasSubstr(cause));
    }
  }
}

TEST(SandboxPlanning, ANameThatTheTableLacksIsDroppedInSilence) {
  ClusterDriver d;
  d.sql("INSERT INTO a VALUES (1, 1); ALTER TABLE a RENAME COLUMN v TO w");
  EXPECT_EQ(d.stream_load("a", R"({"id":1,"v":2})", {{"columns", "id,v"}, {"strict_mode", "true"}}), "Success: OK");
  EXPECT_EQ(d.sql("SELECT * FROM a"), "1|NULL");
}

TEST(SandboxPlanning, AFrontendReadsNoNameBeyondAscii) {
  for (const bool multi : {false, true}) {
    ClusterDriver d;
    d.multi = multi;
    d.sql("CREATE TABLE `é` (id INT); ALTER TABLE a RENAME COLUMN v TO `ü`");
    d.post("begin");
    d.load("a", R"({"id":1,"ü":2})", {{"columns", "id,`ü`"}});
    EXPECT_EQ(d.post("commit"), "OK: ");
    EXPECT_EQ(d.sql("SELECT * FROM a"), multi ? "1|NULL" : "1|2");
    d.label = "table";
    d.post("begin", {{"table", "é"}});
    EXPECT_EQ(d.load("é", "{}"), multi ? "FAILED: Failed to find table Ã© in db d" : "OK: ");
  }
}

TEST(SandboxPlanning, ADefaultTimeIsInTheClustersZoneUnlessABackendComputesIt) {
  for (const bool multi : {false, true}) {
    ClusterDriver d({.time_zone = "CST"});
    d.multi = multi;
    EXPECT_EQ(d.sql("SELECT @@global.time_zone, @@time_zone"), "CST|CST");
    d.sql(
        "ALTER TABLE a ADD COLUMN (plain DATETIME DEFAULT CURRENT_TIMESTAMP, fine DATETIME DEFAULT "
        "CURRENT_TIMESTAMP(3))");
    const std::string cluster_before = current_timestamp("+08:00");
    const std::string header_before = current_timestamp("-05:00");
    d.post("begin");
    d.load("a", R"({"id":1})", {{"columns", "id"}, {"timezone", "Etc/GMT+5"}});
    d.post("commit");
    const auto within = [](const std::string& before, const char* zone) {
      return testing::AllOf(testing::Ge(before), testing::Le(current_timestamp(zone, 6)));
    };
    EXPECT_THAT(d.sql("SELECT plain FROM a"), within(cluster_before, "+08:00"));
    EXPECT_THAT(d.sql("SELECT fine FROM a"),
                multi ? within(cluster_before, "+08:00") : within(header_before, "-05:00"));
    EXPECT_THAT(d.stream_load("a", "{}", {{"timezone", "Mars"}}), HasSubstr("Unknown or incorrect time zone"));
  }
}

TEST(SandboxLargeRows, OneOverAMillionBytesDoublesTheOthersOfItsBody) {
  const auto row_of = [](std::size_t bytes) { return R"({"id":2,"x":")" + std::string(bytes - 15, 'x') + "\"}"; };
  const auto stored = [](const std::string& body, Headers headers = {}) {
    ClusterDriver d;
    d.stream_load("b", body, std::move(headers));
    return d.sql("SELECT id FROM b ORDER BY id");
  };
  EXPECT_EQ(stored(R"({"id":1})" + row_of(1'000'001) + R"({"id":3})"), "1;1;2;3;3");
  EXPECT_EQ(stored(R"({"id":1})" + row_of(1'000'000)), "1;2");
  EXPECT_EQ(stored(row_of(1'000'001) + "\n"), "2");
  EXPECT_EQ(stored(R"([{"id":1},)" + row_of(1'000'001) + "]", {{"strip_outer_array", "true"}}), "1;2");
}

TEST(SandboxCsv, AnArrayHasNoBackslashEscapes) {
  ClusterDriver d;
  d.sql("CREATE TABLE t (id INT, s ARRAY<STRING>, n ARRAY<ARRAY<INT>>) PRIMARY KEY (id)");
  const auto stored = [&](const std::string& strings, const std::string& numbers = "[]") {
    d.stream_load("t", "1\t" + strings + "\t" + numbers, {{"format", "csv"}});
    return d.sql("SELECT s, n FROM t");
  };
  EXPECT_EQ(stored(R"(["a,""b]",null])", "[[1, 2],[]]"), R"(["a,\"b]",null]|[[1,2],[]])");
  EXPECT_EQ(stored(R"(["a\nb"])"), R"(["a\\nb"]|[])");
  EXPECT_EQ(stored(R"(["a\"b"])", "[[x]]"), "NULL|NULL");
  EXPECT_EQ(stored(R"(["a", "b"])"), "NULL|[]");
}

}  // namespace
}  // namespace starsink::sandbox
