#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "sandbox/data/json.h"
#include "sandbox/data/type.h"

namespace starsink::sandbox {

/// A stored value: NULL, an integer or a floating-point number. Every other type is held as text.
using Value = std::variant<std::monostate, std::int64_t, double, std::string>;

inline bool is_null(const Value& value) { return value.index() == 0; }
/// Returns the value as text, or nothing for NULL.
std::optional<std::string> printed(const Value& value);
/// Formats a stored ARRAY, MAP or STRUCT as the MySQL port prints it. The result is not JSON: a string escapes only its
/// quote and backslashes, and a map's keys are quoted only if their type is.
std::string printed_nested(const std::string& stored, const Type& type);

/// Converts `field` as a load does for a column of `type`. Returns nothing if the type cannot hold the value.
std::optional<Value> coerce(Field field, const Type& type);
/// Converts a value as CAST does. An invalid value becomes NULL, and a cast to VARBINARY keeps the bytes unchanged.
Value convert(const Value& value, const Type& type);
/// Orders two values of `type`, with NULL first.
bool is_less(const Value& a, const Value& b, const Type& type);
/// Returns how many leading characters of a DATETIME's text identify one `unit`, such as 7 for "month". An unknown unit
/// counts as "day".
std::size_t date_unit_characters(std::string_view unit);

}  // namespace starsink::sandbox
