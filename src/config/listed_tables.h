#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "config/table_pattern.h"

namespace starsink::config {

/// Whether `source.tables` or a route gives the source table's exact name.
inline bool lists_table(const Settings& settings, std::string_view id) {
  const auto lists_it = [&](const std::string& patterns) {
    return std::ranges::count(pattern_alternatives(patterns), id) > 0;
  };
  return lists_it(settings.source.tables) || std::ranges::any_of(settings.routes, lists_it, &Route::source_table);
}

}  // namespace starsink::config
