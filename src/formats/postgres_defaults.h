#pragma once

#include <string_view>

#include "change/change.h"

namespace starsink::formats {

/// wal2json puts a column's default between double quotes without escaping it, so its end must be found by SQL's rules.
/// `rest` runs from the opening quote to the end of the record. Returns the default with its quotes, or an empty text
/// if the column does not end as wal2json ends it.
std::string_view unescaped_default(std::string_view rest);

/// Reads a default that is still between its double quotes, such as "'basic'::text", "7" or "now()". The value is
/// unknown if it depends on whether the backslashes in it are JSON's.
Backfill postgres_backfill(std::string_view quoted, const SourceType& type);

}  // namespace starsink::formats
