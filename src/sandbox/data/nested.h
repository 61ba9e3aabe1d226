#pragma once

#include <optional>
#include <string>

#include "sandbox/data/value.h"

namespace starsink::sandbox {

/// What a load stores for `given` in a JSON, ARRAY, MAP or STRUCT column, which is JSON text. Nothing means bad.
std::optional<Value> coerce_nested(Field given, const Type& type);
/// A stored ARRAY, MAP or STRUCT as the MySQL port prints it. That is not JSON: a string escapes only its quote and
/// backslashes, and a map's keys keep their type.
std::string printed_nested(const std::string& stored, const Type& type);

}  // namespace starsink::sandbox
