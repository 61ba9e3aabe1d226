#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/config.h"
#include "transport/sql_worker.h"

namespace starsink::starrocks {

// These throw kConfig on a malformed address, and the first also on TLS that is half set.
transport::SqlOptions sql_options(const Config& config);
/// Each FE as "http://host:port" or "https://host:port".
std::vector<std::string> front_ends(const Config& config);

/// The entries of a JDBC URL's host list, unchecked.
std::vector<std::string> jdbc_hosts(std::string_view jdbc_url);
/// The "host:port" of an HTTP URL; empty if the URL is malformed.
std::string authority_of(std::string_view url);

/// Returns the URL to request when the server at `from` redirects to `location`, with the rewrites applied; empty if
/// `location` is malformed. Servers always write "http", so a request that used TLS keeps using it.
std::string follow(std::string_view from, std::string_view location,
                   const std::map<std::string, std::string>& rewrites);

}  // namespace starsink::starrocks
