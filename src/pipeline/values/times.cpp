#include "pipeline/values/times.h"

#include <fmt/format.h>

#include <cstdlib>

#include "base/text.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/numbers.h"

namespace starsink::values {
namespace {

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr int64_t kSecondsPerDay = 86400;
constexpr const char* kOutOfRange = "is outside the years 0000 to 9999 that StarRocks can hold";

int64_t units_per_second(Wire unit) {
  if (unit == Wire::kMillis) return 1000;
  if (unit == Wire::kMicros) return 1'000'000;
  return unit == Wire::kNanos ? kNanosPerSecond : 1;
}

int64_t whole_count(std::string_view text) {
  if (const auto count = parse_number<int64_t>(text)) return *count;
  const auto number = Decimal::parse(text);
  if (const auto count = number ? parse_number<int64_t>(number->text()) : std::nullopt) return *count;
  throw BadValue{"is not a whole number of its time unit"};
}

/// Debezium's stand-ins for PostgreSQL's infinite timestamps.
Moment::Special infinity_of(int64_t count) {
  constexpr int64_t kFuture = 9223372036825200000;
  constexpr int64_t kPast = -9223372036832400000;
  if (count >= kFuture) return Moment::Special::kInfiniteFuture;
  return count <= kPast ? Moment::Special::kInfinitePast : Moment::Special::kNone;
}

void put_digits(char* at, int width, int64_t number) {
  for (; width > 0; number /= 10) at[--width] = static_cast<char>('0' + number % 10);
}

}  // namespace

Moment epoch_moment(std::string_view number, Wire unit) {
  constexpr int64_t kFarSeconds = 400'000'000'000;  // Past the year 9999, and safe to reckon with.
  // Seconds often have a fraction, which moving the point makes whole.
  const auto point = unit == Wire::kSeconds && contains(number, ".") ? Decimal::parse(number) : std::nullopt;
  if (point) return epoch_moment(Decimal{point->negative, point->digits, point->exponent + 9}.text(), Wire::kNanos);

  const int64_t count = whole_count(number);
  Moment moment{.special = infinity_of(count)};
  if (moment.special != Moment::Special::kNone) return moment;
  const int64_t per_second = units_per_second(unit);
  const int64_t rest = (count % per_second + per_second) % per_second;
  const int64_t whole = count / per_second - (count % per_second < 0 ? 1 : 0);
  const int64_t step = unit == Wire::kDays ? kSecondsPerDay : 1;
  if (whole > kFarSeconds / step || whole < -kFarSeconds / step) throw BadValue{kOutOfRange};
  const int64_t nanos = rest * (kNanosPerSecond / per_second);
  moment.civil = cctz::civil_second(1970) + whole * step;
  moment.micros = static_cast<int>(nanos / 1000);
  moment.cut = nanos % 1000 != 0;
  return moment;
}

void append_moment(std::string& out, const Moment& moment, bool with_time) {
  const cctz::civil_second& civil = moment.civil;
  if (civil.year() < 0 || civil.year() > 9999) throw BadValue{kOutOfRange};
  char text[] = "0000-00-00 00:00:00.000000";
  put_digits(text, 4, civil.year());
  put_digits(text + 5, 2, civil.month());
  put_digits(text + 8, 2, civil.day());
  put_digits(text + 11, 2, civil.hour());
  put_digits(text + 14, 2, civil.minute());
  put_digits(text + 17, 2, civil.second());
  put_digits(text + 20, 6, moment.micros);
  out.append(text, !with_time ? 10 : (moment.micros == 0 ? 19 : 26));
}

void append_time_of_day(std::string& out, std::string_view number, Wire unit) {
  const int64_t count = whole_count(number);
  const int64_t per_second = units_per_second(unit);
  const int64_t seconds = std::abs(count / per_second);
  out += fmt::format("{}{:02}:{:02}:{:02}", count < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (const int64_t rest = std::abs(count % per_second); rest != 0) {
    out += '.' + std::to_string(per_second + rest).substr(1);
  }
}

bool is_plain_moment(std::string_view text, bool with_time) {
  constexpr std::string_view kForm = "0000-00-00 00:00:00.000000";
  if (with_time ? (text.size() < 19 || text.size() == 20 || text.size() > kForm.size()) : text.size() != 10)
    return false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (kForm[i] == '0' ? !is_digit(text[i]) : text[i] != kForm[i]) return false;
  }
  return text.substr(5, 2) != "00" && text.substr(8, 2) != "00";
}

}  // namespace starsink::values
