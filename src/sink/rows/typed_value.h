#pragma once

#include <string_view>

#include "starsink/schema.h"
#include "starsink/value.h"

namespace starsink::sink {

/// Checks what only a value's kind can tell. Bytes and text, for example, are both strings in JSON, so each would pass
/// ValueChecker in the other's column and be stored as something else. `json` is the value's JSON text. Returns nullptr
/// if a column of this type takes the value, and otherwise the cause and the remedy.
const char* check_value_kind(const ColumnType& type, Value::Kind kind, std::string_view json);

}  // namespace starsink::sink
