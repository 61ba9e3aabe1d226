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
  kVarbinary,  ///< Rows give it as a string of hex digits.
  kDate,
  kDateTime,
  kJson,
  kOther,  ///< MAP, STRUCT and the like: values are passed on unchecked.
};

struct STARSINK_API ColumnType {
  TypeKind kind = TypeKind::kVarchar;
  int length = 0;       ///< Bytes of a CHAR, VARCHAR or VARBINARY; precision of a DECIMAL.
  int scale = 0;        ///< Of a DECIMAL.
  int array_depth = 0;  ///< 1 for an array of the type above, 2 for an array of arrays.

  /// Reads a StarRocks type such as "decimal(10, 2)" or "ARRAY<INT>". Throws kConfig on anything else.
  static ColumnType parse(std::string_view text);
  /// The type as DDL spells it.
  [[nodiscard]] std::string sql() const;
  /// Whether every value of `other` fits this type unchanged.
  [[nodiscard]] bool holds(const ColumnType& other) const;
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
  bool generated = false;   ///< The server computes it, by its definition or by a load expression.
  bool input_only = false;  ///< A field that a load expression reads, whose value is not stored as it is.
  std::string comment;
  /// The DEFAULT is SQL, such as uuid(), and no literal. It is kept from the server's own definition only.
  bool default_is_expression = false;
  std::string aggregation;  ///< In an aggregate table, such as "SUM".
  bool hashed = false;      ///< The table is distributed by it, so it can be neither changed nor dropped.

  bool operator==(const Column&) const = default;
};

enum class TableModel { kPrimaryKey, kUniqueKey, kDuplicateKey, kAggregate };

struct STARSINK_API TableSchema {
  TableName name;
  TableModel model = TableModel::kPrimaryKey;
  std::vector<Column> columns;  ///< Key columns first, in key order.

  /// The index of a column, named in any letter case.
  [[nodiscard]] std::optional<size_t> find(std::string_view column) const;
  /// Whether a key holds one row, so that a later row replaces an earlier one.
  [[nodiscard]] bool keyed() const { return model == TableModel::kPrimaryKey || model == TableModel::kUniqueKey; }
};

/// Adds a column last. It must be nullable or have a default.
struct AddColumn {
  Column column;
};
/// Widens a column's type, makes it nullable, or both. It never narrows: what the column already holds is left alone.
struct WidenColumn {
  std::string name;
  ColumnType type;
  bool nullable = false;
};
struct RenameColumn {
  std::string from;
  std::string to;
};
struct DropColumn {
  std::string name;
};
struct DropTable {};

/// Each change is safe to repeat: one that the table already reflects does nothing.
using SchemaChange = std::variant<AddColumn, WidenColumn, RenameColumn, DropColumn, DropTable>;

}  // namespace starsink
