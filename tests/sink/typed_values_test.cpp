// Each kind of Value, and times with a zone, from the Writer to what the server has stored.

#include <chrono>
#include <cmath>
#include <cstdint>

#include "sink/fixture.h"

namespace starsink::test {
namespace {

constexpr auto kLeapDay = std::chrono::year(2024) / 2 / 29;
constexpr auto kLateEvening = std::chrono::hours(23) + std::chrono::minutes(30) + std::chrono::microseconds(6);
const Value kDateValue = Value::date(kLeapDay);
const Value kDateTimeValue = Value::datetime(std::chrono::local_days(kLeapDay) + kLateEvening);
const Value kInstantValue = Value::instant(std::chrono::sys_days(kLeapDay) + kLateEvening);

struct TypedCase {
  const char* type;
  Value value;
  std::string expected;
};

class TypedValues : public BothModes {
 protected:
  Sink open_in_berlin(const Settings& settings = {}) {
    Config made = config(settings);
    made.time_zone = "Europe/Berlin";
    return Sink::open(made, hooks());
  }

  /// Makes a table with the key `k` and a column for each of these types, named after its index.
  void create_typed_table(const std::vector<std::string>& types) {
    std::string columns = "k INT NOT NULL";
    for (size_t i = 0; i < types.size(); ++i) columns += fmt::format(", c{} {} NULL", i, types[i]);
    server().create_table("t", columns, "k");
  }

