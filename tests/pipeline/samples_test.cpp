#include <fmt/format.h>

#include <filesystem>

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/format.h"
#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

using RowVisitor = std::function<void(const Image&)>;

/// Visits the row of each record.
void for_each_row(const formats::DecoderOptions& options, const std::vector<std::string>& records, RowVisitor visitor) {
  struct : formats::DecoderOutput {
    void on_change(const Change& change) override { visit(change.after); }
    void on_truncate(const SourceTable&) override {}
    void on_ddl(const Ddl&) override {}
    void on_end(std::optional<uint64_t>) override {}
    void on_abort() override {}
    RowVisitor visit;
  } output;
  output.visit = std::move(visitor);
  const auto decoder = formats::make_decoder(options);
  for (const std::string& record : records) decoder->decode({.text = record}, output);
}

/// A JSON value as the SQL port prints it.
std::string as_printed(std::string_view token) {
  if (token == "null") return "NULL";
  std::string text;
  if (token.front() != '"' || !append_unescaped(text, token)) return std::string(token);
  const bool timestamp = text.size() >= 19 && text[4] == '-' && text[10] == 'T';
  if (timestamp) text[10] = ' ';
  if (timestamp && text.size() > 19) text.resize(26, '0');
  return text;
}

struct DumpedTable {
  std::vector<std::string> columns;
  Rows rows;
};

/// The source's own dump of its tables, which is in the `events` format.
std::map<std::string, DumpedTable> read_dump(const std::string& path) {
  std::map<std::string, DumpedTable> dump;
  for_each_row({}, split(test::read_file(path), '\n'), [&](const Image& image) {
    DumpedTable& table = dump[image.shape->table.name];
    table.columns.clear();
    for (const auto& column : image.shape->columns) table.columns.push_back('`' + column.name + '`');
    auto& row = table.rows.emplace_back();
    for (const Value value : image.values) row.push_back(as_printed(value.view()));
  });
  return dump;
}

class Captures : public PipelineTest {
 protected:
  void SetUp() override {
    use("wal2json");
    behave("evolve");
    tables = "[{name: $DB.tags, primary-key: [label]}]";
  }
  void expect_table(const std::string& name, const DumpedTable& table) {
    EXPECT_THAT(rows(fmt::format("SELECT {} FROM {}", join(table.columns, ", "), name)),
                testing::UnorderedElementsAreArray(table.rows))
        << name;
  }
};

TEST_F(Captures, PgbenchEqualsItsSourceEvenWhenRunTwice) {
  use_exactly_once();
  const std::string input = test::read_file("tests/data/pgbench.ndjson");
  ASSERT_THAT(run(input), Succeeds());
  ASSERT_THAT(run(input), Succeeds());
  const auto dump = read_dump("tests/data/pgbench.expected.ndjson");
  ASSERT_EQ(dump.size(), 4U);
  for (const auto& [name, table] : dump) expect_table(name, table);
}

class TypesCapture : public Captures, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(MultiTable, TypesCapture, testing::Values("true", "false"));

TEST_P(TypesCapture, EqualsItsSource) {
  sink["sink.transaction.multi-table.enabled"] = GetParam();
  const Outcome outcome = run(test::read_file("tests/data/types.ndjson"));
  ASSERT_THAT(outcome, Succeeds());
  EXPECT_EQ(outcome.counters.infinite_dates, 2U);
  const auto dump = read_dump("tests/data/types.expected.ndjson");
  ASSERT_EQ(dump.size(), 9U);
  for (const auto& [name, table] : dump) {
    if (name != "kinds") expect_table(name, table);
  }
  EXPECT_THAT(columns("evolving"), ElementsAre("id", "name", "score"));

  // The dump spells these otherwise than StarRocks does.
  EXPECT_EQ(
      rows("SELECT amount, big, free, flag, at_tz, at_local, day, `blob` FROM kinds WHERE id < 3 ORDER BY id"),
      (Rows{{"9999999999999999999999999999.9999999999", "9223372036854775807", "0.000000000000000000000000000001", "1",
             "2024-03-10 09:59:59.999999", "2024-02-29 23:59:59.123456", "2024-02-29", "00ff10deadbeef"},
            {"-9999999999999999999999999999.9999999999", "-9223372036854775808", "-1.500000000000000000000000000000",
             "0", "1969-12-31 23:59:59.500000", "0001-01-01 00:00:00", "9999-12-31", ""}}));
  EXPECT_EQ(rows("SELECT note FROM kinds WHERE id > 4 ORDER BY id"),
            (Rows{{"NULL"},
                  {"NULL"},
                  {"caf\u00e9 \u6570\u636e \U0001F680 line1\nline2\r\n\ttab \"double\" 'single' back\\slash \x01"},
                  {"\\N"}}));
  EXPECT_THAT(server.value("SELECT doc FROM kinds WHERE id = 1"), HasSubstr("12345678901234567890.123"));
}

/// Streams from other projects' tests, which are not ours to keep. Their README states the results.
class Samples : public PipelineTest {
 protected:
  using Weights = std::map<int, float>;
  static constexpr std::string_view kDirectory = "../shared/samples/";

