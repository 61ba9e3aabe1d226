#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string_view>

#include "base/date_time.h"

namespace starsink {

/// Loads "UTC", an IANA zone such as "Asia/Shanghai", or a fixed offset such as "GMT-08:00" or "+05:30", which is east
/// of Greenwich when positive. No name selects the host's own zone.
std::optional<cctz::time_zone> load_time_zone(std::string_view name);

/// The time that clocks in `zone` show at `instant`.
LocalTime wall_clock(UtcTime instant, const cctz::time_zone& zone);

/// Whether clocks in `zone` showed the same time at an earlier instant, as they do for an hour after daylight saving
/// time ends. In a key column, the two instants would become one key.
bool repeats_wall_clock(UtcTime instant, const cctz::time_zone& zone);

}  // namespace starsink
