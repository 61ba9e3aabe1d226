#include "base/date_time.h"

#include <algorithm>
#include <cstdint>

#include "base/assertion.h"
#include "base/text.h"

namespace starsink {
namespace {

constexpr size_t kFractionDigits = 6;

void put_digits(char* at, int width, int64_t number) {
  for (; width > 0; number /= 10) at[--width] = static_cast<char>('0' + number % 10);
}

}  // namespace

std::optional<DateTimeFields> DateTimeFields::parse(std::string_view text) {
  constexpr size_t kDateSize = 10;
  constexpr size_t kTimeSize = 9;  // With the space or T before it.
  bool all_digits = true;
  const auto two_digits = [&](size_t at) {
    all_digits = all_digits && is_digit(text[at]) && is_digit(text[at + 1]);
    return (text[at] - '0') * 10 + (text[at + 1] - '0');
  };
  if (text.size() < kDateSize || text[4] != '-' || text[7] != '-') return std::nullopt;
  DateTimeFields fields;
  fields.year = two_digits(0) * 100 + two_digits(2);
  fields.month = two_digits(5);
  fields.day = two_digits(8);
  text.remove_prefix(kDateSize);
  if (text.size() >= kTimeSize && (text[0] == ' ' || text[0] == 'T') && text[3] == ':' && text[6] == ':') {
    fields.hour = two_digits(1);
    fields.minute = two_digits(4);
    fields.second = two_digits(7);
    text.remove_prefix(kTimeSize);
    if (take_char(text, '.')) {
      const std::string_view fraction = take_digits(text);
      if (fraction.empty()) return std::nullopt;
      fields.set_fraction(fraction);
    }
  }
  if (!all_digits || (!text.empty() && !(fields.utc_offset = parse_zone_suffix(text)))) return std::nullopt;
  return fields;
}

void DateTimeFields::set_fraction(std::string_view digits) {
  micros = 0;
  for (size_t i = 0; i < kFractionDigits; ++i) micros = micros * 10 + (i < digits.size() ? digits[i] - '0' : 0);
  truncated = digits.find_first_not_of('0', kFractionDigits) != std::string_view::npos;
}

std::optional<LocalTime> DateTimeFields::local_time() const {
  namespace chrono = std::chrono;
  STARSINK_DEBUG_ASSERT(std::min({year, month, day, hour, minute, second}) >= 0);
  // The calendar types keep only the low bits of a number, so the ranges are checked first.
  if (year > static_cast<int>(chrono::year::max()) || month > 12 || day > 31) return std::nullopt;
  const chrono::year_month_day date = chrono::year(year) / month / day;
  if (!date.ok() || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  return chrono::local_days(date) + chrono::seconds(hour * 3600 + minute * 60 + second) + chrono::microseconds(micros);
}

std::optional<int> parse_utc_offset(std::string_view text) {
  constexpr int kMaxOffset = 18 * 3600;
  if (text.size() < 2 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const int sign = text[0] == '-' ? -1 : 1;
  text.remove_prefix(1);
  int seconds = 0;
  for (int unit = 3600; unit >= 1 && !text.empty(); unit /= 60) {
    const bool hours = unit == 3600;
    if (!hours && text[0] == ':') text.remove_prefix(1);
    const size_t digits = hours && (text.size() == 1 || text[1] == ':') ? 1 : 2;
    const auto number = text.size() < digits ? std::nullopt : parse_number<uint8_t>(text.substr(0, digits));
    if (!number || *number > 59) return std::nullopt;
    seconds += *number * unit;
    text.remove_prefix(digits);
  }
  if (!text.empty() || seconds > kMaxOffset) return std::nullopt;
  return sign * seconds;
}

std::optional<int> parse_zone_suffix(std::string_view text) {
  text = trim(text);
  if (text.ends_with(']')) text = text.substr(0, text.find('['));
  if (text == "Z" || text == "z" || text == "UTC" || text == "GMT") return 0;
  if (text.starts_with("UTC") || text.starts_with("GMT")) text.remove_prefix(3);
  return parse_utc_offset(text);
}

bool append_json_time(std::string& out, LocalTime time, bool with_time) {
  if (time < kEarliestTime || time > kLatestTime) return false;
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  char text[] = "\"0000-00-00 00:00:00.000000";
  put_digits(text + 1, 4, static_cast<int>(date.year()));
  put_digits(text + 6, 2, static_cast<unsigned>(date.month()));
  put_digits(text + 9, 2, static_cast<unsigned>(date.day()));
  put_digits(text + 12, 2, clock.hours().count());
  put_digits(text + 15, 2, clock.minutes().count());
  put_digits(text + 18, 2, clock.seconds().count());
  put_digits(text + 21, kFractionDigits, clock.subseconds().count());
  out.append(text, !with_time ? 11 : (clock.subseconds().count() == 0 ? 20 : 27));
  out += '"';
  return true;
}

}  // namespace starsink
