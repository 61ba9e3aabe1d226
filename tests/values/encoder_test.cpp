#include <gmock/gmock.h>

#include "base/text.h"
#include "base/time_zone.h"
#include "formats/type_names.h"
#include "pipeline/values/type_mapping.h"
#include "values/encoding.h"

namespace starsink::values {
namespace {

using test::encoded;
using test::kCsvText;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const SourceType kNoSchema{.wire = Wire::kConnect};

EncoderState in_zone(std::string_view name) { return {.zone = load_time_zone(name).value()}; }
std::string from_csv(std::string_view target, std::string_view text, const EncoderState& state = {}) {
  return encoded(kCsvText, target, json_string(text), state);
}

TEST(Encoder, ReturnsTheUsualTokenItself) {
  const std::pair<const char*, std::string_view> cases[] = {
      {"LARGEINT", "-170141183460469231731687303715884105728"},
      {"DECIMAL(38,10)", "9999999999999999999999999999.9999999999"},
      {"DOUBLE", "5e-324"},
      {"VARCHAR(9)", R"("a\n")"},
      {"DATETIME", R"("2024-02-29 23:59:59.123456")"},
      {"DATE", "null"}};
  for (const auto& [target, token] : cases) {
    EncoderState state;
    std::string buffer;
    const std::string_view cell = Encoder({}, {"c", ColumnType::parse(target)}, state).encode(token, buffer);
    EXPECT_TRUE(cell.data() == token.data() && cell.size() == token.size()) << token;
  }
}

TEST(Encoder, ConvertsBetweenNumbersBooleansAndText) {
  EXPECT_EQ(encoded({}, "INT", "true"), "1");
  EXPECT_EQ(encoded({}, "INT", "1.20e2"), "120");
  EXPECT_EQ(encoded({}, "INT", "1.5"), "1.5") << "left for the writer to refuse, never cut";
  EXPECT_EQ(encoded(formats::mysql_type("int zerofill"), "BIGINT", R"("00042")"), "42");
  EXPECT_EQ(encoded({}, "VARCHAR(9)", "false"), R"("false")");
  EXPECT_EQ(encoded({}, "VARCHAR(9)", "1.50"), R"("1.50")");
  EXPECT_EQ(encoded({}, "BOOLEAN", R"("YES")"), "true");
  EXPECT_THAT(encoded({}, "BOOLEAN", "2"), HasSubstr("not true, false"));
  EXPECT_THAT(encoded({}, "DOUBLE", R"("NaN")"), HasSubstr("not a finite number"));
  EXPECT_THAT(encoded({}, "INT", R"("")"), HasSubstr("not a number"));
}

TEST(Encoder, UnpacksDecimals) {
  EXPECT_EQ(encoded(parse_source_type("decimal-base64(4)"), "DECIMAL(8,4)", R"("EtaH")"), "123.4567");
  EXPECT_EQ(encoded(parse_source_type("decimal-base64(4)"), "DECIMAL(8,4)", "123.4567"), "123.4567");
  EXPECT_EQ(encoded(parse_source_type("decimal-base64(3)"), "VARCHAR(9)", R"("\/w==")"), R"("-0.001")");
  EXPECT_EQ(encoded(parse_source_type("decimal-base64(0)"), "LARGEINT", R"("AP//////////")"), "18446744073709551615");
  EXPECT_EQ(encoded(kNoSchema, "DECIMAL(8,4)", R"({"scale":2,"value":"EtaH"})"), "12345.67");
  EXPECT_THAT(encoded(kNoSchema, "DECIMAL(8,4)", R"("EtaH")"),
              AllOf(HasSubstr("decimal-base64"), HasSubstr("source-types")));
  EXPECT_THAT(encoded(parse_source_type("decimal-base64(4)"), "DOUBLE", R"("E=aH")"), HasSubstr("not base64"));
  const SourceType impossible{.kind = SourceKind::kDecimal, .wire = Wire::kBase64, .length = 1, .scale = 65};
  EXPECT_THAT(encoded(impossible, "STRING", R"("EtaH")"), HasSubstr("cannot be trusted"));
}

TEST(Encoder, WritesBinaryAsHex) {
  for (const auto* target : {"VARCHAR(9)", "VARBINARY"}) {
    EXPECT_EQ(encoded(formats::postgres_type("bytea"), target, R"("\\x00FF")"), R"("00ff")");
    EXPECT_EQ(encoded(formats::mysql_type("blob"), target, R"("\u0000ÿ")"), R"("00ff")");
    EXPECT_EQ(encoded(parse_source_type("base64"), target, R"("AP8=")"), R"("00ff")");
  }
  EXPECT_EQ(encoded(kNoSchema, "VARBINARY", R"("AAAA")"), R"("000000")");
  EXPECT_EQ(encoded(formats::postgres_type("text"), "VARBINARY", R"("é")"), R"("c3a9")");
  EXPECT_THAT(encoded({}, "VARBINARY", R"("AP8=")"), HasSubstr("source-types"));
  EXPECT_THAT(encoded(formats::mysql_type("blob"), "VARBINARY", R"("数")"), HasSubstr("ISO-8859-1"));
  EXPECT_EQ(encoded({.kind = SourceKind::kBits, .wire = Wire::kBase64}, "LARGEINT", R"("x4c=")"), "34759");
}

TEST(Encoder, NamesEnumAndSetMembers) {
  EXPECT_EQ(encoded(formats::mysql_type("enum('a','it''s')"), "STRING", R"("2")"), R"("it's")");
  EXPECT_EQ(encoded(formats::mysql_type("enum('a','b')"), "STRING", R"("b")"), R"("b")");
  EXPECT_EQ(encoded(formats::mysql_type("set('a','b','c')"), "STRING", R"("5")"), R"("a,c")");
  EXPECT_EQ(encoded(formats::mysql_type("set('a','b','c')"), "ARRAY<STRING>", R"("5")"), R"(["a","c"])");
  EXPECT_THAT(encoded(formats::mysql_type("enum('a')"), "STRING", R"("2")"), HasSubstr("not one of"));
}

TEST(Encoder, WritesJsonAsJson) {
  EXPECT_EQ(encoded(formats::postgres_type("jsonb"), "JSON", R"("{\"a\": [1.10, \" \"]}")"), R"({"a":[1.10," "]})");
  EXPECT_EQ(encoded(formats::postgres_type("jsonb"), "STRING", R"("{ }")"), R"("{ }")");
  EXPECT_EQ(encoded({}, "JSON", R"("{}")"), R"("{}")");
  EXPECT_EQ(encoded(kNoSchema, "JSON", R"("{}")"), "{}");
  EXPECT_EQ(encoded({}, "STRING", "{\n \"a\": 1\n}"), R"({"a":1})");
  EXPECT_THAT(encoded(formats::postgres_type("json"), "JSON", R"("1,\"x\":2")"), HasSubstr("not valid JSON"));
}

TEST(Encoder, ReadsArrays) {
  EXPECT_EQ(encoded(formats::postgres_type("integer[]"), "JSON", R"("{{1,2},{3,NULL}}")"), "[[1,2],[3,null]]");
  EXPECT_EQ(encoded(formats::postgres_type("boolean[]"), "ARRAY<BOOLEAN>", R"("[0:1]={t,f}")"), "[true,false]");
  EXPECT_EQ(encoded(formats::postgres_type("text[]"), "ARRAY<STRING>", json_string(R"({"a b","e\"f",NULL,"NULL",""})")),
            R"(["a b","e\"f",null,"NULL",""])");
  EXPECT_EQ(encoded(formats::postgres_type("timestamp with time zone[]"), "ARRAY<DATETIME>",
                    json_string(R"({"2024-01-01 01:00:00+01"})")),
            R"(["2024-01-01 00:00:00"])");
  EXPECT_EQ(encoded(formats::postgres_type("integer[]"), "STRING", R"("{1}")"), R"("{1}")");
  EXPECT_EQ(from_csv("ARRAY<INT>", "[1, 2]"), "[1,2]");
  EXPECT_THAT(encoded(formats::postgres_type("integer[]"), "JSON", R"("{1,")"), HasSubstr("not an array"));
}

TEST(Encoder, ShiftsInstantsAndNothingElse) {
  const EncoderState pacific = in_zone("America/Los_Angeles");
  const SourceType instant = formats::postgres_type("timestamp(6) with time zone");
  EXPECT_EQ(encoded(instant, "DATETIME", R"("2024-03-10 09:59:59.999999+00")", pacific),
            R"("2024-03-10 01:59:59.999999")");
  EXPECT_EQ(encoded(instant, "DATETIME", R"("2024-03-10 10:00:00+00")", pacific), R"("2024-03-10 03:00:00")");
  EXPECT_EQ(encoded({}, "DATETIME", R"("2024-06-01T05:45:00.5+05:45")", in_zone("GMT-08:00")),
            R"("2024-05-31 16:00:00.500000")");
  EXPECT_EQ(encoded({}, "DATETIME", R"("2024-03-10T02:30:00")", pacific), R"("2024-03-10 02:30:00")");
  EXPECT_EQ(encoded(parse_source_type("local-epoch-micros"), "DATETIME", "-1", pacific),
            R"("1969-12-31 23:59:59.999999")");
  EXPECT_EQ(encoded(parse_source_type("epoch-seconds"), "DATETIME", "0.25", pacific),
            R"("1969-12-31 16:00:00.250000")");
  EXPECT_EQ(encoded(parse_source_type("utc-datetime"), "DATETIME", R"("2024-01-01 08:00:00")", pacific),
            R"("2024-01-01 00:00:00")");
  EXPECT_EQ(encoded(parse_source_type("epoch-days"), "DATE", "-1", pacific), R"("1969-12-31")");
  EXPECT_EQ(encoded({.kind = SourceKind::kDate}, "DATE", R"("2024-01-01Z")", pacific), R"("2024-01-01")");
  EXPECT_EQ(encoded(parse_source_type("time-micros"), "STRING", "-90000000001"), R"("-25:00:00.000001")");
}

TEST(Encoder, RefusesTimesThatWouldBeGuessedOrChanged) {
  for (const auto* epoch : {"1701011200", R"("1701011200")", "19123"}) {
    EXPECT_THAT(encoded({}, "DATETIME", epoch), AllOf(HasSubstr("source-types"), HasSubstr("epoch-millis")));
  }
  EXPECT_THAT(encoded({}, "DATE", R"("2024-01-01 00:00:01")"), HasSubstr("time of day"));
  EXPECT_THAT(encoded({}, "DATETIME", R"("2023-02-30T00:00:00Z")"), HasSubstr("does not exist"));
  EXPECT_THAT(encoded({}, "DATETIME", R"("2023-02-03 10:00:00 EST")"), HasSubstr("offset"));
  EXPECT_THAT(encoded({}, "DATE", R"("0044-03-15 BC")"), HasSubstr("before the year 1"));
  EXPECT_THAT(encoded(parse_source_type("epoch-seconds"), "DATETIME", "1701011200000"), HasSubstr("outside the years"));
}

TEST(Encoder, ZeroAndInfiniteDatesFollowOneRuleAndAreCounted) {
  const EncoderState clamp{.invalid_dates = InvalidDates::kClamp};
  EXPECT_EQ(encoded({}, "DATETIME", R"("infinity")", clamp), R"("9999-12-31 23:59:59.999999")");
  EXPECT_EQ(encoded({}, "DATE", R"("-infinity")", clamp), R"("0000-01-01")");
  EXPECT_THAT(encoded({}, "DATE", R"("2024-00-00")", {.invalid_dates = InvalidDates::kError}),
              HasSubstr("source.invalid-dates"));

  EncoderState state;
  std::string buffer;
  const Encoder nullable(parse_source_type("epoch-nanos"), {"c", {TypeKind::kDateTime}}, state);
  const Encoder required({}, {"c", {TypeKind::kDateTime}, false}, state);
  EXPECT_EQ(nullable.encode("9223372036825200000", buffer), R"("9999-12-31 23:59:59.999999")");
  EXPECT_EQ(nullable.encode(R"("0000-00-00 00:00:00")", buffer), "null");
  EXPECT_EQ(nullable.encode("1999", buffer), R"("1970-01-01 00:00:00.000001")");
  EXPECT_EQ(required.encode(R"("0000-00-00")", buffer), R"("0000-01-01 00:00:00")");
  EXPECT_EQ(std::tuple(state.zero_dates, state.infinite_dates, state.cut_fractions, state.instants),
            std::tuple(2, 1, 1, 1));
}

TEST(Encoder, ReadsDatesAsPeopleWriteThem) {
  for (const auto* text : {"31/01/2026", "1/31/2026", "31.01.2026", "2026/1/31", "31 Jan 2026", "31-JAN-2026",
                           "January 31, 2026", " 2026-01-31T00:00 "}) {
    EXPECT_EQ(from_csv("DATE", text), R"("2026-01-31")") << text;
  }
  EXPECT_EQ(from_csv("DATETIME", "1/31/2026 12:04 AM"), R"("2026-01-31 00:04:00")");
  EXPECT_THAT(from_csv("DATE", "03/04/2026"), AllOf(HasSubstr("03/04/2026"), HasSubstr("source.date-order")));
  EXPECT_THAT(from_csv("DATE", "46085"), HasSubstr("serial number"));
  EXPECT_THAT(from_csv("DATE", "31/01/26"), HasSubstr("four-digit year"));
  EXPECT_EQ(from_csv("DATE", "03/04/2026", {.date_order = DateOrder::kDayMonthYear}), R"("2026-04-03")");
  EXPECT_EQ(from_csv("DATE", "03/04/2026", {.date_order = DateOrder::kMonthDayYear}), R"("2026-03-04")");
  EXPECT_EQ(from_csv("DATE", "20260304", {.date_order = DateOrder::kYearMonthDay}), R"("2026-03-04")");
  EXPECT_THAT(from_csv("DATE", "31/01/2026", {.date_order = DateOrder::kMonthDayYear}), HasSubstr("does not exist"));
}

TEST(Encoder, ReadsNumbersAsPeopleWriteThem) {
  for (const auto* text :
       {" -1234.5 ", "-1,234.5", "-1.234,5", "-1\u00A0234,5", "-1'234.50", "(1234,5)", "1234.5-", "\u22121234.5"}) {
    EXPECT_EQ(from_csv("DOUBLE", text), "-1234.5") << text;
  }
  EXPECT_EQ(from_csv("INT", "1,234,567"), "1234567");
  EXPECT_EQ(from_csv("INT", " "), "null");
  EXPECT_EQ(from_csv("DOUBLE", "7.125"), "7.125");
  EXPECT_THAT(from_csv("DOUBLE", "1,234"), HasSubstr("source.decimal-separator"));
  EXPECT_THAT(from_csv("INT", "12.000"), HasSubstr("source.decimal-separator"));
  EXPECT_EQ(from_csv("INT", "12.000", {.decimal_separator = ','}), "12000");
  EXPECT_EQ(from_csv("INT", "12,000", {.decimal_separator = '.'}), "12000");
  for (const auto* text : {"12 kg", "1,2,3", "1 2", "#N/A", "-", "--1", "1.2.3"})
    EXPECT_THAT(from_csv("DOUBLE", text), HasSubstr("not a number")) << text;
  EXPECT_THAT(from_csv("DOUBLE", "1.5", {.decimal_separator = ','}), HasSubstr("source.decimal-separator"));
}

TEST(Encoder, TheInputsDecimalMarkDecidesOnlyAmbiguousNumbers) {
  const auto with = [](DecimalMark mark, const char* token) {
    return encoded({.kind = SourceKind::kCsvText, .decimal_mark = mark}, "DOUBLE", token);
  };
  EXPECT_EQ(with(DecimalMark::kComma, R"("1.234")"), "1234");
  EXPECT_EQ(with(DecimalMark::kComma, R"("1.25")"), "1.25");
  EXPECT_EQ(with(DecimalMark::kPoint, R"("1,234")"), "1234");
  EXPECT_THAT(with(DecimalMark::kDisputed, R"("1.234")"), HasSubstr("source.decimal-separator"));
}

TEST(Encoder, NamesTheValueUnlessToldNotTo) {
  EXPECT_EQ(encoded({}, "INT", R"("secret")"), R"(column 'c' (INT): the value "secret" is not a number)");
  EXPECT_THAT(encoded({}, "INT", R"("secret")", {.sanitize = true}),
              AllOf(HasSubstr("column 'c'"), Not(HasSubstr("secret"))));
  EXPECT_THAT([] { parse_source_type("epoch"); }, testing::ThrowsMessage<Error>(HasSubstr("epoch-days")));
}

TEST(TimeZone, IsNeverTheHostsOrAFile) {
  for (const auto* name : {"", "localtime", "/etc/localtime", "Etc/../UTC", "Mars/Olympus", "GMT+19", "+5:7"}) {
    EXPECT_FALSE(load_time_zone(name)) << name;
  }
  EXPECT_EQ(load_time_zone("UTC+5:30").value().lookup(cctz::time_point<cctz::seconds>()).offset, 19800);
}

}  // namespace
}  // namespace starsink::values
