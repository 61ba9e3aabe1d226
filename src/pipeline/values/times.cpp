#include "pipeline/values/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "base/assertion.h"
#include "base/exact_number.h"
#include "base/text.h"
#include "pipeline/values/bad_value.h"

namespace starsink::values {
namespace {

using config::DateOrder;

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr int64_t kSecondsPerDay = 86400;

/// The result for days is 1, as for seconds.
int64_t units_per_second(Wire unit) {
  STARSINK_DEBUG_ASSERT(is_time_unit(unit));
  if (unit == Wire::kMillis) return 1000;
  if (unit == Wire::kMicros) return 1'000'000;
  return unit == Wire::kNanos ? kNanosPerSecond : 1;
}

int64_t whole_count(std::string_view text) {
  if (const auto count = parse_number<int64_t>(text)) return *count;
  const auto number = parse_loose_number(text);
  if (const auto count = number ? parse_number<int64_t>(number->text()) : std::nullopt) return *count;
  throw BadValue{"is not a whole number of its time unit"};
}

/// Recognizes the counts that Debezium sends for PostgreSQL's infinite dates and timestamps.
SourceTime::Special infinity_of(int64_t count, Wire unit) {
  constexpr int64_t kFuture = 9223372036825200000;
  constexpr int64_t kPast = -9223372036832400000;
  constexpr int64_t kFutureDay = -2147472692;  // The day's number has overflowed 32 bits.
  constexpr int64_t kPastDay = -2147472691;
  const auto is = [&](int64_t day, int64_t micros) {
    return (unit == Wire::kDays && count == day) || (unit == Wire::kMillis && count == micros / 1000);
  };
  if (count >= kFuture || is(kFutureDay, kFuture)) return SourceTime::Special::kInfiniteFuture;
  return count <= kPast || is(kPastDay, kPast) ? SourceTime::Special::kInfinitePast : SourceTime::Special::kNone;
}

constexpr std::array<std::string_view, 12> kMonthNames = {"january",   "february", "march",    "april",
                                                          "may",       "june",     "july",     "august",
                                                          "september", "october",  "november", "december"};

/// Finds the fields in a date and time that a person or a spreadsheet wrote.
class WrittenDateReader {
 public:
  WrittenDateReader(std::string_view text, std::optional<DateOrder> order) : rest_(text), order_(order) {}

  DateTimeFields read() && {
    read_date();
    if (take_any("Tt ,") && !rest_.empty() && is_digit(rest_[0])) read_clock();
    read_zone();
    return fields_;
  }

 private:
  /// A year, a month or a day.
  struct DatePart {
    int number = 0;
    size_t digits = 0;  ///< 0 for a month's name.
  };

  [[noreturn]] static void not_a_date() {
    throw BadValue{"is not a date; write it as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS"};
  }

