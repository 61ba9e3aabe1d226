#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string_view>

namespace starsink {

/// Finds "UTC", an IANA name such as "Asia/Shanghai", or an offset such as "GMT-08:00" or "+05:30", which is east of
/// Greenwich when positive. Never the host's own zone.
std::optional<cctz::time_zone> load_time_zone(std::string_view name);

/// The seconds east of UTC that "+08", "-0330", "+5:45" or "+00:53:28" stands for.
std::optional<int> parse_utc_offset(std::string_view text);

}  // namespace starsink
