#pragma once

#include <cstddef>
#include <string_view>

#include "starsink/error.h"
#include "starsink/schema.h"

// The limits on the length of names. docs/limits.md lists them.

namespace starsink {

struct NameLimit {
  std::string_view what;  ///< Such as "table name".
  size_t characters = 0;
  std::string_view remedy;
};

// StarRocks' own limits.
inline constexpr NameLimit kDatabaseName{"database name", 256, "give a shorter one, in sink.database or a route"};
inline constexpr NameLimit kTableName{"table name", 1024, "route the table to a shorter one"};
inline constexpr NameLimit kColumnName{"column name", 1024, "shorten it in the source, or add it to exclude-columns"};

inline constexpr NameLimit kJobName{"pipeline.name", 1024, "give a shorter one"};

/// Throws an error of this kind if the name has more characters than the limit allows.
void check_name(const NameLimit& limit, std::string_view name, ErrorKind kind);
void check_name(const TableName& name, ErrorKind kind);

/// The limit on any name in a record. It lies above StarRocks' limits, since a route or a filter may keep the name from
/// the server.
inline constexpr size_t kMaxRecordNameBytes = 16 << 10;
/// Throws kBadData if the name is longer. `what` is such as "table".
void check_record_name(std::string_view what, std::string_view name);

}  // namespace starsink
