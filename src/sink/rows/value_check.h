#pragma once

#include <string>
#include <string_view>

#include "starsink/schema.h"
#include "starsink/value.h"

// In this file, every value is JSON text.

namespace starsink::sink {

__extension__ using Int128 = __int128;

inline constexpr std::string_view kNull = "null";

inline bool is_text(const ColumnType& type) {
  return type.array_depth == 0 && (is_character(type.kind) || type.kind == TypeKind::kVarbinary);
}

// The two checks find the values that the server would refuse, or would silently store as a different value. They
// return nullptr if a column of this type can store the value, and otherwise the cause and the remedy, which are
// valid until the thread's next check.

/// The value must not be null. If it is a string, the caller must have checked that it is valid JSON.
const char* check_value(const ColumnType& type, std::string_view json);
/// Checks what only a typed value's kind can tell. Bytes and text, for example, are both strings in JSON, so each would
/// pass `check_value` in the other's column and be stored as something else.
const char* check_value_kind(const ColumnType& type, Value::Kind kind, std::string_view json);

/// Rewrites a whole `Value::real` or `Value::decimal` as plain digits where the column would not store it exactly
/// otherwise, and gives a whole `Value::real` a point for a FLOAT or DOUBLE. Leaves any other value as it is.
void spell_out_whole_number(const ColumnType& type, Value::Kind kind, std::string& json);

/// Maps a checked value of a numeric, boolean, DATE or DATETIME column to an integer. The integers have the order of
/// the values, and two spellings of one value give the same integer.
Int128 ordinal(const ColumnType& type, std::string_view json);

/// Returns an arbitrary value of the type, with which a delete fills a NOT NULL column.
std::string_view filler(const ColumnType& type);

}  // namespace starsink::sink
