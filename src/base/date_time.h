#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace starsink {

/// A date and time as a wall clock shows it, with no time zone. This is what a DATETIME column stores.
using LocalTime = std::chrono::local_time<std::chrono::microseconds>;
/// A point in time. `wall_clock` in time_zone.h turns it into a LocalTime.
using UtcTime = std::chrono::sys_time<std::chrono::microseconds>;

/// The fields of a date and time as they were written. They can name a day that does not exist, such as 30 February.
struct DateTimeFields {
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int micros = 0;
  bool truncated = false;         ///< The fraction had a digit other than 0 after its sixth.
  std::optional<int> utc_offset;  ///< Seconds east of UTC, if the text ends in a zone.

  /// Reads "YYYY-MM-DD", optionally followed by a space or a T and "HH:MM:SS[.fraction]", and then optionally by a zone
  /// that `parse_zone_suffix` accepts. Returns nullopt for any other text.
  static std::optional<DateTimeFields> parse(std::string_view text);

  /// Sets `micros` and `truncated` from the digits after the decimal point.
  void set_fraction(std::string_view digits);

  /// The time that the fields show, ignoring `utc_offset`. Returns nullopt if the calendar has no such time.
  [[nodiscard]] std::optional<LocalTime> local_time() const;
};

/// The seconds east of UTC that "+08", "-0330", "+5:45" or "+00:53:28" stands for.
std::optional<int> parse_utc_offset(std::string_view text);
/// Likewise for the zone after a time, which may also be "Z", "UTC", "GMT+8" or Java's "+01:00[Europe/Paris]".
std::optional<int> parse_zone_suffix(std::string_view text);

/// The instant at which a clock that is `utc_offset` seconds east of UTC shows `time`.
inline UtcTime instant_of(LocalTime time, int utc_offset) {
  return UtcTime(time.time_since_epoch() - std::chrono::seconds(utc_offset));
}

inline bool is_midnight(LocalTime time) { return time == std::chrono::floor<std::chrono::days>(time); }

// The first and the last time that StarRocks can store.
inline constexpr LocalTime kEarliestTime = std::chrono::local_days(std::chrono::year(0) / 1 / 1);
inline constexpr LocalTime kLatestTime =
    std::chrono::local_days(std::chrono::year(10000) / 1 / 1) - std::chrono::microseconds(1);

/// Appends the JSON string "YYYY-MM-DD", or "YYYY-MM-DD HH:MM:SS[.ffffff]" if `with_time` is set. Returns false, and
/// appends nothing, if the time is outside the years 0000 to 9999.
[[nodiscard]] bool append_json_time(std::string& out, LocalTime time, bool with_time);

}  // namespace starsink
