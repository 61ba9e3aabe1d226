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

/// Precedes a MySQL `server_id`, which may end a name. A failover changes the id, so it is no part of the name proper.
inline constexpr std::string_view kServerIdMark = " #";

inline std::string_view without_server_id(std::string_view name) { return name.substr(0, name.find(kServerIdMark)); }

/// Empty if the name has none.
inline std::string_view server_id_in(std::string_view name) {
  const size_t mark = name.rfind(kServerIdMark);
  return mark == std::string_view::npos ? std::string_view() : name.substr(mark + kServerIdMark.size());
}

/// Whether the names show two servers. An empty one shows nothing, and neither does a topic beside a server's own name.
inline bool are_two_servers(std::string_view a, std::string_view b) {
  return !a.empty() && !b.empty() && a != b && a.starts_with(kTopicServerPrefix) == b.starts_with(kTopicServerPrefix);
}

}  // namespace starsink
