#pragma once

#include <string>

namespace starsink {

/// The directory for spilled data: `configured`, or if that is empty, $TMPDIR or /var/tmp.
std::string spill_directory(const std::string& configured);

/// Opens a file that has no name, and so is gone once it is closed. Returns its descriptor, or -1 with errno set.
int open_nameless(const std::string& directory);

}  // namespace starsink
