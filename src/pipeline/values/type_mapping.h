#pragma once

#include <optional>
#include <string_view>

#include "change/change.h"
#include "pipeline/values/encoder.h"
#include "starsink/schema.h"
#include "starsink/value.h"

namespace starsink::values {

/// Reads a value of the `source-types` setting, such as "epoch-millis" or "decimal-base64(4)". The result replaces the
/// type that the format gave. Throws kConfig, listing the choices.
SourceType parse_source_type(std::string_view text);

/// Reads a value of the `column-types` setting. Throws kConfig.
ColumnType parse_column_type(std::string_view text);

/// The StarRocks type that holds every value of a declared source type exactly. Where none does, it is the type to
/// start with; see growth.h.
ColumnType target_type(const SourceType& source, bool key);

/// The column to create for a source column of declared type. Unless it is a key, it is nullable, and it has the
/// source's default if StarRocks can express that. `type` replaces the `target_type`.
Column target_column(const SourceColumn& source, bool key, const std::optional<ColumnType>& type = {});

/// Holds any value as text, so it suits a column of which only nulls are known.
inline constexpr ColumnType kTypeForNulls{TypeKind::kVarchar, ColumnType::kMaxVarcharBytes};

/// Whether a JSON value is within the length, range and digits of a column of text or numbers.
bool holds_cell(const ColumnType& type, std::string_view cell);

}  // namespace starsink::values
