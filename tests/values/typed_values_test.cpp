#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <limits>
#include <string>
#include <string_view>

#include "base/time_zone.h"
#include "pipeline/values/column_profile.h"
#include "pipeline/values/type_mapping.h"
#include "values/encoding.h"

namespace starsink::values {
namespace {

using namespace std::chrono_literals;
using test::encoded;
using testing::HasSubstr;

constexpr std::chrono::year_month_day kTypedDay = 2026y / 1 / 31;
constexpr auto kTypedLocal = std::chrono::local_days(kTypedDay) + 20h + 5us;
constexpr auto kTypedUtc = std::chrono::sys_days(kTypedDay) + 20h;

EncoderState in_shanghai() { return {.zone = load_time_zone("Asia/Shanghai").value()}; }

TEST(TypedValues, EachKindIsConvertedOrRefusedForEachTarget) {
  static constexpr std::array kTargets = {"BOOLEAN",   "BIGINT", "DOUBLE",   "DECIMAL(9,2)", "STRING",
                                          "VARBINARY", "DATE",   "DATETIME", "JSON",         "ARRAY<INT>"};
  // An expectation that starts with "is" or "has" is part of the refusal.
  constexpr const char* kNoFlag = "is not true, false";
  constexpr const char* kNoNumber = "is not a number";
  constexpr const char* kNoUnit = "is a number, whose unit is never guessed";
  constexpr const char* kNoDate = "is not a date";
  constexpr const char* kNoArray = "is not an array";
  constexpr const char* kBinary = "is binary data";
  constexpr const char* kTime = "is a date or time";
  constexpr const char* kClock = "has a time of day";
  constexpr const char* kDay = R"("2026-01-31")";
  constexpr const char* kLocal = R"("2026-01-31 20:00:00.000005")";
  constexpr const char* kShifted = R"("2026-02-01 04:00:00")";
  const struct {
    SourceKind declared;
    Value value;
    std::array<const char*, kTargets.size()> expected;
  } cases[] = {
      {SourceKind::kText,
       Value::null(),
       {"null", "null", "null", "null", "null", "null", "null", "null", "null", "null"}},
      {SourceKind::kBoolean,
       Value::boolean(true),
       {"true", "1", "1", "1", R"("true")", R"("74727565")", kNoDate, kNoDate, "true", kNoArray}},
      {SourceKind::kInteger,
       Value::integer(1),
       {"true", "1", "1", "1", R"("1")", R"("31")", kNoUnit, kNoUnit, "1", kNoArray}},
      {SourceKind::kDouble,
       Value::real(-2.0),
       {kNoFlag, "-2", "-2", "-2", R"("-2")", R"("2d32")", kNoUnit, kNoUnit, "-2", kNoArray}},
      {SourceKind::kDecimal,
       Value::decimal("3.00"),
       {kNoFlag, "3", "3.00", "3.00", R"("3.00")", R"("332e3030")", kNoUnit, kNoUnit, "3.00", kNoArray}},
      {SourceKind::kText,
       Value::text("a\"b"),
       {kNoFlag, kNoNumber, kNoNumber, kNoNumber, R"("a\"b")", R"("612262")", kNoDate, kNoDate, R"("a\"b")", kNoArray}},
      {SourceKind::kJson,
       Value::text("[1, 2]"),
       {kNoFlag, kNoNumber, kNoNumber, kNoNumber, R"("[1, 2]")", R"("5b312c20325d")", kNoDate, kNoDate, "[1,2]",
        "[1,2]"}},
      {SourceKind::kBinary,
       Value::bytes("\x12\x34"),
       {kBinary, kBinary, kBinary, kBinary, R"("1234")", R"("1234")", kBinary, kBinary, R"("1234")", kBinary}},
      {SourceKind::kDate,
       Value::date(kTypedDay),
       {kTime, kTime, kTime, kTime, kDay, kTime, kDay, R"("2026-01-31 00:00:00")", kDay, kTime}},
      {SourceKind::kDateTime,
       Value::datetime(kTypedLocal),
       {kTime, kTime, kTime, kTime, kLocal, kTime, kClock, kLocal, kLocal, kTime}},
      {SourceKind::kInstant,
       Value::instant(kTypedUtc),
       {kTime, kTime, kTime, kTime, kShifted, kTime, kClock, kShifted, kShifted, kTime}},
  };
  for (const auto& [declared, value, expected] : cases) {
    for (size_t i = 0; i < kTargets.size(); ++i) {
      SCOPED_TRACE(std::to_string(static_cast<int>(declared)) + " to " + kTargets[i]);
      const std::string found = encoded({.kind = declared}, kTargets[i], value, in_shanghai());
      if (const std::string_view wanted = expected[i]; wanted.starts_with("is") || wanted.starts_with("has")) {
        EXPECT_THAT(found, testing::AllOf(testing::StartsWith("column 'c'"), HasSubstr(expected[i])));
      } else {
        EXPECT_EQ(found, wanted);
      }
    }
  }
}

TEST(TypedValues, TextIsReadAsItsDeclaredType) {
  EXPECT_EQ(encoded({.kind = SourceKind::kInteger, .array = true}, "ARRAY<INT>", Value::text("{1,NULL}")), "[1,null]");
  EXPECT_EQ(encoded({.kind = SourceKind::kSet}, "ARRAY<STRING>", Value::text("a,b")), R"(["a","b"])");
  EXPECT_EQ(encoded({.kind = SourceKind::kDate}, "DATE", Value::text("0000-00-00")), "null");
  EXPECT_EQ(encoded({.kind = SourceKind::kDecimal}, "STRING", Value::text("NaN")), R"("NaN")");
  EXPECT_THAT(encoded({.kind = SourceKind::kJson}, "JSON", Value::text("{")), HasSubstr("is not valid JSON"));
  EXPECT_EQ(encoded({}, "VARBINARY", Value::text("ab")), R"("6162")");
}

TEST(TypedValues, AFloatKeepsItsOwnDigits) {
  EXPECT_EQ(encoded({.kind = SourceKind::kFloat}, "DOUBLE", Value::real(0.1F)), "0.1");
  EXPECT_EQ(encoded({.kind = SourceKind::kDouble}, "DOUBLE", Value::real(0.1F)), "0.10000000149011612");
}

TEST(TypedValues, AWallClockTimeCanBeDeclaredUtc) {
  EXPECT_EQ(encoded(parse_source_type("utc-datetime"), "DATETIME", Value::datetime(kTypedLocal), in_shanghai()),
            R"("2026-02-01 04:00:00.000005")");
}

TEST(TypedValues, AValueWithNoJsonTextIsRefusedByColumn) {
  const Value infinite = Value::real(std::numeric_limits<double>::infinity());
  EXPECT_THAT(encoded({}, "DOUBLE", infinite), HasSubstr("column 'c' (DOUBLE): the value cannot be stored"));
  EXPECT_THAT(encoded({}, "STRING", Value::text("\xff")), HasSubstr("not UTF-8"));
}

TEST(TypedValues, TheKindDecidesTheInferredType) {
  const auto inferred = [](Value value) {
    ColumnProfile profile;
    profile.add({}, Value::null(), {});
    profile.add({}, value, {});
    return profile.type(ColumnProfile::Role::kValue).value().sql();
  };
  EXPECT_EQ(inferred(Value::boolean(false)), "BOOLEAN");
  EXPECT_EQ(inferred(Value::integer(1)), "BIGINT");
  EXPECT_EQ(inferred(Value::real(1)), "DOUBLE");
  EXPECT_EQ(inferred(Value::decimal("12345678901234567890")), "LARGEINT");
  EXPECT_EQ(inferred(Value::text("1")), "VARCHAR(1048576)");
  EXPECT_EQ(inferred(Value::bytes("1")), "VARCHAR(1048576)");
  EXPECT_EQ(inferred(Value::date(kTypedDay)), "DATE");
  EXPECT_EQ(inferred(Value::instant(kTypedUtc)), "DATETIME");
}

}  // namespace
}  // namespace starsink::values
