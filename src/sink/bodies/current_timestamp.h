#pragma once

#include <string>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// What the server would store now for a column's DEFAULT CURRENT_TIMESTAMP, as "YYYY-MM-DD HH:MM:SS[.fff]".
Task<std::string> current_timestamp_for(Session& session, const Column& column);

}  // namespace starsink::sink
