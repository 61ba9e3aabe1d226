#pragma once

#include <map>
#include <string>

#include "sandbox/world.h"

namespace starsink::sandbox {

/// The system variables, by their names in lower case. Each is the same for every session.
std::map<std::string, std::string> system_variables(const World& world);

}  // namespace starsink::sandbox