  void SetUp() override {
    if (!std::filesystem::exists(kDirectory)) GTEST_SKIP() << "needs " << kDirectory;
    behave("evolve");
  }

  Outcome load(const std::string& format, const std::vector<std::string>& names) {
    use(format + "-json");
    std::vector<std::string> inputs;
    for (const std::string& name : names)
      inputs.push_back(test::read_file(fmt::format("{}{}/{}", kDirectory, format, name)));
    return run(inputs);
  }
  void key(const std::string& columns) { tables = fmt::format(R"([{{name: '\.*.\.*', primary-key: [{}]}}])", columns); }

  Weights weights(const std::string& table) {
    Weights found;
    for (const auto& row : rows("SELECT id, weight FROM " + table)) found[std::stoi(row.at(0))] = std::stof(row.at(1));
    return found;
  }
  static Weights result_a() {
    return {{101, 3.14F}, {102, 8.1F}, {103, 0.8F}, {104, 0.75F}, {105, 0.875F},
            {106, 1.0F},  {107, 5.1F}, {108, 0.1F}, {109, 22.2F}, {110, 0.5F}};
  }
  static Weights result_b() {
    Weights result = result_a();
    result.erase(102);
    result.erase(103);
    result[101] = 5.17F;
    return result;
  }
  void expect_result_c() {
    EXPECT_EQ(weights("product"), (Weights{{102, 8.1F}, {103, 0.8F}, {104, 0.75F}, {105, 0.875F}, {107, 5.3F}}));
    EXPECT_EQ(rows("SELECT age, address FROM product ORDER BY id"),
              (Rows{{"NULL", "NULL"}, {"18", "NULL"}, {"24", "NULL"}, {"NULL", "Beijing"}, {"NULL", "NULL"}}));
  }
  void expect_result_d() {
    EXPECT_EQ(rows("SELECT pt, _id, v1, v2, v3, v4 FROM merged ORDER BY _id"),
              (Rows{{"1", "1", "one", "NULL", "NULL", "NULL"},
                    {"1", "2", "second", "NULL", "NULL", "NULL"},
                    {"2", "3", "three", "30000000000", "NULL", "NULL"},
                    {"2", "4", "four", "NULL", "NULL", "666f75722e62696e2e6c6f6e67"},
                    {"1", "6", "six", "60", "NULL", "NULL"},
                    {"2", "7", "seven", "70000000000", "NULL", "NULL"},
                    {"2", "8", "very long string", "80000000000", "NULL", "NULL"},
                    {"1", "9", "nine", "90000000000", "99999.999", "6e696e652e62696e2e6c6f6e67"}}));
    EXPECT_EQ(rows("SELECT v5 FROM merged WHERE v5 IS NOT NULL ORDER BY _id"),
              (Rows{{"4.00000000004"}, {"9.00000000009"}}));
  }
  void expect_result_e(const std::string& timestamp) {
    EXPECT_EQ(rows("SELECT _date, _datetime6, _time, _fixed, _varbin, _timestamp FROM all_types_table WHERE _id = 1"),
              (Rows{{"2023-03-23", "2023-03-23 14:30:05.123456", "10:13:23", "123456789876543212345678987654321.110",
                     "6d6f7265206279746573", timestamp}}));
  }
  void expect_decimals(const std::string& file, const std::string& source_types) {
    // The file is one object that holds two events, from two databases.
    std::vector<std::string> events;
    for_each_row({.format = "json", .table = "s.t"}, {test::read_file(fmt::format("{}debezium/{}", kDirectory, file))},
                 [&](const Image& image) {
                   for (const Value value : image.values) events.emplace_back(value.view());
                 });
    ASSERT_EQ(events.size(), 2U);
    use("debezium-json");
    source["table"] = "s.full_types";
    tables = fmt::format(
        "[{{name: $DB.full_types, primary-key: [id], disjoint-keys: true, source-types: {{bit_c: base64, tiny_blob_c: "
        "base64, blob_c: base64, medium_blob_c: base64, long_blob_c: base64, {}}}}}]",
        source_types);
    ASSERT_THAT(run(events), Succeeds());
    const Rows found = rows("SELECT decimal_c, numeric_c, big_decimal_c, big_un_c FROM full_types");
    ASSERT_EQ(found.size(), 1U);
    EXPECT_THAT(found[0], ElementsAre(testing::MatchesRegex("123.45670*"), "346", testing::MatchesRegex("34567892.10*"),
                                      "18446744073709551615"));
  }
};

TEST_F(Samples, DebeziumMysqlProducts) {
  key("id");
  ASSERT_THAT(load("debezium", {"mysql-products.txt"}), Succeeds());
  EXPECT_EQ(weights("products"), result_a());
  EXPECT_EQ(server.value("SELECT description FROM products WHERE id = 106"), "18oz carpenter hammer");
}

TEST_F(Samples, DebeziumPostgresProducts) {
  key("id");
  ASSERT_THAT(load("debezium", {"postgres-products.txt"}), Succeeds());
  EXPECT_EQ(weights("products"), result_a());
}

