#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace starsink::starrocks {

/// The fields that an expression such as "to_bitmap(uid)" reads, each once. Throws kConfig unless the text is one
/// expression, which cannot reach past its own term of a `columns` header.
std::vector<std::string> fields_read_by(std::string_view expression);

}  // namespace starsink::starrocks
