#include "pipeline/values/column_profile.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "pipeline/values/connect_encodings.h"

namespace starsink::values {
namespace {

using Role = ColumnProfile::Role;
using Texts = std::vector<std::string>;
constexpr const char* kInferredText = "VARCHAR(1048576)";

std::string type_of_json(const Texts& tokens, Role role = Role::kValue, const SourceType& source = {}) {
  ColumnProfile profile;
  for (const std::string& token : tokens) profile.add(source, token, {});
  const auto type = profile.type(role);
  return type ? type->sql() : "none";
}

std::string type_of_csv(Texts fields, Role role = Role::kValue, DecimalMark mark = DecimalMark::kUnknown) {
  for (std::string& field : fields) field = json_string(field);
  return type_of_json(fields, role, {.kind = SourceKind::kCsvText, .decimal_mark = mark});
}

std::string decimal_sql(int precision, int scale) { return ColumnType{TypeKind::kDecimal, precision, scale}.sql(); }

TEST(ColumnProfile, ChoosesTheNumberTypeThatHoldsEveryValue) {
  EXPECT_EQ(type_of_json({"null"}), "none");
  EXPECT_EQ(type_of_json({"null", "1", "-2"}), "BIGINT");
  EXPECT_EQ(type_of_json({"1", "18446744073709551615"}), "LARGEINT");
  EXPECT_EQ(type_of_json({"20", "10.5", "19.99"}), decimal_sql(18, 2));
  EXPECT_EQ(type_of_csv({"10.50", "12345678901234567.89"}), decimal_sql(25, 2));
  EXPECT_EQ(type_of_json({"1", "0.30000000000000004"}), "DOUBLE");
  EXPECT_EQ(type_of_json({"9007199254740993", "0.5"}), decimal_sql(23, 1));
  EXPECT_EQ(type_of_csv({"1.5E3", "2E5"}), "DOUBLE");
  EXPECT_EQ(type_of_csv({"1,234.50", "(12.00)", " ", "7"}), decimal_sql(18, 2));
  EXPECT_EQ(type_of_csv({"19,99", "1.234,50"}, Role::kValue, DecimalMark::kComma), decimal_sql(18, 2));
  EXPECT_EQ(type_of_csv({"3", "1.200"}, Role::kValue, DecimalMark::kComma), "BIGINT");
}

TEST(ColumnProfile, KeepsCodesAsText) {
  for (const Texts& fields : std::vector<Texts>{{"12", "12E3"},
                                                {"12", "007"},
                                                {"+4420"},
                                                {"555 123 456"},
                                                {"12-"},
                                                {"1.1", "1.10"},
                                                {"01.10"},
                                                {"1,5"},
                                                {"1,234"},
                                                {"1", "true"}}) {
    EXPECT_EQ(type_of_csv(fields), kInferredText) << fields.back();
  }
  EXPECT_EQ(type_of_json({"1", R"("2")"}), kInferredText);
  EXPECT_EQ(type_of_json({"true", "2"}), kInferredText);
  EXPECT_EQ(type_of_json({"true", "false"}), "BOOLEAN");
  EXPECT_EQ(type_of_json({R"("a")", "[1]"}), "JSON");
}

TEST(ColumnProfile, KeepsAddressesAsTextUnlessOtherValuesAreNumbers) {
  EXPECT_EQ(type_of_csv({"192.168.100.101", "172.217.169.110"}, Role::kValue, DecimalMark::kComma), kInferredText);
  EXPECT_EQ(type_of_csv({"192.168.100", "1.234.567"}, Role::kValue, DecimalMark::kComma), "BIGINT");
}

TEST(ColumnProfile, SuspectsPackedDecimalsOnlyInShortPaddedBase64) {
  const auto suspects = [](const Texts& texts, Wire wire = Wire::kConnect) {
    ColumnProfile profile;
    for (const std::string& text : texts) profile.add({.wire = wire}, json_string(text), {});
    return likely_encodings("v", profile).has_value();
  };
  EXPECT_TRUE(suspects({"AYag", "BNI="}));
  EXPECT_FALSE(suspects({"AYag", "BNI="}, Wire::kPlain));
  EXPECT_FALSE(suspects({"PAID", "John"}));
  EXPECT_FALSE(suspects({"BNI=", "a = b"}));
  EXPECT_FALSE(suspects({"1B2M2Y8AsgTpgAmY7PhCfg=="}));
}

TEST(ColumnProfile, SuspectsAnEncodingWhereNameAndValuesAgree) {
  const auto choices = [](std::string_view column, const char* json) {
    ColumnProfile profile;
    profile.add({.wire = Wire::kConnect}, json, {});
    return std::string(likely_encodings(column, profile).value_or("none"));
  };
  EXPECT_TRUE(choices("order_date", "20454").starts_with("epoch-days"));
  EXPECT_TRUE(choices("DOB", "-3650").starts_with("epoch-days"));
  EXPECT_TRUE(choices("createdAt", "1767225600000").starts_with("local-epoch-millis"));
  EXPECT_TRUE(choices("login_time2", "1767225600000000").starts_with("local-epoch-micros"));
  EXPECT_TRUE(choices("unit_price", R"("AYag")").starts_with("decimal-base64"));
  EXPECT_TRUE(choices("date_of_birth", "1987").starts_with("epoch-days"));
  EXPECT_TRUE(choices("year_end_date", "20453").starts_with("epoch-days"));
  EXPECT_EQ(choices("year_of_birth", "1987"), "none");
  EXPECT_EQ(choices("limitPerDay", "5000"), "none");
  EXPECT_EQ(choices("date_id", "20454"), "none");
  EXPECT_EQ(choices("version", "20454"), "none");
  EXPECT_EQ(choices("response_time", "20454"), "none");
  EXPECT_EQ(choices("day", "31"), "none");
  EXPECT_EQ(choices("date", "20260131"), "none");
  EXPECT_EQ(choices("created_at", "1767225600"), "none");
  EXPECT_EQ(choices("name", R"("Anna")"), "none");
  EXPECT_EQ(choices("price", R"("12.5")"), "none");
  EXPECT_EQ(choices("42", "20454"), "none");
}

TEST(ColumnProfile, ReadsOnlyIsoTextAsDates) {
  EXPECT_EQ(type_of_csv({"2026-01-31", "", "0000-00-00"}), "DATE");
  EXPECT_EQ(type_of_csv({"2026-01-31", "2026-01-31T10:00:00.25"}), "DATETIME");
  EXPECT_EQ(type_of_json({R"("2026-01-31T10:00:00Z")", R"("2026-01-31 10:00:00+01:00")"}), "DATETIME");
  for (const char* other : {"2026-02-30", "31.01.2026", "soon", "2026-01-31T10:00:00Z", "2026-01-31 10:00:00.1234567"})
    EXPECT_EQ(type_of_csv({"2026-01-31 09:00:00", other}), kInferredText) << other;
}

TEST(ColumnProfile, GivesKeysOnlyTypesThatKeysCanHave) {
  EXPECT_EQ(type_of_csv({"1.0", "2.0"}, Role::kPrimaryKey), "BIGINT");
  EXPECT_EQ(type_of_csv({"1", "1.0"}, Role::kPrimaryKey), kInferredText);
  EXPECT_EQ(type_of_csv({"1.5"}, Role::kPrimaryKey), kInferredText);
  EXPECT_EQ(type_of_json({"1.5"}, Role::kSortKey), decimal_sql(18, 1));
  EXPECT_EQ(type_of_json({"{}"}, Role::kPrimaryKey), kInferredText);
}

}  // namespace
}  // namespace starsink::values
