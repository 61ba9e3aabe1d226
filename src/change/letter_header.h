#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace starsink {

/// What the first line of a dead letter says about it.
struct LetterHeader {
  /// Reads as much of the line as is well formed.
  static LetterHeader parse(std::string_view line);

  std::string id;     ///< Empty if no index knows the letter.
  std::string index;  ///< The path of the index that does.
  std::string reason;
  uint64_t time = UINT64_MAX;  ///< When it was written, in microseconds since 1970.
  bool force = false;          ///< The user wants it loaded also where it may overwrite something newer.
};

}  // namespace starsink
