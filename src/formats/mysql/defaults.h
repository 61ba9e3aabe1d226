#pragma once

#include "change/change.h"
#include "formats/mysql/sql_tokens.h"

namespace starsink::formats {

/// Reads what follows DEFAULT in a column's definition, and sets the column's default and backfill.
void read_mysql_default(SqlTokens& sql, SourceColumn& column);

/// What MySQL gives the stored rows in a new column that is NOT NULL and has no DEFAULT.
Backfill implied_mysql_backfill(const SourceType& type);

}  // namespace starsink::formats
