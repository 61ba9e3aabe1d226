#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "starsink/export.h"

namespace starsink {

struct STARSINK_API TableName {
  std::string database;
  std::string table;

  /// "database.table", for messages.
  [[nodiscard]] std::string text() const { return database + '.' + table; }
  bool operator==(const TableName&) const = default;
};

/// A column type without its size. The order of the values has no meaning; use the predicates below.
enum class TypeKind {
  kBoolean,
  kTinyInt,
  kSmallInt,
  kInt,
  kBigInt,
  kLargeInt,
  kFloat,
  kDouble,
  kDecimal,
  kChar,
  kVarchar,
  kVarbinary,  ///< In a JSON row, a value is a string of hex digits.
  kDate,
  kDateTime,
  kJson,
  kOther,  ///< MAP and STRUCT, which have `ColumnType::members`, and types whose values the sink cannot check.
};

/// The size in bytes of TINYINT, SMALLINT, INT, BIGINT or LARGEINT, and 0 for any other kind.
constexpr int integer_bytes(TypeKind kind) {
  switch (kind) {
    case TypeKind::kTinyInt:
      return 1;
    case TypeKind::kSmallInt:
      return 2;
    case TypeKind::kInt:
      return 4;
    case TypeKind::kBigInt:
      return 8;
    case TypeKind::kLargeInt:
      return 16;
    default:
      return 0;
  }
}
constexpr bool is_integer(TypeKind kind) { return integer_bytes(kind) != 0; }
constexpr bool is_floating(TypeKind kind) { return kind == TypeKind::kFloat || kind == TypeKind::kDouble; }
/// Whether the kind is an integer, FLOAT, DOUBLE or DECIMAL. BOOLEAN is not numeric.
constexpr bool is_numeric(TypeKind kind) { return is_integer(kind) || is_floating(kind) || kind == TypeKind::kDecimal; }
constexpr bool is_character(TypeKind kind) { return kind == TypeKind::kChar || kind == TypeKind::kVarchar; }
constexpr bool is_temporal(TypeKind kind) { return kind == TypeKind::kDate || kind == TypeKind::kDateTime; }

struct STARSINK_API ColumnType {
  static constexpr int kMaxVarcharBytes = 1048576;
  /// The largest precision that every supported StarRocks release accepts.
  static constexpr int kMaxDecimalDigits = 38;

  TypeKind kind = TypeKind::kVarchar;
  int length = 0;                        ///< Bytes of a CHAR, VARCHAR or VARBINARY; precision of a DECIMAL.
  int scale = 0;                         ///< The digits of a DECIMAL after the point.
  int array_depth = 0;                   ///< 1 for an array of the type above, 2 for an array of arrays.
  std::vector<ColumnType> members;       ///< The types of a STRUCT's fields, or of a MAP's keys and values.
  std::vector<std::string> field_names;  ///< Of a STRUCT.

  /// Whether the type, or the element type of an array, is a MAP.
  [[nodiscard]] bool is_map() const { return !members.empty() && field_names.empty(); }

  /// Reads a StarRocks type such as "decimal(10, 2)" or "ARRAY<INT>". Throws kConfig on anything else.
  static ColumnType parse(std::string_view text);
  /// The type as DDL spells it.
  [[nodiscard]] std::string sql() const;
  /// Whether every value of `other` fits this type unchanged.
  [[nodiscard]] bool holds(const ColumnType& other) const;
  /// Whether starsink can have StarRocks change a column of this type to `other`. The change may round values.
  [[nodiscard]] bool converts_to(const ColumnType& other) const;
  /// Returns a type that holds every value of both types, and that a column of this type can be changed to. The first
  /// that qualifies is chosen: this type, `needed`, DOUBLE, a wider DECIMAL, the longest VARCHAR. Nullopt if none does.
  [[nodiscard]] std::optional<ColumnType> widened_for(const ColumnType& needed) const;
  bool operator==(const ColumnType&) const = default;
};

struct Column {
  std::string name;
  ColumnType type;
  bool nullable = true;
  bool key = false;
  /// The DEFAULT as unquoted text, or "CURRENT_TIMESTAMP".
  std::optional<std::string> default_value;
  bool auto_increment = false;
  bool generated = false;   ///< The server computes the value, from the column's definition or a load expression.
  bool input_only = false;  ///< A field that only a load expression reads. Its value is not stored as given.
  std::string comment;
  /// The DEFAULT is an SQL expression and not a literal. A new column may only use uuid() or uuid_numeric().
  bool default_is_expression = false;
  std::string aggregation;  ///< In an aggregate table, such as "SUM".
  bool hashed = false;      ///< The table is distributed by this column, so it cannot be changed or dropped.

  bool operator==(const Column&) const = default;
};

enum class TableModel { kPrimaryKey, kUniqueKey, kDuplicateKey, kAggregate };

struct STARSINK_API TableSchema {
  TableName name;
  TableModel model = TableModel::kPrimaryKey;
  std::vector<Column> columns;  ///< Key columns first, in key order.
  /// For a new table without a primary key: it is distributed at random, so that its sort column can be widened.
  bool spread_at_random = false;

  /// Returns the index of a column. The letter case of the name does not matter.
  [[nodiscard]] std::optional<size_t> find(std::string_view column) const;
  /// Whether the table keeps one row for each key, so that a later row replaces an earlier one.
  [[nodiscard]] bool keyed() const { return model == TableModel::kPrimaryKey || model == TableModel::kUniqueKey; }
};

/// Adds a column at the end of the table. The column must be nullable or have a default.
struct AddColumn {
  Column column;
};
/// Changes a column so that it also holds the values of `type`, makes it nullable, or both. It never narrows a column,
/// and it turns a number into text only if `type` is CHAR or VARCHAR.
struct WidenColumn {
  std::string name;
  ColumnType type;
  bool nullable = false;
  /// Allows a change that can alter stored values: BIGINT to DOUBLE, or JSON to VARCHAR. Otherwise it throws kConfig.
  bool may_round = false;
};
struct RenameColumn {
  std::string from;
  std::string to;
};
struct DropColumn {
  std::string name;
};
struct DropTable {};

/// Each change is safe to repeat. It does nothing if the table already reflects it.
using SchemaChange = std::variant<AddColumn, WidenColumn, RenameColumn, DropColumn, DropTable>;

}  // namespace starsink
