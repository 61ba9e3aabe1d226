#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "transport/io.h"

namespace starsink::transport {

/// libcurl and the MySQL client library keep a timeout as milliseconds in an int, so longer ones are cut to this.
inline constexpr Duration kLongestSocketTimeout = std::chrono::days(24);

struct HttpOptions {
  Duration connect_timeout{};
  size_t max_in_flight = 1;
  std::string proxy;
  std::string ca_file;
  bool verify_tls = true;
};

struct SqlOptions {
  std::vector<std::string> hosts;  ///< "host:port", tried in turn.
  Duration connect_timeout{};
  Duration read_timeout{};
  bool tls = false;  ///< Always verified.
  std::string ca_file;
};

}  // namespace starsink::transport
