#pragma once

#include <string>
#include <string_view>

#include "change/source_type.h"
#include "pipeline/values/encoder.h"
#include "pipeline/values/numbers.h"

namespace starsink::values {

/// What the conversion of a column's values needs besides their source type.
struct Conversion {
  const Column& column;
  EncoderState& state;
  ColumnMemory* memory;  ///< May be null.
  ColumnRules rules;
};

/// Whether the DDL or the target shows that the strings of an untyped column are binary data in base64.
bool is_untyped_binary(const SourceType& source, const Column& target);

/// Converts a JSON value, `token`, to the JSON text that a column's type needs. The encoder calls it for the values
/// that it cannot pass on unchanged.
///
/// Throws BadValue. Returns a view of `token`, of a constant or of `out`. `token` must not point into `out`.
std::string_view convert_value(const SourceType& source, const Conversion& conversion, std::string_view token,
                               std::string& out);

}  // namespace starsink::values
