#include "base/date_time.h"

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "base/time_zone.h"

namespace starsink {
namespace {

UtcTime parsed_instant(std::string_view text) {
  const DateTimeFields fields = DateTimeFields::parse(text).value();
  return instant_of(fields.local_time().value(), fields.utc_offset.value());
}

std::string shown_in(std::string_view zone, std::string_view text) {
  std::string json;
  return append_json_time(json, wall_clock(parsed_instant(text), load_time_zone(zone).value()), true) ? json : "none";
}

TEST(DateTime, OnlyTheIsoAndSqlSpellingsAreParsed) {
  for (const char* text : {"2026-01-31", "2026-01-31 08:00:00", "2026-01-31T08:00:00.5", "2026-01-31T08:00:00 GMT+8"})
    EXPECT_TRUE(DateTimeFields::parse(text)) << text;
  for (const char* text : {"", "2026-1-31", "2026-01-31 ", "2026-01-31 08:00", "2026-01-31 08:00:00.", "2026-01-3x"})
    EXPECT_FALSE(DateTimeFields::parse(text)) << text;
}

TEST(DateTime, ATimeThatTheCalendarLacksHasNoLocalTime) {
  EXPECT_TRUE(DateTimeFields::parse("2024-02-29").value().local_time());
  for (const char* text : {"2023-02-29", "2026-00-01", "2026-13-01", "2026-01-31 24:00:00", "2026-01-31 23:59:60"})
    EXPECT_FALSE(DateTimeFields::parse(text).value().local_time()) << text;
}

TEST(DateTime, DigitsPastTheMicrosecondAreReported) {
  EXPECT_FALSE(DateTimeFields::parse("2026-01-31 08:00:00.123456000").value().truncated);
  EXPECT_TRUE(DateTimeFields::parse("2026-01-31 08:00:00.123456001").value().truncated);
}

TEST(DateTime, AnInstantIsShownInAZone) {
  EXPECT_EQ(shown_in("Asia/Shanghai", "2026-01-31T20:00:00.5Z"), R"("2026-02-01 04:00:00.500000")");
  EXPECT_EQ(shown_in("UTC", "1969-12-31 23:59:59.999999-03:30"), R"("1970-01-01 03:29:59.999999")");
  EXPECT_EQ(shown_in("+01:00", "9999-12-31 23:00:00Z"), "none");
}

TEST(DateTime, OnlyTheSecondPassThroughAnHourRepeats) {
  const cctz::time_zone zone = load_time_zone("America/New_York").value();
  EXPECT_FALSE(repeats_wall_clock(parsed_instant("2025-11-02 01:30:00-04:00"), zone));
  EXPECT_TRUE(repeats_wall_clock(parsed_instant("2025-11-02 01:30:00-05:00"), zone));
}

}  // namespace
}  // namespace starsink
