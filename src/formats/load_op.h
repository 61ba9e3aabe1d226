#pragma once

#include <string_view>

#include "change/change.h"

namespace starsink::formats {

/// The column with which rows that were prepared for Stream Load or Routine Load mark deletes. No table can have it.
inline constexpr std::string_view kLoadOpColumn = "__op";

/// Reads that column's JSON value, which may be absent, as kUpsert or kDelete. It also takes the letters that Debezium
/// puts there. Throws kBadData for anything else.
Op load_op(std::string_view token);

}  // namespace starsink::formats
