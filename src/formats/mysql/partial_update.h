#pragma once

#include <algorithm>
#include <string_view>

#include "formats/shapes.h"

namespace starsink::formats {

/// Adds the columns that only `old` has to the new `row` of an update. `old` lists what has changed, so such a column
/// has become NULL and was left out for that. Only a key column is there just to name the row. `key` is the JSON list
/// of them.
inline void complete_from_old(RowText& row, const RowText& old, std::string_view key) {
  const size_t given = row.names.size();
  row.complete_from(old);
  if (row.names.size() == given) return;
  const auto key_names = names_of(key);
  for (size_t i = given; i < row.names.size(); ++i) {
    if (!key_names || std::ranges::count(*key_names, text_of(row.names[i])) == 0) row.values[i] = "null";
  }
}

}  // namespace starsink::formats
