#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "transport/io.h"

namespace starsink::transport {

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
