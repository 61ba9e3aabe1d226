#pragma once

#include <string>
#include <string_view>

#include "pipeline/values/encoder.h"
#include "starsink/error.h"

namespace starsink::test {

inline const SourceType kCsvText{.kind = SourceKind::kCsvText};

/// The cell for a nullable column named c, or the error's message.
inline std::string encoded(const SourceType& source, std::string_view target, Value value,
                           values::EncoderState state = {}) {
  try {
    std::string buffer;
    return std::string(values::Encoder(source, {"c", ColumnType::parse(target)}, state).encode(value, buffer));
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace starsink::test
