#pragma once

#include <string>
#include <vector>

#include "starsink/config.h"
#include "starsink/error.h"
#include "starsink/schema.h"

// Checks the `sink.properties.*` options, and turns them into settings and Stream Load headers.

namespace starsink::sink {

std::vector<Error> check_load_properties(const Config& config);

/// Says why the properties do not suit a table, or returns an empty text.
std::string load_properties_problem(const Config& config, const TableSchema& schema);

/// Replaces the properties that change the sink's own behaviour, such as `partial_update`, with the matching settings.
Config with_properties_applied(Config config);

/// The value of the `timezone` header.
std::string load_time_zone_header(const Config& config);

/// The headers that every load into a target table carries.
std::vector<std::string> common_load_headers(const Config& config);

}  // namespace starsink::sink
