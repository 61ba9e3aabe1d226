#pragma once

#include <optional>
#include <string_view>

#include "starsink/config.h"

namespace starsink::starrocks {

/// Whether a JDBC URL's parameters turn TLS on or off; nothing if they do not say. Throws kConfig if they concern TLS
/// but leave that in doubt.
std::optional<bool> jdbc_tls(std::string_view jdbc_url);

/// Throws kConfig if one setting asks for TLS while a port would get the password in plain text, unless the user has
/// written that port out as plain.
void refuse_half_set_tls(const Config& config);

}  // namespace starsink::starrocks
