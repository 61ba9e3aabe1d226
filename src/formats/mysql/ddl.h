#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "change/change.h"

namespace starsink::formats {

/// What one MySQL statement does to tables' columns and rows. Indexes, options and other objects leave it empty.
struct DdlEffect {
  std::vector<Ddl> steps;
  std::optional<SourceTable> truncated;
};

/// `database` is the default database. If a change cannot be parsed or applied, the last step is kUnsupported.
DdlEffect parse_mysql_ddl(std::string_view sql, std::string_view database);

}  // namespace starsink::formats
