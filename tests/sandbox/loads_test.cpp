#include <lz4frame.h>
#include <zstd.h>

#include "sandbox/cluster_driver.h"
#include "support/process.h"

namespace starsink::sandbox {
namespace {

TEST(SandboxValues, AreCoercedAsOnTheServer) {
  struct Case {
    const char* type;
    const char* json;
    const char* stored;  ///< "NULL" means that the value is invalid, so strict mode filters the row.
  };
  constexpr Case kCases[] = {
      {"BOOLEAN", "true", "1"},
      {"BOOLEAN", R"("-3")", "1"},
      {"BOOLEAN", R"("yes")", "NULL"},
      {"TINYINT", "-128.9", "-128"},
      {"TINYINT", "128", "NULL"},
      {"INT", "true", "NULL"},
      {"INT", R"("")", "NULL"},
      {"BIGINT", R"("9223372036854775807")", "9223372036854775807"},
      {"LARGEINT", "-170141183460469231731687303715884105728", "-170141183460469231731687303715884105728"},
      {"LARGEINT", "170141183460469231731687303715884105728", "NULL"},
      {"DECIMAL(38,2)", "123456789012345678901234567890123456.785", "123456789012345678901234567890123456.79"},
      {"DECIMAL(5,3)", "-5e-2", "-0.050"},
      {"DECIMAL(4,2)", "99.995", "NULL"},
      {"FLOAT", "1.1", "1.1"},
      {"FLOAT", "1e39", "NULL"},
      {"DOUBLE", R"("0.30000000000000004")", "0.30000000000000004"},
      {"VARCHAR(4)", R"("\ud83d\ude00")", "😀"},
      {"VARCHAR(3)", R"("😀")", "NULL"},
      {"STRING", "1.50", "1.50"},
      {"STRING", "false", "0"},
      {"STRING", R"({"a b": [1, "\""]})", R"({"a b":[1,"\""]})"},
      {"DATE", R"("2024/01/02 03:04:05")", "2024-01-02"},
      {"DATE", R"("2023-02-30")", "NULL"},
      {"DATE", R"("0000-00-00")", "NULL"},
      {"DATE", "19123", "2019-12-03"},
      {"DATETIME", R"("2024-01-02T03:04:05.123456789+08:00")", "2024-01-02 03:04:05.123456"},
      {"DATETIME", R"("2024-01-02 24:00:00")", "NULL"},
      {"DATETIME", "20240102030405", "2024-01-02 03:04:05"},
      {"DATETIME", "1701011200", "2017-01-01 12:00:00"},
      {"JSON", R"({"b":[1,2],"a":null})", R"({"a": null, "b": [1, 2]})"},
      {"JSON", R"("{}")", R"("{}")"},
      {"ARRAY<INT>", R"([1,"x",null])", "[1,null,null]"},
      {"ARRAY<ARRAY<STRING>>", R"([["a"],[]])", R"([["a"],[]])"},
      {"ARRAY<INT>", R"("[1]")", "NULL"},
      {"ARRAY<STRING>", R"(["a\nb\"\\"])", "[\"a\nb\\\"\\\\\"]"},
      {"ARRAY<JSON>", R"([{"a":1}])", R"(['{"a": 1}'])"},
      {"MAP<INT,DECIMAL(3,1)>", R"({"2":1,"1":"x","2":0.25})", "{1:null,2:0.3}"},
      {"MAP<STRING,ARRAY<DATE>>", R"({"k":["20240102"]})", R"({"k":["2024-01-02"]})"},
      {"MAP<STRING,INT>", "[]", "NULL"},
      {"STRUCT<a INT, B STRING, c BOOLEAN>", R"({"c":true,"a":"x","b":"y","d":1})", R"({"a":null,"B":null,"c":1})"},
      {"VARBINARY", R"("00ff")", "00ff"},
  };
  for (const auto& [type, json, stored] : kCases) {
    SCOPED_TRACE(std::string(type) + " " + json);
    ClusterDriver d;
    d.sql(std::string("CREATE TABLE t (id INT, v ") + type + ") PRIMARY KEY (id)");
    const std::string row = std::string(R"({"id":1,"v":)") + json + "}";
    EXPECT_EQ(d.stream_load("t", row), "Success: OK");
    EXPECT_EQ(d.sql("SELECT v FROM t"), stored);
    EXPECT_EQ(d.stream_load("t", row, {{"strict_mode", "true"}}),
              stored == std::string("NULL") ? "Fail: too many filtered rows" : "Success: OK");
  }
}

