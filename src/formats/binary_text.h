#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace starsink::formats {

std::string to_base64(std::string_view bytes);
/// Takes the standard and the URL-safe alphabet, with padding.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace starsink::formats
