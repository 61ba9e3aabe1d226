#pragma once

#include <string>
#include <string_view>

// What a JSON column would change in a document. These functions throw kBadData on malformed JSON.

namespace starsink {

/// A JSON column keeps one value of each key, and holds a number as a 64-bit integer or as a double.
struct JsonLosses {
  bool repeats_key = false;
  bool rounds_number = false;
  bool changes_whole_part = false;  ///< The rounding reaches a digit before the point.
};

JsonLosses find_json_losses(std::string_view json);

/// Appends `json` without white space. Of an object's members with the same key, only the last is kept.
void append_without_repeats(std::string& out, std::string_view json);

}  // namespace starsink