TEST(SandboxLoads, DefaultsApplyOnlyToColumnsLeftOutOfTheList) {
  ClusterDriver d;
  d.sql(R"(CREATE TABLE t (id INT, n BIGINT AUTO_INCREMENT, v INT DEFAULT "7", twice INT AS id * 2) PRIMARY KEY (id))");
  d.stream_load("t", R"({"id":1,"n":50,"V":3,"other":1})");
  d.stream_load("t", R"({"id":2,"id":9,"n":50,"v":3})", {{"columns", "`id`,`n`"}});
  d.stream_load("t", R"({"x":2})", {{"columns", "x, id = x + 1"}, {"where", "id > 2"}});
  EXPECT_EQ(d.sql("SELECT * FROM t ORDER BY id"), "1|1|NULL|2;2|50|7|4;3|2|7|6");
  EXPECT_THAT(d.stream_load("t", "{}", {{"columns", "v"}}), HasSubstr("Column has no default value. column: id"));
  EXPECT_THAT(d.stream_load("t", "{}", {{"columns", "id,twice"}}), HasSubstr("generated column"));
}

TEST(SandboxLoads, BadJsonFailsWhateverTheFilterRatio) {
  ClusterDriver d;
  for (const char* body : {R"([{"id":1}])", R"({"id":1)", R"({"id":01})", R"({"id":1,})", "1", R"({"id":"\ud800"})"}) {
    EXPECT_THAT(d.stream_load("a", body, {{"max_filter_ratio", "1"}}), HasSubstr("Failed to parse json")) << body;
  }
  EXPECT_EQ(d.stream_load("a", R"({"id":1} {"v":1})", {{"max_filter_ratio", "0.5"}}), "Success: OK");
  EXPECT_EQ(d.last_member("NumberFilteredRows"), "1");
}

/// Loads `json` into a column of `type`, and returns the stored value, or "refused" if the load fails as bad JSON.
std::string stored_json(const std::string& type, const std::string& json) {
  ClusterDriver d;
  d.sql("CREATE TABLE t (id INT, v " + type + ") PRIMARY KEY (id)");
  const std::string reply = d.stream_load("t", R"({"id":1,"v":)" + json + "}");
  return reply.starts_with("Fail: Failed to parse json") ? "refused" : d.sql("SELECT v FROM t");
}

TEST(SandboxJson, NumbersOfAnySizeKeepTheirDigitsAsText) {
  for (const std::string& number : std::vector<std::string>{"-0", "1.2300E+02", "18446744073709551616", "-1e400",
                                                            "1e99999", "1e-99999", std::string(6000, '7')}) {
    EXPECT_EQ(stored_json("STRING", number), number);
  }
  // A JSON column holds a 64-bit integer exactly, and any other number as a double.
  EXPECT_EQ(stored_json("JSON", "[ 18446744073709551615 ,18446744073709551616]"),
            "[18446744073709551615, 1.8446744073709552e+19]");
  for (const char* number : {"00000", "1234.", "12345e", "-", "+1", ".5", "NaN"}) {
    EXPECT_EQ(stored_json("STRING", number), "refused") << number;
  }
}

TEST(SandboxJson, StringsKeepInvalidUtf8ButNeedValidEscapes) {
  EXPECT_EQ(stored_json("STRING", "\"\xFF\\n\xC3\\u00e9\\u123456\""), "\xFF\n\xC3\u00e9\u123456");
  EXPECT_EQ(stored_json("JSON", "\"\xFF\\u000a\\u0001\\/\""), "\"\xFF\\n\\u0001/\"");
  EXPECT_EQ(stored_json("STRING", R"([ "\u0041 \/" ])"), R"(["\u0041 \/"])");
  for (const char* text :
       {R"("\ud800")", R"("\udc00")", R"("\ud800\u0041")", R"("\u123")", "\"\\\xC3\xA9\"", "\"\t\""}) {
    EXPECT_EQ(stored_json("STRING", text), "refused") << text;
  }
}

