#pragma once

#include <string>
#include <string_view>

// The values of `Shape::server`.

namespace starsink {

/// No server's own name starts with this, since Debezium allows no space in one.
inline constexpr std::string_view kTopicServerPrefix = "topic ";

/// Stands in for the name of a server whose records give none. A connector writes each table to one Kafka topic, so a
/// table that is in two topics comes from two servers.
inline std::string server_of_topic(std::string_view topic) { return std::string(kTopicServerPrefix).append(topic); }

/// Whether the names show two servers. An empty one shows nothing, and neither does a topic beside a server's own name.
inline bool are_two_servers(std::string_view a, std::string_view b) {
  return !a.empty() && !b.empty() && a != b && a.starts_with(kTopicServerPrefix) == b.starts_with(kTopicServerPrefix);
}

}  // namespace starsink
