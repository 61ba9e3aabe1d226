#pragma once

#include <algorithm>
#include <string_view>

#include "base/text.h"

namespace starsink::config {

inline constexpr const char* kClaimsTable = "starsink_claims";
inline constexpr const char* kPositionsTable = "starsink_positions";
inline constexpr const char* kProgressTable = "starsink_progress";
inline constexpr const char* kWritersTable = "starsink_writers";

/// Whether starsink keeps its own state in tables of this name, so that no input may write to one.
inline bool is_own_table(std::string_view table) {
  constexpr std::string_view kNames[] = {kClaimsTable, kPositionsTable, kProgressTable, kWritersTable};
  return std::ranges::any_of(kNames, [&](std::string_view name) { return equals_ignoring_case(name, table); });
}

}  // namespace starsink::config
