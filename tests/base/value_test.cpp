#include "starsink/value.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>

#include "starsink/error.h"

namespace starsink {
namespace {

using namespace std::chrono_literals;

std::string json_of(Value value) {
  std::string json;
  value.append_json(json);
  return json;
}

TEST(Value, IsWrittenAsJson) {
  const std::chrono::year_month_day day = 1969y / 12 / 31;
  EXPECT_EQ(json_of("[1, 2]"), "[1, 2]");
  EXPECT_EQ(json_of(Value::null()), "null");
  EXPECT_EQ(json_of(Value::boolean(true)), "true");
  EXPECT_EQ(json_of(Value::integer(INT64_MIN)), "-9223372036854775808");
  EXPECT_EQ(json_of(Value::real(0.1)), "0.1");
  EXPECT_EQ(json_of(Value::decimal("-12345678901234567890.50")), "-12345678901234567890.50");
  EXPECT_EQ(json_of(Value::text("a\"b\\\né")), R"("a\"b\\\né")");
  EXPECT_EQ(json_of(Value::bytes(std::string_view("\0\xff", 2))), R"("00ff")");
  EXPECT_EQ(json_of(Value::date(day)), R"("1969-12-31")");
  EXPECT_EQ(json_of(Value::datetime(std::chrono::local_days(day) + 23h + 5us)), R"("1969-12-31 23:00:00.000005")");
  EXPECT_EQ(json_of(Value::instant(std::chrono::sys_days(day) + 61s)), R"("1969-12-31 00:01:01Z")");
}

TEST(Value, RefusesWhatHasNoJsonText) {
  EXPECT_THROW(json_of(Value::real(std::numeric_limits<double>::quiet_NaN())), Error);
  EXPECT_THROW(json_of(Value::decimal(R"(1,"other":2)")), Error);
  EXPECT_THROW(json_of(Value::decimal("")), Error);
  EXPECT_THROW(json_of(Value::text("\xff")), Error);
  EXPECT_THROW(json_of(Value::date(10000y / 1 / 1)), Error);
}

}  // namespace
}  // namespace starsink
