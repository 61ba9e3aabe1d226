#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "sandbox/data/json.h"
#include "sandbox/data/type.h"

namespace starsink::sandbox {

/// What is not an integer or a float is held as the text that the server prints.
using Value = std::variant<std::monostate, std::int64_t, double, std::string>;

inline bool is_null(const Value& value) { return value.index() == 0; }
std::optional<std::string> printed(const Value& value);
/// Formats a stored ARRAY, MAP or STRUCT as the MySQL port prints it. The result is not JSON: a string escapes only its
/// quote and backslashes, and a map's keys are quoted only if their type is.
std::string printed_nested(const std::string& stored, const Type& type);

/// What a load stores for `field` in a column of `type`. Nothing means that the value is bad.
std::optional<Value> coerce(Field field, const Type& type);
/// As SQL's CAST: bad values give NULL, and bytes stay bytes.
Value convert(const Value& value, const Type& type);
/// Orders two values of `type`, with NULL first.
bool is_less(const Value& a, const Value& b, const Type& type);
/// How many characters of a DATETIME's text tell one `unit` from another: 7 for "month". Others count as days.
std::size_t date_unit_characters(std::string_view unit);

}  // namespace starsink::sandbox
