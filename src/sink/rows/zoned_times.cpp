#include "sink/rows/zoned_times.h"

#include "base/date_time.h"
#include "base/json_cursor.h"
#include "base/time_zone.h"

namespace starsink::sink {
namespace {

/// Returns nullopt unless the value is a time with a zone and no digits past the microsecond.
std::optional<UtcTime> read_zoned_time(std::string_view json) {
  const auto fields = is_string(json) ? DateTimeFields::parse(json.substr(1, json.size() - 2)) : std::nullopt;
  const auto time = fields && fields->utc_offset && !fields->truncated ? fields->local_time() : std::nullopt;
  return time ? std::optional(instant_of(*time, *fields->utc_offset)) : std::nullopt;
}

/// A cheap test that spares most times without a zone from being parsed.
bool may_have_zone(std::string_view json) {
  // A date has two hyphens. A zone has a third one, a plus sign, or a letter other than T.
  int hyphens = 0;
  for (const char c : json) {
    if (c == '"') hyphens = 0;
    if (c == '+' || (c == '-' && ++hyphens > 2) || (c >= 'A' && c != 'T' && c != '[' && c != ']')) return true;
  }
  return false;
}

}  // namespace

std::optional<ConvertedTimes> convert_zoned_times(std::string_view json, const cctz::time_zone& zone) {
  if (!may_have_zone(json) || !is_json(json)) return std::nullopt;
  ConvertedTimes result;
  bool converted = false;
  for (JsonCursor cursor(json); cursor.peek() != '\0';) {
    if (const char next = cursor.peek(); next == '[' || next == ']' || next == ',') {
      cursor.take(next);
      result.json += next;
      continue;
    }
    const std::string_view value = cursor.value();
    const auto instant = read_zoned_time(value);
    if (instant && append_json_time(result.json, wall_clock(*instant, zone), true)) {
      converted = true;
      result.is_ambiguous = result.is_ambiguous || repeats_wall_clock(*instant, zone);
    } else {
      result.json += value;
    }
  }
  return converted ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace starsink::sink
