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

/// The StarRocks type that holds every value of a declared source type exactly.
ColumnType target_type(const SourceType& source, bool key);

/// The column to create for a declared source column: nullable unless `key`, with its default if that translates.
Column target_column(const SourceColumn& source, bool key);

/// The type for a new column of undeclared type, from one value: wide enough that later values fit, or that
/// `widen_for_value` reaches them. Nullopt for a null, which says nothing; `kTypeForNulls` then holds anything.
std::optional<ColumnType> infer_type(const SourceType& source, Value value, bool key, const EncoderState& state = {});

inline constexpr int kMaxVarcharBytes = ColumnType::kMaxVarcharBytes;
inline constexpr ColumnType kTypeForNulls{TypeKind::kVarchar, kMaxVarcharBytes};

/// The type that a column of type `current` must be changed to for this value of undeclared type. Nullopt if the value
/// fits already, or if no change would help.
std::optional<ColumnType> widen_for_value(const ColumnType& current, const SourceType& source, Value value,
                                          const EncoderState& state = {});

}  // namespace starsink::values
