#pragma once

#include <string>

namespace starsink::values {

/// Why a value cannot be converted, in words that follow "the value". The encoder turns it into an Error.
struct BadValue {
  std::string reason;
};

}  // namespace starsink::values
