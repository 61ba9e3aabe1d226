#pragma once

#include <atomic>

#include "config/settings.h"
#include "sources/source.h"

namespace starsink::sources::kafka {

/// Under exactly-once, positions are kept in the target database, and must be read before any record is taken. If the
/// pipeline file does not show that database, this waits for a record that does, outside the group and storing
/// nothing. Throws kConfig if the records do not tell.
void scout_database(const config::Settings& settings, Host& host, const std::atomic<bool>& stopping);

}  // namespace starsink::sources::kafka