TEST_F(Samples, DebeziumWithoutOldRowsStopsOnlyAtTheDelete) {
  key("id");
  EXPECT_THAT(load("debezium", {"postgres-products-no-before.txt"}), FailsWith(65, HasSubstr("in1:16")));
  Weights expected = result_a();
  expected[111] = 5.17F;
  EXPECT_EQ(weights("products"), expected);
}

TEST_F(Samples, DebeziumEvolution) {
  key("id");
  ASSERT_THAT(load("debezium", {"evolution-1.txt", "evolution-2.txt", "evolution-3.txt"}), Succeeds());
  expect_result_c();
}

TEST_F(Samples, DebeziumAllTypes) {
  key("pt, _id");
  ASSERT_THAT(load("debezium", {"mysql-all-types.txt"}), Succeeds());
  expect_result_e("2023-03-23 22:00:10.123456");
}

TEST_F(Samples, DebeziumNullSchemaDelete) {
  key("id");
  ASSERT_THAT(load("debezium", {"null-schema-delete.txt"}), Succeeds());
  EXPECT_THAT(weights("product"), IsEmpty());
}

TEST_F(Samples, DebeziumBase64Decimals) {
  // The first event's schema block contradicts some of its values, and the second's describes no row.
  expect_decimals("mysql-base64-decimals.json",
                  "id: decimal-base64(0), big_un_c: decimal-base64(0), big_un_z_c: decimal-base64(0), "
                  "decimal_c: decimal-base64(4), decimal_un_c: decimal-base64(4), decimal_un_z_c: decimal-base64(4), "
                  "numeric_c: decimal-base64(0), big_decimal_c: decimal-base64(1)");
}

TEST_F(Samples, DebeziumPlainDecimals) { expect_decimals("mysql-plain-decimals.json", ""); }

TEST_F(Samples, CanalProducts) {
  ASSERT_THAT(load("canal", {"products.txt"}), Succeeds());
  EXPECT_EQ(weights("products2"), result_b());
}

TEST_F(Samples, CanalProductsWithDdl) {
  ASSERT_THAT(load("canal", {"products-with-ddl.txt"}), Succeeds());
  EXPECT_EQ(rows("SELECT id, weight FROM products ORDER BY id"), (Rows{{"1101", "4.56"},
                                                                       {"1102", "8.1"},
                                                                       {"1103", "0.8"},
                                                                       {"1104", "0.75"},
                                                                       {"1105", "0.875"},
                                                                       {"1106", "1.0"},
                                                                       {"1107", "7.88"},
                                                                       {"1108", "0.1"}}));
}

TEST_F(Samples, CanalThreeTables) {
  ASSERT_THAT(load("canal", {"three-tables.txt"}), Succeeds());
  EXPECT_EQ(weights("product"), result_b());
  EXPECT_THAT(rows("SELECT order_number, quantity FROM orders ORDER BY order_number"),
              ElementsAre(ElementsAre("10001", "3"), Contains("10003"), Contains("10004")));
  EXPECT_EQ(rows("SELECT COUNT(*), MIN(id), MAX(id) FROM project"), (Rows{{"9", "A101", "A109"}}));
}

class CanalEvolution : public Samples {
 protected:
  CanalEvolution() {
    routes = R"([{source-table: '\.*.\.*', sink-table: $DB.merged}])";
    tables = "[{name: $DB.merged, primary-key: [pt, _id], disjoint-keys: true}]";
  }
  const std::vector<std::string> files{"evolution-1.txt", "evolution-2.txt", "evolution-3.txt", "evolution-4.txt",
                                       "evolution-5.txt"};
};

TEST_F(CanalEvolution, InOneRun) {
  ASSERT_THAT(load("canal", files), Succeeds());
  expect_result_d();
}

TEST_F(CanalEvolution, WithARestartAfterEachFile) {
  for (const std::string& file : files) ASSERT_THAT(load("canal", {file}), Succeeds());
  expect_result_d();
}

TEST_F(Samples, CanalAllTypes) {
  ASSERT_THAT(load("canal", {"all-types.txt"}), Succeeds());
  expect_result_e("2023-03-23 15:00:10.123456");
  EXPECT_EQ(rows("SELECT _enum, _set FROM all_types_table ORDER BY _id").at(0),
            (std::vector<std::string>{"value1", "a,b"}));
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM all_types_table"), "2");
}

TEST_F(Samples, MaxwellProducts) {
  key("id");
  ASSERT_THAT(load("maxwell", {"products.txt"}), Succeeds());
  EXPECT_EQ(weights("product"), result_b());
}

TEST_F(Samples, MaxwellProductsWithKey) {
  ASSERT_THAT(load("maxwell", {"products-with-key.txt"}), Succeeds());
  EXPECT_EQ(weights("product"), result_b());
}

TEST_F(Samples, MaxwellEvolution) {
  source["transactions"] = "per-row";
  ASSERT_THAT(load("maxwell", {"evolution-1.txt", "evolution-2.txt", "evolution-3.txt"}), Succeeds());
  expect_result_c();
}

}  // namespace
}  // namespace starsink::pipeline
