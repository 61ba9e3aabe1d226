#pragma once

#include "sink/protocol/session.h"

namespace starsink::sink {

/// Throws kConfig with every problem that `check_config` finds.
void require_valid(const Config& config);

/// Connects to an FE's query port and returns the version that the server reports, or throws within seconds. It records
/// in the context whether the server lower-cases names. In multi-table mode it also checks the version, and records it.
Task<std::string> connect_to_server(Session& session);

}  // namespace starsink::sink
