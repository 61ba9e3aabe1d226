#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sink/rows/json_scanner.h"
#include "starsink/schema.h"

// Values are JSON text throughout.

namespace starsink::sink {

__extension__ using Int128 = __int128;

inline constexpr std::string_view kNull = "null";

inline bool is_text(const ColumnType& type) {
  return type.array_depth == 0 && (is_character(type.kind) || type.kind == TypeKind::kVarbinary);
}

/// Finds the values that the server would refuse, or store as something else.
class ValueChecker {
 public:
  /// Returns nullptr if the value, which is not null, arrives exactly; else the cause and the remedy.
  /// A string must be known to be UTF-8 and to end at its last byte.
  const char* check(const ColumnType& type, std::string_view json);

 private:
  const char* check_array(ColumnType type, std::string_view json);
  const char* check_text(const ColumnType& type, std::string_view json);
  const char* check_any(std::string_view json);

  JsonScanner scanner_;
  std::string unescaped_;
};

/// A number that orders and identifies the checked values of a numeric, boolean or time type.
Int128 ordinal(const ColumnType& type, std::string_view json);

/// Appends what a checked value stands for in a text column.
void append_text(std::string& out, std::string_view json);

/// Some value that fits the type, to stand in the NOT NULL columns of a delete.
std::string_view filler(const ColumnType& type);

}  // namespace starsink::sink
