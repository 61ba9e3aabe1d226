#include <gtest/gtest.h>

#include "formats/format.h"

namespace starsink::test {
namespace {

TEST(SourceTimes, AreReadFromEachFormatThatHasThem) {
  const auto time_in = [](const char* format, std::string_view record) {
    return formats::format_named(format).source_time(record);
  };
  const UtcTime made(std::chrono::seconds(1'700'000'000));
  EXPECT_EQ(time_in("debezium-json", R"({"ts_ms":5,"source":{"ts_ms":1700000000000}})"), made);
  EXPECT_EQ(time_in("debezium-json", R"({"schema":{},"payload":{"source":{"ts_ms":1700000000000}}})"), made);
  EXPECT_EQ(time_in("canal-json", R"({"ts":5,"es":1700000000000})"), made);
  EXPECT_EQ(time_in("maxwell-json", R"({"ts":1700000000})"), made);
  EXPECT_EQ(time_in("maxwell-json", R"({"ts":1700000000000,"sql":"DROP TABLE t"})"), made);
  EXPECT_EQ(time_in("wal2json", R"({"action":"B","timestamp":"2023-11-15 03:43:20.000000+05:30"})"), made);
  for (const char* format : {"debezium-json", "canal-json", "maxwell-json", "wal2json"}) {
    for (const char* record : {"", "null", "{", R"({"source":3,"es":"x","ts":-1,"timestamp":"soon"})",
                               R"({"source":{"ts_ms":0},"es":9223372036854775807,"ts":99999999999,"timestamp":5})"}) {
      EXPECT_EQ(time_in(format, record), std::nullopt) << format << ' ' << record;
    }
  }
}

}  // namespace
}  // namespace starsink::test