TEST(SandboxJson, TheFirstOfTwoEqualKeysCountsExceptInAMap) {
  EXPECT_EQ(stored_json("INT", R"(1,"\u0076":2)"), "1");
  EXPECT_EQ(stored_json("JSON", R"({"a":1,"a":2})"), R"({"a": 1})");
  EXPECT_EQ(stored_json("STRUCT<a INT>", R"({"a":1,"a":2})"), R"({"a":1})");
  EXPECT_EQ(stored_json("MAP<STRING,INT>", R"({"a":1,"a":2})"), R"({"a":2})");
}

TEST(SandboxJson, ARowMayBeNested1024Deep) {
  const std::string nested = std::string(1023, '[') + std::string(1023, ']');
  EXPECT_EQ(stored_json("JSON", nested), nested);
  EXPECT_EQ(stored_json("JSON", "[" + nested + "]"), "refused");
}

TEST(SandboxJson, OnlyWhiteSpaceMaySurroundADocument) {
  ClusterDriver d;
  EXPECT_EQ(d.stream_load("b", "\n{\"id\":1}{\"id\":2}\r\n\t {\"id\":3} "), "Success: OK");
  EXPECT_EQ(d.last_member("NumberLoadedRows"), "3");
  const std::string row = R"({"id":1})";
  for (const std::string& body : {"\xEF\xBB\xBF" + row, row + '\0', row + "," + row}) {
    EXPECT_THAT(d.stream_load("b", body), HasSubstr("Failed to parse json"));
  }
  EXPECT_THAT(d.stream_load("b", "[" + row + "] []", {{"strip_outer_array", "true"}}), HasSubstr("after the array"));

  // CSV text that is not exactly one JSON value is stored as a JSON string.
  d.sql("CREATE TABLE t (id INT, v JSON) PRIMARY KEY (id)");
  d.stream_load("t", std::string("1\t 12345 \n2\t01\n3\t1 2\n4\t\xEF\xBB\xBF[]\n5\t1") + '\0', {{"format", "csv"}});
  EXPECT_EQ(d.sql("SELECT v FROM t ORDER BY id"), "12345;\"01\";\"1 2\";\"\xEF\xBB\xBF[]\";\"1\\u0000\"");
}

TEST(SandboxLoads, RejectedRowsAreInTheErrorLog) {
  ClusterDriver d;
  d.inject("reject-rows,text=poison");
  d.start();
  EXPECT_EQ(d.load("a", R"({"id":2,"x":"poison"} {"v":3})"), "OK: ");
  const std::string reply = d.post("commit");
  ASSERT_THAT(reply, HasSubstr("max filter rate, tracking_url: http"));
  const std::string url = ClusterDriver::tracking_url(reply);
  EXPECT_THAT(d.fetch(url), HasSubstr("poison"));
  EXPECT_THAT(d.fetch(url), HasSubstr("NULL value in non-nullable column 'id'"));
  d.inject("error-log:lose-request");
  EXPECT_EQ(d.fetch(url), "lost");
}

TEST(SandboxLoads, TheLastRowOfAKeyWinsUnlessDeletesComeLast) {
  for (const bool shared_data : {false, true}) {
    ClusterDriver d({.deletes_after_upserts = shared_data});
    d.stream_load("a", R"({"id":1,"v":1} {"id":1,"__op":1} {"id":1,"v":2} {"id":2,"v":1} {"id":2,"v":2})");
    EXPECT_EQ(d.sql("SELECT * FROM a ORDER BY id"), shared_data ? "2|2" : "1|2;2|2");
  }
}

