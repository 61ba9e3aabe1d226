#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "starsink/schema.h"

// In this file, every value is JSON text.

namespace starsink::sink {

__extension__ using Int128 = __int128;

inline constexpr std::string_view kNull = "null";

inline bool is_text(const ColumnType& type) {
  return type.array_depth == 0 && (is_character(type.kind) || type.kind == TypeKind::kVarbinary);
}

/// Finds the values that the server would refuse, or would silently store as a different value.
class ValueChecker {
 public:
  /// Returns nullptr if the column can store the value, and otherwise the cause and the remedy. The value must not be
  /// null. If it is a string, the caller must have checked that it is valid JSON.
  const char* check(const ColumnType& type, std::string_view json);

 private:
  const char* check_array(ColumnType type, std::string_view json);
  const char* check_text(const ColumnType& type, std::string_view json);

  std::string unescaped_;
};

/// Maps a checked value of a numeric, boolean, DATE or DATETIME column to an integer. The integers have the order of
/// the values, and two spellings of one value give the same integer.
Int128 ordinal(const ColumnType& type, std::string_view json);

/// Appends the text that a text column stores for a checked value.
void append_text(std::string& out, std::string_view json);

/// Returns an arbitrary value of the type, with which a delete fills a NOT NULL column.
std::string_view filler(const ColumnType& type);

}  // namespace starsink::sink
