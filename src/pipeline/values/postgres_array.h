#pragma once

#include <string>
#include <string_view>

namespace starsink::values {

/// Converts a PostgreSQL array literal, such as {{1,2},{"a b",NULL}}, to JSON arrays of strings and nulls. Throws
/// BadValue.
std::string postgres_array_as_json(std::string_view literal);

}  // namespace starsink::values
