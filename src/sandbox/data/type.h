#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::sandbox {

struct Type {
  /// Data directories store the numeric values up to kJson, in the definitions of generated columns. Do not change
  /// them.
  enum class Kind : std::uint8_t {
    kBoolean,
    kTinyInt,
    kSmallInt,
    kInt,
    kBigInt,
    kLargeInt,
    kDecimal,
    kFloat,
    kDouble,
    kDate,
    kDateTime,
    kChar,
    kVarchar,
    kVarbinary,
    kJson,
    kArray,
    kMap,
    kStruct,
    kBitmap,
    kHll,
    kUnknown,  ///< The type of an expression that the sandbox cannot infer.
  };

  Kind kind = Kind::kUnknown;
  int length = 0;  ///< The maximum length in bytes, or a DECIMAL's precision.
  int scale = 0;
  /// The element type of an ARRAY, the key and value types of a MAP, or the field types of a STRUCT.
  std::vector<Type> element;
  std::vector<std::string> field_names;

  bool operator==(const Type&) const = default;
  bool between(Kind first, Kind last) const { return kind >= first && kind <= last; }
  /// BOOLEAN to BIGINT, which SQLite stores as integers.
  bool is_integer() const { return kind <= Kind::kBigInt; }
  /// LARGEINT and DECIMAL, which SQLite stores as text so that no digit is lost.
  bool is_exact() const { return between(Kind::kLargeInt, Kind::kDecimal); }
  bool is_floating() const { return between(Kind::kFloat, Kind::kDouble); }
  bool is_temporal() const { return between(Kind::kDate, Kind::kDateTime); }
  bool is_string() const { return between(Kind::kChar, Kind::kVarchar); }
  /// ARRAY, MAP and STRUCT, which SQLite stores as JSON text.
  bool is_nested() const { return between(Kind::kArray, Kind::kStruct); }
  /// BITMAP and HLL, whose stored form data/sets.h describes.
  bool is_set() const { return between(Kind::kBitmap, Kind::kHll); }

  /// The type's name in DATA_TYPE and COLUMN_TYPE of information_schema.columns, and in SHOW CREATE TABLE.
  std::string_view data_type() const;
  std::string column_type() const;
  std::string declaration() const;
  /// The bytes that a value takes in an encoded key, or 0 for a string.
  int fixed_bytes() const;
  /// The type code of the MySQL protocol.
  std::uint8_t mysql_code() const;

  static std::optional<Kind> kind_named(std::string_view name);
};

}  // namespace starsink::sandbox
