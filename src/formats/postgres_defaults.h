#pragma once

#include <string_view>

#include "change/change.h"

namespace starsink::formats {

/// Reads a column's default as PostgreSQL prints it, such as "'basic'::text", "7" or "now()".
Backfill postgres_backfill(std::string_view expression, const SourceType& type);

}  // namespace starsink::formats