  bool take_any(std::string_view characters) {
    const size_t count = std::min(rest_.find_first_not_of(characters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  DatePart read_number() {
    const std::string_view digits = take_digits(rest_);
    const auto number = parse_number<int>(digits);
    if (!number) not_a_date();
    return {*number, digits.size()};
  }

  DatePart read_part() {
    if (!rest_.empty() && is_digit(rest_[0])) return read_number();
    const std::string name = to_lower({rest_.begin(), std::ranges::find_if_not(rest_, is_letter)});
    rest_.remove_prefix(name.size());
    const auto* month = std::ranges::find_if(kMonthNames, [&](auto full) { return full.starts_with(name); });
    if (name.size() < 3 || month == kMonthNames.end()) not_a_date();
    return {static_cast<int>(month - kMonthNames.begin()) + 1, 0};
  }

  DatePart read_next_part() {
    if (!take_any("-/., ")) not_a_date();
    return read_part();
  }

  void read_date() {
    const DatePart first = read_part();
    if (first.digits == 8 && order_ == DateOrder::kYearMonthDay) {
      return set_date({first.number / 10000, 4}, {first.number / 100 % 100, 2}, {first.number % 100, 2});
    }
    const DatePart second = read_next_part();
    const DatePart third = read_next_part();
    if (first.digits >= 4) return set_date(first, second, third);
    if (third.digits != 4) throw BadValue{"is ambiguous without a four-digit year; write it as YYYY-MM-DD"};
    day_comes_first(first, second) ? set_date(third, second, first) : set_date(third, first, second);
  }

  [[nodiscard]] bool day_comes_first(const DatePart& first, const DatePart& second) const {
    if (first.digits == 0 || second.digits == 0) return second.digits == 0;
    if (order_ == DateOrder::kYearMonthDay) throw BadValue{"does not start with its year, as source.date-order says"};
    if (order_) return order_ == DateOrder::kDayMonthYear;
    if (first.number > 12 || second.number > 12 || first.number == second.number) return first.number > 12;
    throw BadValue{"is ambiguous, as its day or its month may come first; set source.date-order"};
  }

  void set_date(const DatePart& year, const DatePart& month, const DatePart& day) {
    if (month.digits > 2 || day.digits == 0 || day.digits > 2) not_a_date();
    fields_.year = year.number;
    fields_.month = month.number;
    fields_.day = day.number;
  }

  void read_clock() {
    fields_.hour = read_number().number;
    if (!take_char(rest_, ':')) not_a_date();
    fields_.minute = read_number().number;
    if (take_char(rest_, ':')) {
      fields_.second = read_number().number;
      if (take_char(rest_, '.') || take_char(rest_, ',')) fields_.set_fraction(take_digits(rest_));
    }
    take_any(" ");
    const bool afternoon = equals_ignoring_case(rest_.substr(0, 2), "pm");
    if (!afternoon && !equals_ignoring_case(rest_.substr(0, 2), "am")) return;
    if (fields_.hour < 1 || fields_.hour > 12) not_a_date();
    fields_.hour = fields_.hour % 12 + (afternoon ? 12 : 0);
    rest_.remove_prefix(2);
  }

  void read_zone() {
    const std::string_view zone = trim(rest_);
    if (zone.empty()) return;
    if (zone.ends_with("BC")) throw BadValue{"is before the year 1, which StarRocks cannot hold"};
    fields_.utc_offset = parse_zone_suffix(zone);
    if (!fields_.utc_offset) throw BadValue{"does not end in a time or an offset such as Z or +08:00"};
  }

  std::string_view rest_;
  std::optional<DateOrder> order_;
  DateTimeFields fields_;
};

}  // namespace

SourceTime read_time_text(std::string_view text, std::optional<DateOrder> order) {
  text = trim(text);
  if (equals_ignoring_case(text, "infinity") || equals_ignoring_case(text, "+infinity")) {
    return {.special = SourceTime::Special::kInfiniteFuture};
  }
  if (equals_ignoring_case(text, "-infinity")) return {.special = SourceTime::Special::kInfinitePast};
  auto fields = DateTimeFields::parse(text);
  if (!fields) fields = WrittenDateReader(text, order).read();
  if (fields->month == 0 || fields->day == 0) {
    const DateTimeFields& f = *fields;
    const bool all_zero = std::max({f.year, f.month, f.day, f.hour, f.minute, f.second, f.micros}) == 0;
    return {.special = all_zero ? SourceTime::Special::kZero : SourceTime::Special::kPartlyZero};
  }
  const auto local = fields->local_time();
  if (!local) throw BadValue{fields->year > 9999 ? kYearOutOfRange : "is a date or time that does not exist"};
  return {.local = *local, .truncated = fields->truncated, .utc_offset = fields->utc_offset};
}

SourceTime read_epoch_time(std::string_view number, Wire unit) {
  constexpr int64_t kFarSeconds = 400'000'000'000;  // Past the year 9999, but it does not overflow as microseconds.
  // A count of seconds often has a fraction, so it is read as a whole number of nanoseconds.
  if (auto seconds = unit == Wire::kSeconds && contains(number, ".") ? parse_loose_number(number) : std::nullopt) {
    seconds->exponent += 9;
    return read_epoch_time(seconds->text(), Wire::kNanos);
  }

  const int64_t count = whole_count(number);
  if (const auto special = infinity_of(count, unit); special != SourceTime::Special::kNone) return {.special = special};
  const int64_t per_second = units_per_second(unit);
  const int64_t rest = (count % per_second + per_second) % per_second;
  const int64_t whole = count / per_second - (count % per_second < 0 ? 1 : 0);
  const int64_t step = unit == Wire::kDays ? kSecondsPerDay : 1;
  if (whole > kFarSeconds / step || whole < -kFarSeconds / step) throw BadValue{kYearOutOfRange};
  const int64_t nanos = rest * (kNanosPerSecond / per_second);
  return {.local = LocalTime(std::chrono::seconds(whole * step) + std::chrono::microseconds(nanos / 1000)),
          .truncated = nanos % 1000 != 0};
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

}  // namespace starsink::values
