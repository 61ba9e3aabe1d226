#pragma once

#include <string>

namespace starsink::sandbox {

/// Throws the server's Error unless `zone` is a name, an offset such as +08:00, CST or PRC.
void check_time_zone(const std::string& zone);
/// Returns the current time in `zone` as DATETIME text, with its fraction cut to `precision` digits.
std::string current_timestamp(const std::string& zone, int precision = 0);

}  // namespace starsink::sandbox
