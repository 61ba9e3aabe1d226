#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "starsink/schema.h"

// How the values of a table's `lossy-columns` are made to fit. Each function takes and returns JSON text, and returns
// nullopt if the value loses nothing.

namespace starsink::values {

/// Rounds a number to the scale of an integer or DECIMAL type, with halves away from zero.
std::optional<std::string> rounded_to_scale(std::string_view number, const ColumnType& type);

/// Cuts a value to the length of a CHAR or VARCHAR type, between two characters.
std::optional<std::string> cut_to_length(std::string_view token, const ColumnType& type);

}  // namespace starsink::values
