#pragma once

#include <string_view>

#include "change/source_type.h"
#include "formats/mysql/sql_tokens.h"

namespace starsink::formats {

/// Parses a type name such as "numeric(12,2)", for values as wal2json writes them. Unknown types are text.
SourceType postgres_type(std::string_view name);
/// Parses a type name such as "int(10) unsigned", for values as Canal writes them. Unknown types are text.
SourceType mysql_type(std::string_view name);
/// Like `mysql_type`, for a name that a tool reports. It may have left out the size, so a missing one is not MySQL's
/// default, but unknown.
SourceType reported_mysql_type(std::string_view name);
/// Reads a MySQL type from a statement, with its length and signedness.
SourceType read_mysql_type(SqlTokens& sql);

}  // namespace starsink::formats
