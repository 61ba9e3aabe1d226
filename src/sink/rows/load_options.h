#pragma once

#include <string>
#include <vector>

#include "starsink/config.h"
#include "starsink/error.h"

// What becomes of `sink.properties.*`.

namespace starsink::sink {

std::vector<Error> check_load_properties(const Config& config);

/// Turns the properties that the sink must know of, such as `partial_update`, into the settings that they stand for.
Config with_properties_applied(Config config);

/// The value of the `timezone` header.
std::string load_time_zone_header(const Config& config);

/// The headers of every load of users' rows.
std::vector<std::string> common_load_headers(const Config& config);

}  // namespace starsink::sink
