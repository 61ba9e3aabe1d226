// These checks write awkward values of every type through the library, and read them back with SQL.

#include <fmt/format.h>

#include <algorithm>

#include "base/json_cursor.h"
#include "base/text.h"
#include "cli/selftest/check.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

/// How a column is read back and compared, so that no result depends on how the server prints a value.
enum class Comparison {
  kExact,   ///< A boolean, integer, decimal or time. Zeros at the end of a fraction do not count.
  kFloat,   ///< As the nearest float.
  kDouble,  ///< As the nearest double.
  kText,    ///< Byte for byte, through hex().
  kBinary,  ///< Likewise, with the value given as hex digits.
  kJson,    ///< As JSON, whatever its spacing, its escapes and the order of its members.
};

using enum Comparison;

struct TestColumn {
  std::string name;
  std::string type;
  Comparison comparison;
  /// JSON text, one for each row. Rows past the last value have NULL.
  std::vector<std::string> values;
};

std::string hex_digits(std::string_view bytes) {
  std::string digits;
  append_hex(digits, bytes);
  return digits;
}

std::string without_trailing_zeros(std::string text) {
  if (!contains(text, ".")) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

template <typename Number>
std::string shortest_form(const std::string& text) {
  const auto number = parse_number<Number>(text);
  return number ? fmt::format("{}", *number) : text;
}

std::string canonical_json(JsonCursor& cursor) {
  std::vector<std::string> parts;
  if (cursor.peek() == '[') {
    cursor.array([&] { parts.push_back(canonical_json(cursor)); });
    return '[' + join(parts, ",") + ']';
  }
  if (cursor.peek() == '{') {
    cursor.raw_object(
        [&](std::string_view name) { parts.push_back(json_string(text_of(name)) + ':' + canonical_json(cursor)); });
    std::ranges::sort(parts);
    return '{' + join(parts, ",") + '}';
  }
  const std::string token(cursor.value());
  if (token.starts_with('"')) return json_string(text_of(token));
  return parse_number<int64_t>(token) ? token : shortest_form<double>(token);
}

std::string canonical_json(const std::string& text) {
  const std::string escaped = starrocks::json_of_nested_value(text);
  try {
    JsonCursor cursor(escaped);
    std::string canonical = canonical_json(cursor);
    cursor.expect_end();
    return canonical;
  } catch (const Error&) {
    return text;
  }
}

/// Normalises a value, because the server may print it in several ways.
std::string canonical_value(Comparison comparison, const std::string& text) {
  switch (comparison) {
    case kExact:
      return without_trailing_zeros(text);
    case kFloat:
      return shortest_form<float>(text);
    case kDouble:
      return shortest_form<double>(text);
    case kText:
    case kBinary:
      return "x'" + to_lower(text) + '\'';
    default:
      return canonical_json(text);
  }
}

std::string expected_value(Comparison comparison, const std::string& json) {
  if (json == "null") return "NULL";
  if (comparison == kJson) return canonical_value(comparison, json);
  if (json == "true" || json == "false") return json == "true" ? "1" : "0";
  const std::string text = text_of(json);
  return canonical_value(comparison, comparison == kText ? hex_digits(text) : text);
}

std::string row_json(const std::vector<TestColumn>& columns, size_t id) {
  std::string row = fmt::format(R"({{"id":{})", id);
  for (const auto& column : columns) row += fmt::format(",{}:{}", json_string(column.name), column.values[id]);
  return row + '}';
}

/// Writes the columns' values and one row of NULLs to a new table, with ids from 0. It then calls `afterwards`, if
/// given, and throws CheckFailed for the first value that the table does not hold as it was written.
void round_trip(Fixture& fixture, std::vector<TestColumn> columns, void (*afterwards)(const TestTable&) = nullptr) {
  std::vector<std::string> definitions;
  std::vector<std::string> selected;
  size_t row_count = 0;
  for (const auto& column : columns) {
    const std::string name = starrocks::quoted_name(column.name);
    const bool in_hex = column.comparison == kText || column.comparison == kBinary;
    definitions.push_back(fmt::format("{} {} NULL", name, column.type));
    selected.push_back(in_hex ? fmt::format("hex({})", name) : name);
    row_count = std::max(row_count, column.values.size() + 1);
  }
  for (auto& column : columns) column.values.resize(row_count, "null");
  std::vector<std::string> rows;
  for (size_t id = 0; id < row_count; ++id) rows.push_back(row_json(columns, id));

  const TestTable target = fixture.open(fixture.create_table(join(definitions, ", ")));
  target.store(rows);
  if (afterwards != nullptr) afterwards(target);

  const SqlRows stored = fixture.select(target.name, join(selected, ", "));
  expect_equal("the number of rows", std::to_string(row_count), std::to_string(stored.size()));
  for (size_t id = 0; id < row_count; ++id) {
    for (size_t index = 0; index < columns.size(); ++index) {
      const TestColumn& column = columns[index];
      const auto& found = stored[id].at(index);
      expect_equal(fmt::format("{} in row {}", column.type, id), expected_value(column.comparison, column.values[id]),
                   found ? canonical_value(column.comparison, *found) : "NULL");
    }
  }
}

void check_integers(Fixture& fixture) {
  round_trip(fixture, {{"flag", "BOOLEAN", kExact, {"true", "false", "1", "0"}},
                       {"tiny", "TINYINT", kExact, {"-128", "127", "0"}},
                       {"small", "SMALLINT", kExact, {"-32768", "32767", "-1"}},
                       {"medium", "INT", kExact, {"-2147483648", "2147483647", R"("42")"}},
                       {"big", "BIGINT", kExact, {"-9223372036854775808", "9223372036854775807", "9007199254740993"}},
                       {"large",
                        "LARGEINT",
                        kExact,
                        {"-170141183460469231731687303715884105727", "170141183460469231731687303715884105727",
                         "18446744073709551615", R"("18446744073709551617")"}}});
}

void check_decimals(Fixture& fixture) {
  const std::string nines(38, '9');
  round_trip(fixture,
             {{"whole", "DECIMAL(38, 0)", kExact, {nines, '-' + nines, "0"}},
              {"mixed",
               "DECIMAL(38, 18)",
               kExact,
               {"12345678901234567890.123456789012345678", "-0.000000000000000001", R"("9007199254740993.1")"}},
              {"money", "DECIMAL(18, 2)", kExact, {"9999999999999999.99", "-0.01", "1.10"}}});
}

void check_floats(Fixture& fixture) {
  round_trip(fixture, {{"narrow", "FLOAT", kFloat, {"0.1", "-3.4028234e38", "1.17549435e-38", "16777215"}},
                       {"wide",
                        "DOUBLE",
                        kDouble,
                        {"0.30000000000000004", "-1.7976931348623157e308", "2.2250738585072014e-308", "0"}}});
}

void check_dates(Fixture& fixture) {
  round_trip(fixture, {{"on_day", "DATE", kExact, {R"("0001-01-01")", R"("9999-12-31")", R"("2024-02-29")"}},
                       {"at_time",
                        "DATETIME",
                        kExact,
                        // The last does not exist in American zones, and must be stored all the same.
                        {R"("0001-01-01 00:00:00")", R"("9999-12-31 23:59:59")", R"("1969-12-31 23:59:59")",
                         R"("2024-03-10 02:30:00")"}}});
}

void check_microseconds(Fixture& fixture) {
  round_trip(fixture,
             {{"at_time",
               "DATETIME",
               kExact,
               {R"("2024-02-29 23:59:59.999999")", R"("1970-01-01 00:00:00.000001")", R"("2001-02-03 04:05:06.5")"}}});
}

void check_text(Fixture& fixture) {
  round_trip(fixture, {{"free_text",
                        "VARCHAR(100)",
                        kText,
                        {R"("")", R"("it's \"quoted\", `too`")", R"("back\\slash\\")", R"("nul\u0000inside")",
                         R"("line\nbreak\r\n\ttab")", R"("é 漢字 😀")", R"("\u00e9 \ud83d\ude00")", R"("\\N")",
                         R"("null")", R"("  spaces  ")", R"("{\"a\": [1]}")"}},
                       {"filled", "VARCHAR(8)", kText, {R"("12345678")", R"("😀😀")"}},
                       {"fixed", "CHAR(4)", kText, {R"("ab")", R"("abcd")", R"("")", R"("éé")"}}});
}

/// The rows also have arrays and JSON, which must survive the column mapping that a binary column needs.
void check_binary(Fixture& fixture) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  round_trip(fixture,
             {{"octets",
               "VARBINARY(256)",
               kBinary,
               {R"("deadbeef")", R"("")", "null", json_string(hex_digits(every_byte)), R"("00")", R"("5C4E")"}},
              {"words", "ARRAY<VARCHAR(20)>", kJson, {R"(["a\"b","c\\d","e,f",null])", R"(["line\nbreak"])"}},
              {"doc", "JSON", kJson, {R"({"a":"b\"c\\d","e":[1,null]})", R"({"line":"one\ntwo"})"}},
              {"note", "VARCHAR(20)", kText, {R"("\\N")", R"("tab\there")"}}});
}

void check_json(Fixture& fixture) {
  round_trip(fixture, {{"doc",
                        "JSON",
                        kJson,
                        {R"({"z":1,"a":{"list":[1,2.5,true,null,"x"],"empty":{}}})", R"({"big":9007199254740993})",
                         R"({"text":"\"é\" \\ \n 😀","é":false})", "[]", R"([{"a":1},[2]])", "42", "true"}}});
}

void check_arrays(Fixture& fixture) {
  round_trip(fixture,
             {{"numbers", "ARRAY<BIGINT>", kJson, {"[]", "[1,null,-9223372036854775807]", "[null]"}},
              {"words", "ARRAY<VARCHAR(20)>", kJson, {R"(["","a,b","[c]","null",null])", R"(["\"","\\","😀"])"}},
              {"days", "ARRAY<DATE>", kJson, {R"(["2024-02-29",null])"}},
              {"nested", "ARRAY<ARRAY<INT>>", kJson, {"[[1,2],[],null,[null]]"}}});
}

void check_maps_and_structs(Fixture& fixture) {
  round_trip(fixture,
             {{"counts", "MAP<VARCHAR(20), INT>", kJson, {R"({"b":2,"a":null,"é":-1})", "{}"}},
              {"pair", "STRUCT<n INT, s VARCHAR(20)>", kJson, {R"({"n":1,"s":"a\"b"})", R"({"s":null,"n":2})"}}});
}

/// One expression reads a field that is not a column, and the other a field that has its column's name.
void check_load_expressions(Fixture& fixture) {
  const TableName name =
      fixture.create_table("`visitors` BITMAP BITMAP_UNION, `seen` HLL HLL_UNION", "AGGREGATE KEY (`id`)");
  fixture.config.tables = {
      {.name = R"(\.*)", .load_expressions = {{"visitors", "to_bitmap(uid)"}, {"seen", "hll_hash(seen)"}}}};
  const TestTable target = fixture.open(name);
  target.store({R"({"id":1,"uid":7,"seen":"ann"})", R"({"id":1,"uid":5000000000,"seen":"bob"})"});
  target.store({R"({"id":1,"uid":7,"seen":"ann"})", R"({"id":2,"uid":0,"seen":"cy"})"});
  fixture.expect_rows("the members of a BITMAP and the count of an HLL", name,
                      "`id`, bitmap_to_string(`visitors`), hll_cardinality(`seen`)", "(1, 7,5000000000, 2) (2, 0, 1)");
}

void check_column_names(Fixture& fixture) {
  round_trip(
      fixture,
      {{"order", "INT", kExact, {"1"}}, {"Mixed Case", "SMALLINT", kExact, {"2"}}, {"größe", "BIGINT", kExact, {"3"}}});
}

/// If an update omits columns, starsink reads their values with SQL and sends them again. They must not change.
void check_kept_values(Fixture& fixture) {
  const auto update_one_column = [](const TestTable& target) {
    target.writer.update(target.table, R"({"id":0,"flag":true})");
    target.writer.update(target.table, R"({"id":1,"flag":null})");
    target.writer.flush();
  };
  round_trip(fixture,
             {{"flag", "BOOLEAN", kExact, {"true"}},
              {"large", "LARGEINT", kExact, {"18446744073709551617"}},
              {"money", "DECIMAL(18, 2)", kExact, {"-1.25"}},
              {"wide", "DOUBLE", kDouble, {"0.30000000000000004"}},
              {"at_time", "DATETIME", kExact, {R"("2024-02-29 23:59:59")"}},
              {"note", "VARCHAR(40)", kText, {R"("\"é\" \\ \n 😀")"}},
              {"octets", "VARBINARY(8)", kBinary, {R"("00ff5c")"}},
              {"words", "ARRAY<VARCHAR(20)>", kJson, {R"(["a\"b","c\\d",null])"}},
              {"doc", "JSON", kJson, {R"({"a":[1,"b\"c"]})"}}},
             update_one_column);
}

}  // namespace

std::vector<Check> type_checks() {
  return {{"integers", check_integers},
          {"decimals", check_decimals},
          {"floats", check_floats},
          {"dates", check_dates},
          {.name = "microseconds", .run = check_microseconds, .since = {3, 3, 5}},
          {"text", check_text},
          {"binary", check_binary},
          {"json", check_json},
          {"arrays", check_arrays},
          {.name = "maps-and-structs", .run = check_maps_and_structs, .since = {3, 3, 0}},
          {"column-names", check_column_names},
          {"kept-values", check_kept_values},
          {"load-expressions", check_load_expressions}};
}

}  // namespace starsink::cli::selftest
