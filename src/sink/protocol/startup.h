#pragma once

#include "sink/protocol/session.h"

namespace starsink::sink {

/// Throws the first problem that `check_config` finds, with the others in its message.
void demand_valid(const Config& config);

/// Reaches the FE's query port within seconds, or throws. In multi-table mode it checks the server's version, and sets
/// it in the context, which also learns how the server treats the letter case of names.
Task<std::string> greet_server(Session& session);

}  // namespace starsink::sink
