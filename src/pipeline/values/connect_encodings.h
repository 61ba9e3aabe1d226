#pragma once

#include <optional>
#include <string_view>

#include "pipeline/values/column_profile.h"

namespace starsink::values {

/// Without a schema block, Kafka Connect writes a date as an integer and a decimal as base64. If a column's name and
/// values suggest that, returns the entries of `source-types` among which the user must choose.
///
/// It only decides whether to ask. The values alone are no reason to, since any integer could be a date.
std::optional<std::string_view> likely_encodings(std::string_view column, const ColumnProfile& values);

}  // namespace starsink::values
