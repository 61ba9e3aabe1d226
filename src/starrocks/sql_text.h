#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "starsink/schema.h"

// Users' text as SQL. Nothing else may put such text into a statement or a header.

namespace starsink::starrocks {

/// Throws kConfig on a name with a backtick, which the server would delete, or with a control character.
std::string quoted_name(std::string_view name);
/// Also throws on space at either end, which a header would lose.
std::string quoted_name(const TableName& name);
std::string quoted_names(const std::vector<std::string>& names);
std::string quoted_literal(std::string_view text);

}  // namespace starsink::starrocks
