#include "sink/rows/typed_value.h"

#include "base/exact_number.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

/// Checks that an exact number reads back with the same digits from a FLOAT or a DOUBLE.
const char* check_unrounded(TypeKind floating, std::string_view json) {
  const auto number = ExactNumber::parse(json, ExactNumber::Spelling::kJson);
  if (number && number->fits({.kind = floating})) return nullptr;
  return "the column would round this exact number; use a DECIMAL column, or pass it as Value::real";
}

}  // namespace

const char* check_value_kind(const ColumnType& type, Value::Kind kind, std::string_view json) {
  using Kind = Value::Kind;
  if (kind == Kind::kJson || kind == Kind::kNull) return nullptr;
  if (type.array_depth > 0 || type.kind == TypeKind::kOther)
    return "the column takes a JSON array or object; pass its JSON text as a plain string";
  if (type.kind == TypeKind::kVarbinary)
    return kind == Kind::kBytes ? nullptr : "the column takes bytes; pass the value as Value::bytes";
  if (kind == Kind::kBytes) return "bytes need a VARBINARY column; if they are UTF-8, pass them as Value::text";

  const bool is_exact_number = kind == Kind::kInteger || kind == Kind::kDecimal;
  switch (type.kind) {
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return is_exact_number ? check_unrounded(type.kind, json) : nullptr;
    case TypeKind::kJson:
      if (json.front() == '"') return "it would be stored as one JSON string; pass JSON text as a plain string";
      // A JSON column holds a number as a 64-bit integer or as a double.
      return kind == Kind::kDecimal && !parse_number<int64_t>(json) ? check_unrounded(TypeKind::kDouble, json)
                                                                    : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace starsink::sink
