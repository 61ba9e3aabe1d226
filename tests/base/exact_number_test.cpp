#include "base/exact_number.h"

#include <gtest/gtest.h>

#include <string_view>
#include <tuple>
#include <utility>

namespace starsink {
namespace {

TEST(ExactNumber, EachSpellingIncludesThoseBeforeIt) {
  // The number of spellings that accept the text.
  const std::pair<const char*, int> cases[] = {{"-0.50e+3", 3}, {"007", 2}, {"+1", 1}, {".5", 1}, {"5.", 1}, {"", 0},
                                               {".", 0},        {"-+1", 0}, {"1e", 0}, {"1 ", 0}, {"e1", 0}};
  for (const auto& [text, accepting] : cases) {
    EXPECT_EQ(is_json_number(text), accepting >= 3) << text;
    EXPECT_EQ(ExactNumber::parse(text, ExactNumber::Spelling::kLeadingZeros).has_value(), accepting >= 2) << text;
    EXPECT_EQ(parse_loose_number(text).has_value(), accepting >= 1) << text;
  }
}

TEST(ExactNumber, IsWrittenWithoutNeedlessZeros) {
  const std::pair<const char*, const char*> cases[] = {
      {"-00.0", "0"}, {"+012.50", "12.5"}, {"1.5e3", "1500"}, {"-15e-4", "-0.0015"}, {"120e200", "12e201"}};
  for (const auto& [text, written] : cases) EXPECT_EQ(parse_loose_number(text).value().text(), written);
}

TEST(ExactNumber, FitsATypeUpToItsLimit) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"TINYINT", "-1.28e2", "1.28e2"},
      {"INT", "0002147483647", "-2147483649"},
      {"BIGINT", "5.000", "5.001"},
      {"LARGEINT", "-170141183460469231731687303715884105728", "170141183460469231731687303715884105728"},
      {"DECIMAL(5,2)", "999.990", "1e3"},
      {"DECIMAL(5,2)", "0e-9", "0.001"},
      {"FLOAT", "16777216", "16777217"},
      {"DOUBLE", "4611686018427387904", "4611686018427388000"},
      {"DOUBLE", "1e23", "100000000000000000000000"},
      {"DOUBLE", "0.30000000000000004", "9007199254740993"}};
  for (const auto& [type, fitting, other] : cases) {
    EXPECT_TRUE(parse_loose_number(fitting).value().fits(ColumnType::parse(type))) << fitting;
    EXPECT_FALSE(parse_loose_number(other).value().fits(ColumnType::parse(type))) << other;
  }
}

}  // namespace
}  // namespace starsink
