#pragma once

#include <string>
#include <string_view>

namespace starsink::formats {

std::string to_base64(std::string_view bytes);

}  // namespace starsink::formats
