#pragma once

#include <string>
#include <string_view>

#include "change/source_type.h"

namespace starsink::values {

// Each function throws BadValue. A view that it returns is of `token` or of `buffer`.

/// The text of a JSON string; any other token as it is.
std::string_view unquote(std::string_view token, std::string& buffer);

/// Undoes the way that a source packs a value: a decimal or bits become a number, binary a string of hex, an ENUM or
/// SET its labels, a time of day its text. Other values stay as they are.
std::string_view unpack(const SourceType& source, std::string_view token, std::string& buffer);

/// Whether `unpack` can change a value of this type.
bool is_packed(const SourceType& source);

/// Bytes as a JSON string of hex digits.
std::string_view quoted_hex(std::string_view bytes, std::string& buffer);
std::string bytes_of_base64(std::string_view text);

}  // namespace starsink::values
