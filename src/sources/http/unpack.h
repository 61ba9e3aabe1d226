#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "sources/http/message.h"

namespace starsink::sources::http {

/// Unpacks a gzip body in place, whether or not it was declared as one. Returns the refusal of a body that is damaged,
/// grows past `limit`, or is packed in a way that would get around the limit.
std::optional<Reply> unpack(std::string& body, bool declared_gzip, size_t limit);

}  // namespace starsink::sources::http
