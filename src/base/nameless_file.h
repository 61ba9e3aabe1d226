#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace starsink {

/// The directory for spilled data: `configured`, or if that is empty, $TMPDIR or /var/tmp.
std::string spill_directory(const std::string& configured);

/// Opens a file that has no name, and so is gone once it is closed. Returns its descriptor, or -1 with errno set.
int open_nameless(const std::string& directory);

/// Fills `bytes` from the file. Returns 0, or an errno value, which is EIO if the file ends first.
[[nodiscard]] int read_all_at(int descriptor, uint64_t offset, std::span<std::byte> bytes);
/// Writes all of `bytes`. Returns 0, or an errno value.
[[nodiscard]] int write_all_at(int descriptor, uint64_t offset, std::span<const std::byte> bytes);

}  // namespace starsink