  /// Writes the cases' values as one row of that table, and expects each column to hold its case's text.
  void expect_stored(Sink sink, const std::vector<TypedCase>& cases) {
    std::vector<Cell> cells = {{0, Value::integer(1)}};
    for (const auto& each : cases) cells.push_back({cells.size(), each.value});
    sink.writer(0).upsert(table(sink.writer(0), "t"), cells);
    sink.close();
    const auto stored = server().rows("SELECT * FROM t").at(0);
    for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(stored.at(i + 1), cases[i].expected) << "c" << i;
  }
};

INSTANTIATE_TEST_SUITE_P(Sink, TypedValues, testing::Bool(), mode_name);

std::vector<std::string> types_of(const std::vector<TypedCase>& cases) {
  std::vector<std::string> types;
  for (const auto& each : cases) types.emplace_back(each.type);
  return types;
}

TEST_P(TypedValues, ArriveExactly) {
  const std::string text = "say \"hi\"\\N\r\n\t\x01,|é😀";
  const std::vector<TypedCase> cases = {{"INT", Value::null(), "NULL"},
                                        {"BOOLEAN", Value::boolean(true), "1"},
                                        {"BOOLEAN", Value::boolean(false), "0"},
                                        {"BOOLEAN", Value::integer(1), "1"},
                                        {"BIGINT", Value::integer(INT64_MIN), "-9223372036854775808"},
                                        {"INT", Value::real(3.0), "3"},
                                        {"INT", Value::text("12"), "12"},
                                        {"LARGEINT", Value::decimal("170141183460469231731687303715884105727"),
                                         "170141183460469231731687303715884105727"},
                                        {"DOUBLE", Value::real(0.1 + 0.2), "0.30000000000000004"},
                                        {"DOUBLE", Value::decimal("0.10"), "0.1"},
                                        {"FLOAT", Value::integer(1000), "1000"},
                                        {"DECIMAL(38,10)", Value::decimal("-1234567890123456789012345678.0123456789"),
                                         "-1234567890123456789012345678.0123456789"},
                                        {"DECIMAL(8,2)", Value::decimal("1e3"), "1000.00"},
                                        {"DECIMAL(8,2)", Value::real(19.99), "19.99"},
                                        {"DECIMAL(9,7)", Value::real(1e-7), "0.0000001"},
                                        {"VARCHAR(40)", Value::text(text), text},
                                        {"VARCHAR(40)", Value::text(""), ""},
                                        {"VARCHAR(40)", Value::text("[1, 2]"), "[1, 2]"},
                                        {"VARCHAR(40)", Value::decimal("1.50"), "1.50"},
                                        {"VARCHAR(40)", kInstantValue, "2024-02-29 23:30:00.000006Z"},
                                        {"VARBINARY(4)", Value::bytes({"\0\xff\n\"", 4}), {"\0\xff\n\"", 4}},
                                        {"VARBINARY(4)", Value::bytes(""), ""},
                                        {"DATE", kDateValue, "2024-02-29"},
                                        {"DATETIME", kDateValue, "2024-02-29 00:00:00"},
                                        {"DATETIME", kDateTimeValue, "2024-02-29 23:30:00.000006"},
                                        {"DATETIME", kInstantValue, "2024-03-01 00:30:00.000006"},
                                        {"JSON", Value::integer(INT64_MAX), "9223372036854775807"},
                                        {"JSON", "[true]", "[true]"},
                                        {"ARRAY<INT>", "[1,null]", "[1,null]"}};
  create_typed_table(types_of(cases));
  expect_stored(open_in_berlin(), cases);
}

TEST_P(TypedValues, WholeNumbersKeepTheirValueInEveryNumericColumn) {
  const std::vector<TypedCase> cases = {{"DECIMAL(38,0)", Value::real(0x1p62), "4611686018427387904"},
                                        {"DECIMAL(38,2)", Value::real(-1e23), "-99999999999999991611392.00"},
                                        {"DECIMAL(10,2)", Value::real(0.1), "0.10"},
                                        {"BIGINT", Value::real(1e18), "1000000000000000000"},
                                        {"BIGINT", Value::real(0x1p53 + 2), "9007199254740994"},
                                        {"BIGINT", Value::real(-0x1p63), "-9223372036854775808"},
                                        {"LARGEINT", Value::real(0x1p100), "1267650600228229401496703205376"},
                                        {"LARGEINT", Value::decimal("1e3"), "1000"},
                                        {"LARGEINT", Value::decimal("12.0"), "12"},
                                        {"BIGINT", Value::decimal("9007199254740993.0"), "9007199254740993"},
                                        {"INT", Value::decimal("-1200E-2"), "-12"},
                                        {"INT", Value::decimal("-0.0"), "0"}};
  create_typed_table(types_of(cases));
  expect_stored(open(), cases);
}

TEST_P(TypedValues, AFloatingColumnTakesTheExactNumbersThatItHolds) {
  create_typed_table({"DOUBLE", "FLOAT", "DOUBLE"});
  auto sink = open();
  const std::vector<Cell> cells = {{0, Value::integer(1)},
                                   {1, Value::integer(int64_t{1} << 62)},
                                   {2, Value::integer(int64_t{1} << 62)},
                                   {3, Value::decimal("9.31322574615478515625e-10")}};
  sink.writer(0).upsert(table(sink.writer(0), "t"), cells);
  sink.close();
  const auto stored = server().rows("SELECT c0, c1, c2 FROM t").at(0);
  EXPECT_EQ(std::stod(stored.at(0)), 0x1p62);
  EXPECT_EQ(std::stof(stored.at(1)), 0x1p62F);
  EXPECT_EQ(std::stod(stored.at(2)), 0x1p-30);
}

TEST_P(TypedValues, AreRefusedByAColumnThatWouldChangeThem) {
  const std::vector<TypedCase> cases = {{"VARCHAR(8)", Value::bytes("ab"), "VARBINARY"},
                                        {"INT", Value::bytes("\x12"), "VARBINARY"},
                                        {"VARBINARY(8)", Value::text("cafe"), "Value::bytes"},
                                        {"VARBINARY(1)", Value::bytes("ab"), "more bytes"},
                                        {"JSON", Value::text(R"({"a":1})"), "one JSON string"},
                                        {"JSON", Value::decimal("0.1000000000000000000001"), "round"},
                                        {"ARRAY<INT>", Value::text("[1]"), "JSON text"},
                                        {"MAP<INT,INT>", Value::integer(1), "JSON text"},
                                        {"DECIMAL(8,2)", Value::real(0.1 + 0.2), "rounded"},
                                        {"DECIMAL(8,2)", Value::decimal("1.005"), "rounded"},
                                        {"DECIMAL(8,2)", Value::decimal("1,5"), "not a number"},
                                        {"DOUBLE", Value::integer((int64_t{1} << 53) + 1), "round"},
                                        {"FLOAT", Value::decimal("16777217"), "round"},
                                        {"DOUBLE", Value::integer(4611686018427388000), "round"},
                                        {"DOUBLE", Value::decimal("1e23"), "round"},
                                        {"DOUBLE", Value::decimal("1e400"), "range"},
                                        {"BIGINT", Value::real(0x1p63), "range"},
                                        {"LARGEINT", Value::decimal("1e200"), "range"},
                                        {"LARGEINT", Value::decimal("12.5"), "not a whole number"},
                                        {"LARGEINT", Value::text("1e3"), "write it without"},
                                        {"INT", Value::decimal("+1"), "not a number"},
                                        {"INT", Value::decimal("01"), "not a number"},
                                        {"INT", Value::decimal("1."), "not a number"},
                                        {"FLOAT", Value::real(1e300), "range"},
                                        {"DOUBLE", Value::real(std::nan("")), "NaN"},
                                        {"INT", Value::real(1.5), "whole number"},
                                        {"TINYINT", Value::integer(128), "range"},
                                        {"INT", Value::boolean(true), "not a number"},
                                        {"BIGINT", kInstantValue, "not a number"},
                                        {"BOOLEAN", Value::integer(2), "true, false"},
                                        {"VARCHAR(8)", Value::boolean(true), "boolean"},
                                        {"VARCHAR(8)", Value::text("\xff"), "UTF-8"},
                                        {"VARCHAR(2)", Value::text("\"\"\""), "more bytes"},
                                        {"DATE", kDateTimeValue, "real date"},
                                        {"DATE", kInstantValue, "real date"},
                                        {"DATETIME", Value::integer(1'700'000'000), "epoch"},
                                        {"DATE", Value::date(std::chrono::year(10000) / 1 / 1), "9999"}};
  create_typed_table(types_of(cases));
  for (const char* validate : {"true", "false"}) {
    auto sink = open_in_berlin({{"sink.validate-rows", validate}});
    const Table target = table(sink.writer(0), "t");
    for (size_t i = 0; i < cases.size(); ++i) {
      const std::vector<Cell> cells = {{0, Value::integer(1)}, {i + 1, cases[i].value}};
      EXPECT_THAT(failure_of([&] { sink.writer(0).upsert(target, cells); }),
                  fails(65, fmt::format("column c{} (", i), cases[i].expected));
    }
    const std::vector<Cell> null_key = {{0, Value::null()}};
    EXPECT_THAT(failure_of([&] { sink.writer(0).upsert(target, null_key); }), fails(65, "NOT NULL"));
    sink.close();
  }
  EXPECT_THAT(rows("SELECT k FROM t"), IsEmpty());
}

TEST_P(TypedValues, AreTheSameKeyAsTheirJsonText) {
  server().create_table("t",
                        "b BOOLEAN NOT NULL, i BIGINT NOT NULL, l LARGEINT NOT NULL, s VARCHAR(20) NOT NULL, "
                        "day DATE NOT NULL, wall DATETIME NOT NULL, at DATETIME NOT NULL, n INT NULL, m INT NULL",
                        "b, i, l, s, day, wall, at");
  auto sink = open_in_berlin();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  const auto key = [](std::string_view text, std::optional<Value> n = {}) {
    std::vector<Cell> cells = {{0, Value::boolean(true)}, {1, Value::integer(-7)}, {2, Value::decimal("8")},
                               {3, Value::text(text)},    {4, kDateValue},         {5, kDateTimeValue},
                               {6, kInstantValue}};
    if (n) cells.push_back({7, *n});
    return cells;
  };
  const auto json = [](const char* text, int m) {
    return fmt::format(R"({{"b":1,"i":"-07","l":8,"s":"{}","day":"2024-02-29","wall":"2024-02-29T23:30:00.000006",)"
                       R"("at":"2024-03-01 00:30:00.000006","n":0,"m":{}}})",
                       text, m);
  };
  writer.upsert(target, json(R"(a\u0022)", 1));
  writer.upsert(target, json("gone", 2));
  writer.flush();
  writer.upsert(target, json("old", 3));
  writer.update(target, key("a\"", Value::integer(10)));
  writer.remove(target, key("gone", Value::bytes("only the key is read")));
  writer.update(target, key("old"), key("new", Value::integer(30)));
  sink.close();
  EXPECT_THAT(rows("SELECT s, at, n, m FROM t ORDER BY s"),
              ElementsAre("a\"|2024-03-01 00:30:00.000006|10|1", "new|2024-03-01 00:30:00.000006|30|3"));
}

TEST_P(TypedValues, BytesAndDecimalsIdentifyRowsOfAUniqueKeyTable) {
  server().execute("CREATE TABLE t (b VARBINARY(4), d DECIMAL(8,2), n INT) UNIQUE KEY (b, d) DISTRIBUTED BY HASH (d)");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, std::vector<Cell>{{0, Value::bytes("\xab")}, {1, Value::decimal("1.50")}, {2, "1"}});
  writer.upsert(target, std::vector<Cell>{{0, Value::bytes("\xac")}, {1, Value::decimal("1.50")}, {2, "2"}});
  writer.upsert(target, std::vector<Cell>{{0, Value::bytes("\xab")}, {1, Value::real(1.5)}, {2, "3"}});
  writer.upsert(target, R"({"b":"AC","d":1.5,"n":4})");
  sink.close();
  EXPECT_THAT(rows("SELECT n FROM t ORDER BY n"), ElementsAre("3", "4"));
  EXPECT_EQ(sink.stats().tables.begin()->second.rows_sent, 2U);
}

TEST_P(TypedValues, ATimeWithAZoneIsStoredInTheSinksZone) {
  server().create_table("t", "k DATETIME NOT NULL, at DATETIME NULL, list ARRAY<ARRAY<DATETIME>> NULL", "k");
  auto sink = open_in_berlin();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  // The first row makes a template, which the others must not get through unconverted.
  writer.upsert(target, R"({"k":"2024-07-01 12:00:00","at":"2000-01-01 00:00:00"})");
  writer.upsert(target, R"({"k":"2024-07-01T10:00:00Z","at":"2024-01-02T03:04:05.5-08:00"})");
  writer.upsert(target, R"({"k":"2024-07-01 13:00:00","at":"2000-01-01 00:00:00"})");
  writer.remove(target, R"({"k":"2024-07-01T16:30:00+05:30"})");
  writer.upsert(target, R"({"k":"2024-10-27T00:30:00Z","at":"2024-10-27T01:30:00Z",)"
                        R"("list":[ ["2024-12-31T23:00:00Z", null], [], ["2024-01-02 03:04:05"] ]})");
  // Clocks showed 02:30 twice that night.
  EXPECT_THAT(failure_of([&] { writer.upsert(target, R"({"k":"2024-10-27T01:30:00Z"})"); }),
              fails(65, "column k", "repeats", "UTC"));
  for (const char* time : {"2024-01-02T03:04:05.1234567Z", "9999-12-31T23:30:00Z", "2023-02-29T00:00:00Z"}) {
    EXPECT_THAT(failure_of([&] { writer.upsert(target, fmt::format(R"({{"k":"{}"}})", time)); }),
                fails(65, "column k", "real time"));
  }
  const std::vector<Cell> unclosed = {{0, kDateValue}, {2, R"([["2024-12-31T23:00:00Z"])"}};
  EXPECT_THAT(failure_of([&] { writer.upsert(target, unclosed); }), fails(65, "JSON array"));
  sink.close();
  EXPECT_THAT(rows("SELECT k, at, list FROM t ORDER BY k"),
              ElementsAre("2024-07-01 12:00:00|2024-01-02 12:04:05.500000|NULL",
                          R"(2024-10-27 02:30:00|2024-10-27 02:30:00|[["2025-01-01 00:00:00",null],[],)"
                          R"(["2024-01-02 03:04:05"]])"));
}

TEST_P(TypedValues, ATimeWithAZoneIsConvertedForAKeyedTableWithoutValidation) {
  server().create_table("t", "n INT NOT NULL, at DATETIME NULL", "n");
  auto sink = open_in_berlin({{"sink.validate-rows", "false"}});
  sink.writer(0).upsert(table(sink.writer(0), "t"), R"({"n":1,"at":"2024-07-01T10:00:00Z"})");
  sink.close();
  EXPECT_THAT(rows("SELECT at FROM t"), ElementsAre("2024-07-01 12:00:00"));
}

TEST_P(TypedValues, AJsonRowThatIsNotUtf8GetsARemedyForTheLibrary) {
  create_typed_table({"VARCHAR(8)"});
  auto sink = open();
  EXPECT_THAT(failure_of([&] { sink.writer(0).upsert(table(sink.writer(0), "t"), "{\"k\":1,\"c0\":\"\xe9\"}"); }),
              fails(65, "convert the text to UTF-8", "the starsink command does if you set source.encoding"));
}

TEST_P(TypedValues, TooDeepAValueIsRefusedWithoutNamingAPipelineOption) {
  create_typed_table({"JSON"});
  auto sink = open();
  const std::string row = R"({"k":1,"c0":)" + std::string(2000, '[') + std::string(2000, ']') + '}';
  EXPECT_THAT(failure_of([&] { sink.writer(0).upsert(table(sink.writer(0), "t"), row); }),
              AllOf(fails(65, "1024 levels", "flatten"), Not(HasSubstr("pipeline."))));
}

}  // namespace
}  // namespace starsink::test
