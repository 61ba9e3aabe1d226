// Values within arrays, structs, maps and documents, and values that a column would change.

#include <gmock/gmock.h>

#include "base/text.h"
#include "formats/type_names.h"
#include "pipeline/values/type_mapping.h"
#include "values/encoding.h"

namespace starsink::values {
namespace {

using test::encoded;
using testing::HasSubstr;

/// The cell, or else the error's message, and then the counts of rounded and cut values.
std::string fitted(const Column& column, std::string_view token, Loss loss, EncoderState state = {}) {
  try {
    std::string buffer;
    const std::string cell(Encoder({}, column, state, nullptr, {loss}).encode(token, buffer));
    return cell + ' ' + std::to_string(state.rounded) + std::to_string(state.cut);
  } catch (const Error& error) {
    return error.what();
  }
}

std::string lossy(std::string_view type, std::string_view token) {
  return fitted({"c", ColumnType::parse(type)}, token, Loss::kWhatItMust);
}

TEST(Members, AreConvertedAsColumnsAreAtAnyDepth) {
  const char* type = "ARRAY<STRUCT<at DATETIME, `On` BOOLEAN, m MAP<INT, ARRAY<VARCHAR(9)>>>>";
  EXPECT_EQ(encoded({}, type, R"([{"at":"2026-01-01T10:00:00+02:00", "on":"yes", "m":{"07":[1.50]}, "x":null}, null])"),
            R"([{"at":"2026-01-01 08:00:00","On":true,"m":{"7":["1.50"]}},null])");
  EXPECT_THAT(encoded({}, type, R"([{"m":{"red":[]}}])"), HasSubstr("member 'm' that is not a number"));
  EXPECT_THAT(encoded({}, type, R"([{"other":1}])"), HasSubstr("'other', which the struct lacks"));
  EXPECT_THAT(encoded({}, type, "[1]"), HasSubstr("not an object"));
  EXPECT_EQ(encoded(test::kCsvText, "STRUCT<a INT>", json_string(R"({"a":"1","a":"2"})")), R"({"a":2})");
}

TEST(Members, OfKafkaConnectsMapsMayComeInPairs) {
  const SourceType map{.kind = SourceKind::kMap,
                       .members = {parse_source_type("epoch-days"), parse_source_type("decimal-base64(2)")}};
  EXPECT_EQ(encoded(map, "MAP<DATE, DECIMAL(9,2)>", R"([[1,"BNI="],[2,null]])"),
            R"({"1970-01-02":12.34,"1970-01-03":null})");
  EXPECT_EQ(encoded(map, "JSON", R"([[1,"BNI="]])"), R"([["1970-01-02",12.34]])");
}

TEST(Documents, KeepTheLastOfTwoEqualKeys) {
  EXPECT_EQ(encoded({}, "JSON", R"({"a":1,"b":[{"c":1,"\u0063":2}],"a":3})"), R"({"a":3,"b":[{"\u0063":2}]})");
  EXPECT_EQ(encoded(formats::postgres_type("json"), "JSON", json_string(R"({"a":1,"a":2})")), R"({"a":2})");
}

TEST(Documents, AreParsedFromTypedText) {
  const SourceType text = formats::postgres_type("text");
  EXPECT_EQ(encoded(text, "JSON", json_string(R"({"a": 1})")), R"({"a":1})");
  EXPECT_EQ(encoded(text, "JSON", R"("plain")"), R"("plain")");
  EXPECT_THAT(encoded(text, "JSON", R"("{a")"), HasSubstr("source-types"));
  EXPECT_EQ(encoded(parse_source_type("text"), "JSON", R"("{a")"), R"("{a")");
  EXPECT_EQ(encoded(formats::postgres_type("text[]"), "JSON", R"("{1,\"{}\"}")"), R"(["1","{}"])");
}

TEST(Arrays, AreSplitAtTheirTypesSeparator) {
  EXPECT_EQ(encoded(formats::postgres_type("box[]"), "JSON", R"j("{(1,1),(0,0);(2,2),(0,0)}")j"),
            R"j(["(1,1),(0,0)","(2,2),(0,0)"])j");
  EXPECT_EQ(encoded(formats::postgres_type("public.geometry[]"), "JSON", R"("{01:02}")"), R"(["01","02"])");
  EXPECT_EQ(encoded(formats::postgres_type("real[]"), "JSON", R"("{NaN,1.5}")"), R"(["NaN",1.5])");
}

TEST(InvalidDates, BecomeWhatComparesAsTheyDoOrAreRefused) {
  EXPECT_EQ(encoded({}, "DATE", R"("infinity")"), R"("9999-12-31")");
  EXPECT_EQ(encoded(parse_source_type("epoch-days"), "DATE", "-2147472691"), R"("0000-01-01")");
  EXPECT_EQ(encoded({}, "DATE", R"("0000-00-00")"), "null");
  EXPECT_THAT(encoded({}, "DATE", R"("1987-06-00")"), HasSubstr("source.invalid-dates"));
  for (const char* date : {R"("1987-06-00")", R"("infinity")"}) {
    EXPECT_EQ(encoded({}, "DATE", date, {.invalid_dates = InvalidDates::kNull}), "null");
  }
  const Column key{"c", {TypeKind::kDateTime}, false, true};
  const EncoderState clamp{.invalid_dates = InvalidDates::kClamp};
  EXPECT_THAT(fitted(key, R"("infinity")", Loss::kFloatingPoint), HasSubstr("clamp"));
  EXPECT_EQ(fitted(key, R"("-infinity")", Loss::kFloatingPoint, clamp), R"("0000-01-01 00:00:00" 00)");
  EXPECT_THAT(fitted(key, R"("1987-06-00")", Loss::kWhatItMust, clamp), HasSubstr("as a key"));
  EXPECT_THAT(fitted(key, R"("2026-01-01 00:00:00.1234567")", Loss::kWhatItMust), HasSubstr("as a key"));
}

TEST(LossyValues, AreFittedAndCounted) {
  EXPECT_EQ(lossy("DECIMAL(5,2)", "99.995"), "100 10");
  EXPECT_EQ(lossy("DECIMAL(5,2)", "-4e-3"), "0 10");
  EXPECT_EQ(lossy("DECIMAL(5,2)", "0.005"), "0.01 10");
  EXPECT_EQ(lossy("DECIMAL(5,2)", "1.500"), "1.500 00");
  EXPECT_EQ(lossy("INT", "-2.5"), "-3 10");
  EXPECT_EQ(lossy("FLOAT", "16777217"), "16777217.0 10");
  EXPECT_EQ(lossy("DOUBLE", R"("NaN")"), "null 01");
  EXPECT_EQ(lossy("VARCHAR(2)", R"("\né")"), R"("\n" 01)");
  EXPECT_EQ(lossy("DATE", R"("1969-12-31 23:00:00")"), R"("1969-12-31" 01)");
  EXPECT_EQ(lossy("JSON", "[0.12345678901234567890]"), "[0.12345678901234567890] 10");
  EXPECT_EQ(lossy("STRUCT<a INT, b ARRAY<CHAR(1)>>", R"({"a":1.4,"b":["xy"]})"), R"({"a":1,"b":["x"]} 11)");
}

}  // namespace
}  // namespace starsink::values