TEST(SandboxLoads, OnlyPrimaryKeyTablesDelete) {
  ClusterDriver d;
  d.sql("CREATE TABLE u (id INT, v INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id)");
  for (const char* table : {"u", "b"}) d.stream_load(table, R"({"id":1,"v":1} {"id":1,"v":2,"__op":1})");
  d.stream_load("u", R"({"v":3} {"v":4})");
  EXPECT_EQ(d.sql("SELECT * FROM u ORDER BY id"), "NULL|4;1|2");
  EXPECT_EQ(d.sql("SELECT * FROM b ORDER BY v"), "1|1;1|2");
}

TEST(SandboxLoads, PartialUpdatesAndMergeConditions) {
  ClusterDriver d;
  d.sql(
      R"(CREATE TABLE t (id INT, v DECIMAL(9,1), note STRING DEFAULT "new") PRIMARY KEY (id); INSERT INTO t VALUES (1, 10, 'kept'))");
  const Headers headers{{"columns", "id,v"}, {"partial_update", "true"}, {"merge_condition", "v"}};
  d.stream_load("t", R"({"id":1,"v":11} {"id":1,"v":9} {"id":2,"v":1})", headers);
  EXPECT_EQ(d.sql("SELECT * FROM t ORDER BY id"), "1|11.0|kept;2|1.0|new");
  EXPECT_THAT(d.stream_load("t", R"({"id":1,"__op":1})", headers), HasSubstr("delete with condition column"));
  EXPECT_THAT(d.stream_load("t", "{}", {{"merge_condition", "note"}}), StartsWith("Fail"));
}

TEST(SandboxLoads, AKeyMayTake128Bytes) {
  ClusterDriver d;
  d.sql("CREATE TABLE t (k STRING) PRIMARY KEY (k)");
  EXPECT_EQ(d.stream_load("t", std::string(128, 'x'), {{"format", "csv"}}), "Success: OK");
  EXPECT_THAT(d.stream_load("t", std::string(129, 'x'), {{"format", "csv"}}), HasSubstr("primary key size exceed"));
}

TEST(SandboxLoads, CsvTakesBase64AndLongSeparators) {
  ClusterDriver d;
  d.sql("CREATE TABLE t (id INT, bytes VARBINARY, note STRING) PRIMARY KEY (id)");
  const Headers headers{{"format", "csv"},
                        {"columns", "id,bytes,note,__op"},
                        {"column_separator", "\\x7c7c"},
                        {"row_delimiter", "<end>"}};
  EXPECT_EQ(d.stream_load("t", "1||AP8=||a\n|b||0<end>2||||\\N||0<end>3||||||0<end>3||||||1<end>", headers),
            "Success: OK");
  EXPECT_EQ(d.sql("SELECT id, hex(bytes), note FROM t ORDER BY id"), "1|00FF|a\n|b;2||NULL");
  EXPECT_EQ(d.stream_load("t", "4||00<end>", headers), "Fail: too many filtered rows");
}

TEST(SandboxLoads, OnlyTheFirstCompressedFrameCounts) {
  std::string rows;
  for (int i = 0; i < 10'000; ++i) rows += R"({"id":)" + std::to_string(i) + "}\n";
  std::string lz4(LZ4F_compressFrameBound(rows.size(), nullptr), '\0');
  lz4.resize(LZ4F_compressFrame(lz4.data(), lz4.size(), rows.data(), rows.size(), nullptr));
  std::string zstd(ZSTD_compressBound(rows.size()), '\0');
  zstd.resize(ZSTD_compress(zstd.data(), zstd.size(), rows.data(), rows.size(), 1));
  for (const auto& [name, frame] :
       Headers{{"LZ4_FRAME", lz4}, {"zstd", zstd}, {"gzip", test::run_process({"gzip"}, rows).out}}) {
    ClusterDriver d;
    EXPECT_EQ(d.stream_load("b", frame + frame, {{"compression", name}}), "Success: OK");
    EXPECT_THAT(d.stream_load("b", frame.substr(0, frame.size() / 2), {{"compression", name}}),
                HasSubstr("decompress"));
    EXPECT_EQ(d.sql("SELECT COUNT(*) FROM b"), "10000");
  }
  EXPECT_THAT(ClusterDriver().stream_load("b", lz4, {{"compression", "lz4"}}),
              HasSubstr("Unsupported compression type"));
}

}  // namespace
}  // namespace starsink::sandbox
