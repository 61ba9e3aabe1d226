#pragma once

#include <string_view>

#include "change/source_type.h"
#include "formats/mysql/sql_tokens.h"

namespace starsink::formats {

/// A type as wal2json names and writes it, such as "numeric(12,2)". Unknown types are text.
SourceType postgres_type(std::string_view name);
/// A type as MySQL names it, such as "int(10) unsigned", written as Canal does. Unknown types are text.
SourceType mysql_type(std::string_view name);
/// Reads a MySQL type from a statement, with its length and signedness.
SourceType read_mysql_type(SqlTokens& sql);

}  // namespace starsink::formats
