#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "change/source_type.h"
#include "starsink/schema.h"

// Takes arrays, structs and maps apart, so that each part is converted as a column of its type would be. These
// functions take and give JSON text, and throw BadValue.

namespace starsink::values {

/// Appends a part that is not null. `target` is null if the part stays within a document, where any type will do.
using PartWriter =
    std::function<void(const SourceType& source, const ColumnType* target, std::string_view token, std::string& out)>;

/// Appends an array, which may be given as a string: JSON, a PostgreSQL literal or a SET. `target` is the column's
/// type.
void append_array(const SourceType& source, const ColumnType& target, std::string_view token, const PartWriter& write,
                  std::string& out);

/// Appends a struct or a map. Either `source` or `target` must be one.
void append_members(const SourceType& source, const ColumnType& target, std::string_view token, const PartWriter& write,
                    std::string& out);

}  // namespace starsink::values
