#pragma once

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
};

}  // namespace starsink
