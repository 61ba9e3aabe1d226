#pragma once

#include <cstddef>
#include <string_view>

namespace starsink::config {

/// The place of the `@` that ends a URL's user and password, or npos. A password may hold a `?`, so the parameters are
/// known by their `=`.
inline size_t end_of_credentials(std::string_view url) { return url.rfind('@', url.find('=', url.find('?'))); }

}  // namespace starsink::config
