#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::sandbox {

struct Type {
  /// The numbers up to kJson are in the stored definitions of generated columns, and must not change.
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
    kUnknown,  ///< Of an expression.
  };

  Kind kind = Kind::kUnknown;
  int length = 0;  ///< In bytes; for DECIMAL, the precision.
  int scale = 0;
  std::vector<Type> element;  ///< Of an ARRAY; the key and value of a MAP; the fields of a STRUCT.
  std::vector<std::string> field_names;

  bool operator==(const Type&) const = default;
  bool between(Kind first, Kind last) const { return kind >= first && kind <= last; }
  /// Stored as an integer.
  bool is_integer() const { return kind <= Kind::kBigInt; }
  /// Stored as digits.
  bool is_exact() const { return between(Kind::kLargeInt, Kind::kDecimal); }
  bool is_floating() const { return between(Kind::kFloat, Kind::kDouble); }
  bool is_temporal() const { return between(Kind::kDate, Kind::kDateTime); }
  bool is_string() const { return between(Kind::kChar, Kind::kVarchar); }
  /// Stored as JSON text.
  bool is_nested() const { return between(Kind::kArray, Kind::kStruct); }
  /// Stored as data/sets.h says.
  bool is_set() const { return between(Kind::kBitmap, Kind::kHll); }

  /// As DATA_TYPE and COLUMN_TYPE of information_schema.columns, and as SHOW CREATE TABLE.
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
