#pragma once

#include <string>
#include <vector>

namespace starsink {

/// What a source value means.
enum class SourceKind {
  kUntyped,  ///< Any JSON value, from a format that states no types.
  kCsvText,  ///< A string as a person or a spreadsheet wrote it.
  kBoolean,
  kInteger,  ///< `length` is the bits that it needs as a signed number.
  kFloat,
  kDouble,
  kDecimal,  ///< `length` is the precision, 0 if undeclared.
  kText,     ///< `length` is in characters, 0 if unbounded.
  kBinary,   ///< `length` is in bytes, 0 if unbounded.
  kBits,     ///< `length` is in bits.
  kJson,
  kDate,
  kTime,
  kDateTime,  ///< A wall-clock time, which is never shifted.
  kInstant,
  kEnum,
  kSet,
  kStruct,
  kMap,  ///< An object, or else an array of pairs.
};

constexpr bool is_floating(SourceKind kind) { return kind == SourceKind::kFloat || kind == SourceKind::kDouble; }

/// How a negative integer is to be read.
enum class Sign {
  kSigned,
  kUnsigned,  ///< It has wrapped around.
  kUnknown,   ///< The source wraps large unsigned integers around, and has not said whether these are such.
};

/// How a source value is written.
enum class Wire {
  kPlain,
  kBase64,  ///< In an untyped column, only binary values are base64.
  kHex,
  kLatin1,        ///< Each character stands for one byte.
  kQuoted,        ///< JSON text inside a string.
  kOrdinal,       ///< An ENUM's index or a SET's bit mask, or else its labels.
  kConnect,       ///< Untyped, from Kafka Connect: binary values are base64, and JSON is inside a string.
  kFiniteOrNull,  ///< A number, of which the source gives NaN and the infinities as null or by name.
  kVerbatim,      ///< Text that is never parsed, not even for a JSON column.
  kDays,          ///< This and those below are counts of time.
  kSeconds,
  kMillis,
  kMicros,
  kNanos,
};

/// What the numbers of a CSV input show of their decimal separator. It decides how a number such as 1.200 is read.
enum class DecimalMark { kUnknown, kPoint, kComma, kDisputed };

struct SourceType {
  SourceKind kind = SourceKind::kUntyped;
  Wire wire = Wire::kPlain;
  int length = 0;
  int scale = -1;                   ///< Of a decimal; -1 if undeclared.
  bool array = false;               ///< An array of the above, of any depth: JSON, or a PostgreSQL literal.
  std::vector<std::string> labels;  ///< Of an ENUM or SET.
  Sign sign = Sign::kSigned;
  bool padded = false;              ///< Text that the source fills with spaces to its length: PostgreSQL's char(n).
  char separator = ',';             ///< Stands between the elements of a PostgreSQL array literal.
  std::vector<SourceType> members;  ///< The types of a struct's fields, or of a map's keys and values.
  std::vector<std::string> field_names;  ///< Of a struct.
  DecimalMark decimal_mark = DecimalMark::kUnknown;
  bool binary_by_ddl = false;  ///< An untyped column is binary, says a statement that a later run may not see.

  /// Whether the source states the type. If not, a new column's type must be inferred from its values.
  [[nodiscard]] bool declared() const { return kind != SourceKind::kUntyped && kind != SourceKind::kCsvText; }
  bool operator==(const SourceType&) const = default;
};

}  // namespace starsink
