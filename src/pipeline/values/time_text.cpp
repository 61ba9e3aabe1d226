// Reads dates and times from text.

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "base/time_zone.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/times.h"

namespace starsink::values {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames = {"january",   "february", "march",    "april",
                                                          "may",       "june",     "july",     "august",
                                                          "september", "october",  "november", "december"};

class MomentParser {
 public:
  MomentParser(std::string_view text, std::optional<DateOrder> order) : rest_(text), order_(order) {}

  Moment parse() {
    read_date();
    if (take_any("Tt ,") && !rest_.empty() && is_digit(rest_[0])) read_time();
    read_zone();
    if (month_ == 0 || day_ == 0) return {.special = Moment::Special::kZero};
    moment_.civil = cctz::civil_second(year_, month_, day_, hour_, minute_, second_);
    if (month_ > 12 || moment_.civil.day() != day_ || hour_ > 23 || minute_ > 59 || second_ > 59) {
      throw BadValue{"is a date or time that does not exist"};
    }
    return moment_;
  }

 private:
  struct Part {
    int number = 0;
    size_t digits = 0;  ///< None for a month's name.
  };

  [[noreturn]] static void not_a_date() {
    throw BadValue{"is not a date; write it as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS"};
  }

  bool take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool take_any(std::string_view characters) {
    const size_t count = std::min(rest_.find_first_not_of(characters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  std::string_view take_while(bool (*matches)(char)) {
    const auto count = static_cast<size_t>(std::find_if_not(rest_.begin(), rest_.end(), matches) - rest_.begin());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  Part read_number() {
    const std::string_view digits = take_while(is_digit);
    const auto number = parse_number<int>(digits);
    if (!number) not_a_date();
    return {*number, digits.size()};
  }

  Part read_part() {
    if (!rest_.empty() && is_digit(rest_[0])) return read_number();
    const std::string name = to_lower(take_while([](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }));
    const auto* month = std::ranges::find_if(kMonthNames, [&](auto full) { return full.starts_with(name); });
    if (name.size() < 3 || month == kMonthNames.end()) not_a_date();
    return {static_cast<int>(month - kMonthNames.begin()) + 1, 0};
  }

  Part read_next_part() {
    if (!take_any("-/., ")) not_a_date();
    return read_part();
  }

  void read_date() {
    const Part first = read_part();
    if (first.digits == 8 && order_ == DateOrder::kYearMonthDay) {
      return set_date({first.number / 10000, 4}, {first.number / 100 % 100, 2}, {first.number % 100, 2});
    }
    const Part second = read_next_part();
    const Part third = read_next_part();
    if (first.digits >= 4) return set_date(first, second, third);
    if (third.digits != 4) throw BadValue{"is ambiguous without a four-digit year; write it as YYYY-MM-DD"};
    day_comes_first(first, second) ? set_date(third, second, first) : set_date(third, first, second);
  }

  [[nodiscard]] bool day_comes_first(const Part& first, const Part& second) const {
    if (first.digits == 0 || second.digits == 0) return second.digits == 0;
    if (order_ == DateOrder::kYearMonthDay) throw BadValue{"does not start with its year, as source.date-order says"};
    if (order_) return order_ == DateOrder::kDayMonthYear;
    if (first.number > 12 || second.number > 12 || first.number == second.number) return first.number > 12;
    throw BadValue{"is ambiguous, as its day or its month may come first; set source.date-order"};
  }

  void set_date(const Part& year, const Part& month, const Part& day) {
    if (month.digits > 2 || day.digits == 0 || day.digits > 2) not_a_date();
    year_ = year.number;
    month_ = month.number;
    day_ = day.number;
  }

  void read_time() {
    hour_ = read_number().number;
    if (!take(':')) not_a_date();
    minute_ = read_number().number;
    if (take(':')) {
      second_ = read_number().number;
      if (take('.') || take(',')) read_fraction();
    }
    take_any(" ");
    const bool afternoon = equals_ignoring_case(rest_.substr(0, 2), "pm");
    if (!afternoon && !equals_ignoring_case(rest_.substr(0, 2), "am")) return;
    if (hour_ < 1 || hour_ > 12) not_a_date();
    hour_ = hour_ % 12 + (afternoon ? 12 : 0);
    rest_.remove_prefix(2);
  }

  void read_fraction() {
    constexpr size_t kKeptDigits = 6;
    const std::string_view digits = take_while(is_digit);
    for (size_t i = 0; i < kKeptDigits; ++i)
      moment_.micros = moment_.micros * 10 + (i < digits.size() ? digits[i] - '0' : 0);
    moment_.cut = digits.find_first_not_of('0', kKeptDigits) != std::string_view::npos;
  }

  void read_zone() {
    std::string_view zone = trim(rest_);
    if (zone.empty()) return;
    if (zone.ends_with("BC")) throw BadValue{"is before the year 1, which StarRocks cannot hold"};
    if (zone.ends_with(']')) zone = zone.substr(0, zone.find('['));  // Java adds the zone's name.
    const bool utc = zone == "Z" || zone == "z" || zone == "UTC" || zone == "GMT";
    if (zone.starts_with("UTC") || zone.starts_with("GMT")) zone.remove_prefix(3);
    moment_.offset = utc ? 0 : parse_utc_offset(zone);
    if (!moment_.offset) throw BadValue{"does not end in a time or an offset such as Z or +08:00"};
  }

  std::string_view rest_;
  std::optional<DateOrder> order_;
  Moment moment_;
  int year_ = 0;
  int month_ = 0;
  int day_ = 0;
  int hour_ = 0;
  int minute_ = 0;
  int second_ = 0;
};

}  // namespace

Moment parse_moment(std::string_view text, std::optional<DateOrder> order) {
  text = trim(text);
  if (equals_ignoring_case(text, "infinity") || equals_ignoring_case(text, "+infinity")) {
    return {.special = Moment::Special::kInfiniteFuture};
  }
  if (equals_ignoring_case(text, "-infinity")) return {.special = Moment::Special::kInfinitePast};
  return MomentParser(text, order).parse();
}

}  // namespace starsink::values
