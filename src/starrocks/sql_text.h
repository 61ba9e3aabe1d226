#pragma once

#include <string>
#include <string_view>

#include "starsink/schema.h"

// Quotes users' names and values for SQL. No other code may put such text into a statement or a header.

namespace starsink::starrocks {

/// Throws kConfig on a name with a backtick, which the server would delete, or with a control character.
std::string quoted_name(std::string_view name);
/// Also throws on white space at either end of a name, which an HTTP header would lose, and on one that is too long.
std::string quoted_name(const TableName& name);
std::string quoted_literal(std::string_view text);

}  // namespace starsink::starrocks
