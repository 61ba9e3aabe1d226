#pragma once

#include <memory>

#include "sandbox/cluster.h"
#include "sandbox/net/network.h"

namespace starsink::sandbox {

std::shared_ptr<Protocol> speak_http(Connection& connection, Cluster& cluster, Node node);
std::shared_ptr<Protocol> speak_mysql(Connection& connection, Cluster& cluster, int frontend);

}  // namespace starsink::sandbox
