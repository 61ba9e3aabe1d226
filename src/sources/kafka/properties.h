#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/settings.h"

namespace starsink::sources::kafka {

using Properties = std::map<std::string, std::string>;

/// What librdkafka is given: our defaults, the user's properties over them, and those that the guarantees rest on.
Properties effective_properties(const config::Settings& settings);

/// Each setting that the Kafka source cannot serve, with its remedy. librdkafka has the further checks on properties.
std::vector<std::string> setting_problems(const config::Settings& settings);

}  // namespace starsink::sources::kafka
