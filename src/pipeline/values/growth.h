#pragma once

#include <optional>

#include "change/change.h"
#include "change/source_type.h"
#include "pipeline/values/encoder.h"
#include "starsink/schema.h"
#include "starsink/value.h"

// Some declared types do not say what their values need: a decimal without a size or with more digits than a DECIMAL
// has, and JSON, which may hold numbers that only text can keep. Their columns start out small, and grow with the
// values.

namespace starsink::values {

inline constexpr ColumnType kFirstOpenDecimal{TypeKind::kDecimal, 12, 0};
inline constexpr int kLargestKeptScale = 18;

/// Whether the type is a decimal for which no DECIMAL is sure to do.
bool is_open_decimal(const SourceType& source);

/// Whether a column of numbers is fed by such a decimal. It cannot take the source's type, and grows only as its values
/// need.
bool grows_with_values(const ColumnType& current, const SourceType& source);

/// The type of a new column of declared type that is no key, given its first value, which may be blank. It holds the
/// column's default too.
ColumnType first_type(const SourceColumn& source, Value value, const EncoderState& state);

/// The type to which a column must grow to hold the value. Returns nullopt if it need not, or cannot. A column of
/// numbers never becomes text.
std::optional<ColumnType> grown_type(const ColumnType& current, const SourceType& source, Value value,
                                     const EncoderState& state);

}  // namespace starsink::values
