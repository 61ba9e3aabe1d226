#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/date_time.h"
#include "change/source_type.h"
#include "config/settings.h"

namespace starsink::values {

/// A date, or a date and time, as the source gave it: before any change of time zone.
struct SourceTime {
  /// MySQL's zero date, its dates without a month or a day, and PostgreSQL's infinities, for which the other fields are
  /// unset.
  enum class Special { kNone, kZero, kPartlyZero, kInfinitePast, kInfiniteFuture };

  Special special = Special::kNone;
  LocalTime local;
  bool truncated = false;         ///< Digits past the microsecond were dropped.
  std::optional<int> utc_offset;  ///< Seconds east of UTC, if the source named a zone.
};

inline constexpr const char* kYearOutOfRange = "is outside the years 0000 to 9999 that StarRocks can hold";

// These three functions throw BadValue.

/// Reads what `DateTimeFields::parse` reads, and also dates as people write them, such as "31/01/2026 3:04 PM" or
/// "31 Jan 2026". `order` is the setting `source.date-order`.
SourceTime read_time_text(std::string_view text, std::optional<config::DateOrder> order);
/// Reads a count of `unit` since 1970-01-01 00:00:00.
SourceTime read_epoch_time(std::string_view number, Wire unit);
/// Appends a count of `unit` as "[-]HH:MM:SS[.fraction]".
void append_time_of_day(std::string& out, std::string_view number, Wire unit);

inline bool is_time_unit(Wire wire) { return wire >= Wire::kDays; }

}  // namespace starsink::values
