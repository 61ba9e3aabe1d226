#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "config/settings.h"

namespace starsink::sources::kafka {

using Properties = std::map<std::string, std::string>;

/// Returns the properties for librdkafka. The user's override starsink's defaults, but not the reserved properties on
/// which its guarantees depend.
Properties effective_properties(const config::Settings& settings);

/// Returns a message for each setting that the Kafka source does not support. See also `property_problems`.
std::vector<std::string> setting_problems(const config::Settings& settings);

/// Maps each property that names a certificate or key to a hash of that file, or to 0 if it cannot be read.
std::map<std::string, uint64_t> tls_file_hashes(const config::KafkaSettings& settings);

}  // namespace starsink::sources::kafka
