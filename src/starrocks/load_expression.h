#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace starsink::starrocks {

/// Returns the fields that an expression such as "to_bitmap(uid)" reads, each once. Throws kConfig unless the text is
/// exactly one expression, so that it cannot change other terms of the `columns` header.
std::vector<std::string> fields_read_by(std::string_view expression);

}  // namespace starsink::starrocks
