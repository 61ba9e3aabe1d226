#pragma once

#include <optional>

#include "change/source_type.h"
#include "pipeline/values/encoder.h"
#include "starsink/schema.h"
#include "starsink/value.h"

// Some declared types do not say what their values need: a decimal without a size, and JSON, which may hold numbers
// that only text can keep. Their columns start out small, and grow with the values.

namespace starsink::values {

inline constexpr ColumnType kFirstOpenDecimal{TypeKind::kDecimal, 12, 0};

/// Whether a column of numbers is fed by a decimal that has no size, or one larger than any DECIMAL. Such a column
/// cannot take the source's type, and grows only as its values need.
bool grows_with_values(const ColumnType& current, const SourceType& source);

/// The type of a new column of declared type that is no key, given its first value, which may be blank.
ColumnType first_type(const SourceType& source, Value value, const EncoderState& state);

/// The type to which a column must grow to hold the value. Returns nullopt if it need not, or cannot. A column of
/// numbers never becomes text.
std::optional<ColumnType> grown_type(const ColumnType& current, const SourceType& source, Value value,
                                     const EncoderState& state);

}  // namespace starsink::values
