#pragma once

#include <string>
#include <string_view>

#include "change/source_type.h"

namespace starsink::pipeline {

/// How a source writes the values of a key that the target holds as text. StarRocks compares text byte by byte, so
/// values that the source takes for equal need one spelling.
struct KeySpelling {
  enum class Kind {
    kAsWritten,
    kPadded,  ///< Filled with spaces to `size` characters.
    kNumber,  ///< With `size` decimals, or with as few as it needs if `size` is negative.
  };
  Kind kind = Kind::kAsWritten;
  int size = 0;

  /// For a source without types this is kNumber, which applies only to the values that are JSON numbers.
  static KeySpelling of(const SourceType& type);
  /// Reads what `comment` wrote. Any other text gives kAsWritten.
  static KeySpelling from_comment(std::string_view comment);
  /// The comment of a created key column, from which a later run can tell that the spelling has changed.
  [[nodiscard]] std::string comment() const;
  /// Returns a JSON string in this spelling. It is unchanged if it is not a value of this kind.
  [[nodiscard]] std::string spell(std::string_view json) const;

  bool operator==(const KeySpelling&) const = default;
};

}  // namespace starsink::pipeline
