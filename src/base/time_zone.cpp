#include "base/time_zone.h"

#include <algorithm>
#include <string>

namespace starsink {

std::optional<cctz::time_zone> load_time_zone(std::string_view name) {
  std::string_view offset = name;
  if (name.starts_with("GMT") || name.starts_with("UTC")) offset.remove_prefix(3);
  if (!name.empty() && (offset.empty() || name == "Z")) return cctz::utc_time_zone();
  if (const auto seconds = parse_utc_offset(offset)) return cctz::fixed_time_zone(cctz::seconds(*seconds));

  // cctz would also load "localtime" or a file's path. An IANA name starts with a capital letter and has no dot.
  const bool iana = !name.empty() && name[0] >= 'A' && name[0] <= 'Z' &&
                    std::none_of(name.begin(), name.end(), [](char c) { return c == '.' || c == '\0'; });
  cctz::time_zone zone;
  if (!iana || !cctz::load_time_zone(std::string(name), &zone)) return std::nullopt;
  return zone;
}

LocalTime wall_clock(UtcTime instant, const cctz::time_zone& zone) {
  const int utc_offset = zone.lookup(std::chrono::floor<cctz::seconds>(instant)).offset;
  return LocalTime(instant.time_since_epoch() + std::chrono::seconds(utc_offset));
}

bool repeats_wall_clock(UtcTime instant, const cctz::time_zone& zone) {
  const auto second = std::chrono::floor<cctz::seconds>(instant);
  return zone.lookup(cctz::convert(second, zone)).pre != second;
}

}  // namespace starsink
