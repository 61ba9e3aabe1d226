#include "starsink/value.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <iterator>

#include "base/json_cursor.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink {
namespace {

using std::chrono::microseconds;

[[noreturn]] void refuse_value(const std::string& reason) { throw Error(ErrorKind::kBadData, reason); }

void append_day(std::string& out, int64_t days_since_1970) {
  constexpr int64_t kFirstDay = -719'528;  // 0000-01-01
  constexpr int64_t kLastDay = 2'932'896;  // 9999-12-31
  if (days_since_1970 < kFirstDay || days_since_1970 > kLastDay) {
    refuse_value("the date lies outside the years 0000 to 9999, which are all that StarRocks stores");
  }
  const std::chrono::year_month_day day{std::chrono::sys_days(std::chrono::days(days_since_1970))};
  fmt::format_to(std::back_inserter(out), "{:04}-{:02}-{:02}", static_cast<int>(day.year()),
                 static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
}

void append_day_and_clock(std::string& out, microseconds since_1970) {
  const auto day = std::chrono::floor<std::chrono::days>(since_1970);
  append_day(out, day.count());
  const std::chrono::hh_mm_ss clock(since_1970 - day);
  fmt::format_to(std::back_inserter(out), " {:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(),
                 clock.seconds().count());
  if (clock.subseconds().count() != 0) fmt::format_to(std::back_inserter(out), ".{:06}", clock.subseconds().count());
}

}  // namespace

Value Value::real(double value) { return {Kind::kReal, std::bit_cast<int64_t>(value)}; }

void Value::append_json(std::string& out) const {
  switch (kind()) {
    case Kind::kJson:
      out += view();
      return;
    case Kind::kNull:
      out += "null";
      return;
    case Kind::kBoolean:
      out += payload_ != 0 ? "true" : "false";
      return;
    case Kind::kInteger:
      fmt::format_to(std::back_inserter(out), "{}", payload_);
      return;
    case Kind::kReal: {
      const auto number = std::bit_cast<double>(payload_);
      if (!std::isfinite(number)) refuse_value("the number is NaN or infinite, which StarRocks cannot store");
      fmt::format_to(std::back_inserter(out), "{}", number);
      return;
    }
    case Kind::kDecimal:
      if (view().find_first_not_of("0123456789+-.eE") != std::string_view::npos || !is_json(view())) {
        refuse_value("the decimal is not a number; write it like -12.50");
      }
      out += view();
      return;
    case Kind::kText:
      if (!is_utf8(view())) refuse_value("the text is not UTF-8; convert it, or pass it as bytes");
      append_json_string(out, view());
      return;
    case Kind::kBytes:
      out += '"';
      for (const char byte : view()) fmt::format_to(std::back_inserter(out), "{:02x}", static_cast<uint8_t>(byte));
      out += '"';
      return;
    case Kind::kDate:
      out += '"';
      append_day(out, payload_);
      out += '"';
      return;
    case Kind::kDateTime:
    case Kind::kInstant:
      out += '"';
      append_day_and_clock(out, microseconds(payload_));
      out += kind() == Kind::kInstant ? "Z\"" : "\"";
      return;
  }
}

}  // namespace starsink
