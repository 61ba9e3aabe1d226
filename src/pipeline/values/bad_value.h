#pragma once

#include <string>

namespace starsink::values {

/// Thrown when a value cannot be converted. The encoder catches it and throws an Error that also names the column.
struct BadValue {
  std::string reason;  ///< Completes the sentence "the value ...".
};

}  // namespace starsink::values
