#pragma once

#include <cctz/civil_time.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "change/source_type.h"
#include "pipeline/values/encoder.h"

namespace starsink::values {

/// A date, or a date and a time, as the source gave it.
struct Moment {
  enum class Special { kNone, kZero, kInfinitePast, kInfiniteFuture };

  Special special = Special::kNone;
  cctz::civil_second civil;
  int micros = 0;
  bool cut = false;           ///< There were more digits than microseconds.
  std::optional<int> offset;  ///< Seconds east of UTC, if it is an instant.
};

// Each of these throws BadValue.

/// Reads ISO 8601, SQL's form, and dates as people write them, such as "31/01/2026 3:04 PM" or "31 Jan 2026".
Moment parse_moment(std::string_view text, std::optional<DateOrder> order);
/// Reads a count of `unit` since 1970, as a wall-clock time.
Moment epoch_moment(std::string_view number, Wire unit);
/// Appends "YYYY-MM-DD", or that and " HH:MM:SS[.ffffff]".
void append_moment(std::string& out, const Moment& moment, bool with_time);
/// Appends a count of `unit` as "[-]HH:MM:SS[.fraction]".
void append_time_of_day(std::string& out, std::string_view number, Wire unit);

/// Whether it has just the form that `append_moment` writes, and is no zero date. The day may still be impossible.
bool is_plain_moment(std::string_view text, bool with_time);

inline bool is_time_unit(Wire wire) { return wire >= Wire::kDays; }

}  // namespace starsink::values
