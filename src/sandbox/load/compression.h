#pragma once

#include <string>
#include <string_view>

namespace starsink::sandbox {

/// `name` is in lower case.
bool is_known_compression(std::string_view name);
/// Decompresses the first frame of `packed` and ignores the rest, as a BE does. Throws Error if the frame is invalid.
std::string decompress(std::string_view name, std::string_view packed);

}  // namespace starsink::sandbox
