#pragma once

#include <cstdint>
#include <string_view>

namespace starsink::formats {

/// One JSON value, or one CSV row. It needs no padding.
struct Record {
  std::string_view text;  ///< Empty for a Kafka record with a null value.
  uint64_t line = 0;      ///< Where it starts, from 1.
  /// The offset just past it, in the text after unpacking. It rises with each record, and does not depend on how the
  /// bytes were cut up or on whether a line break follows.
  uint64_t end = 0;
  std::string_view key;    ///< Kafka only.
  std::string_view topic;  ///< Kafka only.
};

}  // namespace starsink::formats
