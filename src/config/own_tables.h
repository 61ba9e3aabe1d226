#pragma once

#include <algorithm>
#include <string_view>

#include "base/text.h"

namespace starsink::config {

/// Whether starsink keeps its own state in tables of this name, so that no input may write to one.
inline bool is_own_table(std::string_view table) {
  constexpr std::string_view kNames[] = {"starsink_claims", "starsink_positions", "starsink_progress",
                                         "starsink_writers"};
  return std::ranges::any_of(kNames, [&](std::string_view name) { return equals_ignoring_case(name, table); });
}

}  // namespace starsink::config
