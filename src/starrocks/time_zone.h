#pragma once

#include <optional>
#include <string_view>

#include "base/time_zone.h"

namespace starsink::starrocks {

/// Returns the time zone that the server means by `name`. It takes CST and PRC for China's time zone.
inline std::optional<cctz::time_zone> server_time_zone(std::string_view name) {
  return load_time_zone(name == "CST" || name == "PRC" ? "Asia/Shanghai" : name);
}

}  // namespace starsink::starrocks
