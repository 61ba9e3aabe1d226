#pragma once

#include <string>
#include <string_view>

namespace starsink::sandbox {

/// `name` is in lower case.
bool is_known_compression(std::string_view name);
/// Unpacks the first frame of `packed`, and drops what follows it, as a BE does. Throws Error.
std::string decompress(std::string_view name, std::string_view packed);

}  // namespace starsink::sandbox
