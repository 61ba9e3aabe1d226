#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace starsink {

/// A system's whole bundle of CA certificates takes about 200 kB.
inline constexpr size_t kLargestCertificateFile = size_t{16} << 20;

/// Returns a file's content, or nothing if it cannot be read or has more than `limit` bytes. Throws kExhausted if the
/// process has no descriptor for it.
std::optional<std::string> read_small_file(const std::string& path, size_t limit);

/// Follows symbolic links. It is false for a missing file.
bool is_regular_file(const std::string& path);

}  // namespace starsink
