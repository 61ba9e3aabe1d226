#include <fmt/format.h>

#include "sandbox/data/decimal.h"
#include "sandbox/sql/ddl.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr int kStringBytes = 65533;
constexpr int kMaxVarcharBytes = 1048576;
constexpr int kMaxCharBytes = 255;
constexpr int kMaxTypeDepth = 15;
constexpr std::size_t kMaxNameBytes = 1024;

void read_type_size(Tokens& tokens, Type& type) {
  if (type.kind == Type::Kind::kDecimal) type.length = 10;
  if (type.kind == Type::Kind::kVarbinary) type.length = kMaxVarcharBytes;
  if (!tokens.accept("(")) return;
  const bool sized = type.length > 0;
  if (!sized && !type.between(Type::Kind::kTinyInt, Type::Kind::kLargeInt)) tokens.fail();
  const int length = tokens.integer();
  if (type.kind == Type::Kind::kDecimal && tokens.accept(",")) type.scale = tokens.integer();
  tokens.expect(")");
  if (!sized) return;
  type.length = length;
  const int limit = type.kind == Type::Kind::kDecimal ? Decimal::kMaxDigits
                    : type.kind == Type::Kind::kChar  ? kMaxCharBytes
                                                      : kMaxVarcharBytes;
  if (length < 1 || length > limit || type.scale > length) {
    throw Error(fmt::format("Invalid type {}: the size must be from 1 to {}", type.declaration(), limit));
  }
}

void read_members(Tokens& tokens, Type& type, int depth) {
  if (depth > kMaxTypeDepth) throw Error("Type exceeds the maximum nesting depth");
  tokens.expect("<");
  tokens.list([&] {
    if (type.kind == Type::Kind::kStruct) type.field_names.push_back(tokens.take().text);
    tokens.accept(":");
    type.element.push_back(read_type(tokens, depth + 1));
    if (tokens.accept("COMMENT")) tokens.string();
  });
  if (type.kind != Type::Kind::kStruct && type.element.size() != (type.kind == Type::Kind::kMap ? 2 : 1)) tokens.fail();
  tokens.expect(">");
}

void read_aggregation(Tokens& tokens, Column& column) {
  using enum Column::Aggregation;
  for (const auto aggregation : {kSum, kMin, kMax, kReplace, kReplaceIfNotNull, kBitmapUnion, kHllUnion}) {
    const auto name = Column::kAggregationNames[static_cast<int>(aggregation)];
    if (!tokens.accept(name)) continue;
    const Type& type = column.type;
    const bool suits = aggregation == kSum           ? type.between(Type::Kind::kTinyInt, Type::Kind::kDouble)
                       : aggregation <= kMax         ? type.kind <= Type::Kind::kVarchar
                       : aggregation == kBitmapUnion ? type.kind == Type::Kind::kBitmap
                                                     : aggregation != kHllUnion || type.kind == Type::Kind::kHll;
    if (!suits) throw Error(fmt::format("Invalid aggregate function '{}' for '{}'", name, column.name));
    column.aggregation = aggregation;
    return;
  }
}

/// Returns whether the default suits the column's type.
bool read_function_default(Tokens& tokens, Column& column) {
  constexpr int kUuidCharacters = 36;
  column.default_is_function = true;
  if (tokens.accept("CURRENT_TIMESTAMP")) {
    const bool precise = tokens.is("(") && !tokens.is("( )");
    const int precision = read_time_precision(tokens);
    column.default_text =
        precise ? fmt::format("current_timestamp({})", precision) : std::string(Column::kPlainTimestamp);
    return column.type.kind == Type::Kind::kDateTime;
  }
  if (tokens.accept("( uuid_numeric ( ) )")) {
    column.default_text = "uuid_numeric()";
    return column.type.kind == Type::Kind::kLargeInt;
  }
  tokens.expect("( uuid ( ) )");
  column.default_text = "uuid()";
  return column.type.kind == Type::Kind::kVarchar && column.type.length >= kUuidCharacters;
}

bool read_literal_default(Tokens& tokens, Column& column) {
  column.default_text = tokens.string();
  if (column.type.kind == Type::Kind::kVarbinary || column.type.is_set()) return column.default_text->empty();
  return column.type.kind < Type::Kind::kVarbinary && !is_null(convert(*column.default_text, column.type));
}

void read_default(Tokens& tokens, Column& column) {
  if (tokens.accept("NULL")) return;
  const bool literal = tokens.peek().kind == Token::Kind::kString;
  if (literal ? read_literal_default(tokens, column) : read_function_default(tokens, column)) return;
  throw Error(fmt::format("Invalid default value for '{}'", column.name), 1067);
}

std::string read_generation(Tokens& tokens) {
  const std::size_t start = tokens.position();
  while (!tokens.at_statement_end() && !tokens.is(",") && !tokens.is(")") && !tokens.is("COMMENT")) tokens.skip();
  return tokens.text_since(start);
}

}  // namespace

bool is_legal_name(const std::string& name) {
  return !name.empty() && name.size() <= kMaxNameBytes && name.find('\0') == std::string::npos;
}

void check_column_name(const std::string& name) {
  if (equal_ignoring_case(name, "__op") || equal_ignoring_case(name, "__row")) {
    throw Error(fmt::format("Column name '{}' is reserved for primary key table", name));
  }
  if (!is_legal_name(name) || name.find_first_of("=<>!*") != std::string::npos) {
    throw Error(fmt::format("Incorrect column name '{}'", name), 1166);
  }
}

Type read_type(Tokens& tokens, int depth) {
  const auto kind = Type::kind_named(tokens.peek().text);
  if (!kind) tokens.fail();
  Type type{*kind};
  if (type.is_string()) type.length = tokens.is("STRING") || tokens.is("TEXT") ? kStringBytes : 1;
  tokens.take();
  type.is_nested() ? read_members(tokens, type, depth) : read_type_size(tokens, type);
  return type;
}

int read_time_precision(Tokens& tokens) {
  if (tokens.accept("( )") || !tokens.accept("(")) return 0;
  const int precision = tokens.integer();
  if (precision > 6) throw Error("The precision of a time must be from 0 to 6");
  tokens.expect(")");
  return precision;
}

Column read_column(Tokens& tokens, bool* says_null) {
  Column column;
  column.name = tokens.name();
  check_column_name(column.name);
  column.type = read_type(tokens);
  tokens.accept("KEY");  // MODIFY COLUMN may repeat KEY for a key column. The word changes nothing.
  read_aggregation(tokens, column);
  column.nullable = !tokens.accept("NOT NULL");
  const bool explicitly_nullable = column.nullable && tokens.accept("NULL");
  if (says_null != nullptr) *says_null = explicitly_nullable;
  if (tokens.accept("AUTO_INCREMENT")) {
    if (column.type.kind != Type::Kind::kBigInt) throw Error("The AUTO_INCREMENT column must be BIGINT");
    column.auto_increment = true;
    column.nullable = false;
  } else if (tokens.accept("DEFAULT")) {
    read_default(tokens, column);
  } else if (tokens.accept("AS")) {
    column.generated_as = read_generation(tokens);
  }
  if (tokens.accept("COMMENT")) column.comment = tokens.string();
  return column;
}

}  // namespace starsink::sandbox
