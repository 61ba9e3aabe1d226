#pragma once

#include <cstdint>

#include "config/settings.h"
#include "sources/connector.h"

namespace starsink::sources::file {

/// See `Connector::survey`. A file is read past bad records, but not past any other problem.
Survey survey_files(const config::Settings& settings, uint64_t max_records);

}  // namespace starsink::sources::file
