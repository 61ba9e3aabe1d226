#include "sink/rows/typed_value.h"

#include <fmt/format.h>

#include <string>

#include "base/exact_number.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

/// Checks that an exact number reads back with the same digits from a binary floating-point type.
template <typename Floating>
const char* check_unrounded(std::string_view number) {
  const auto stored = parse_number<Floating>(number);
  const auto digits = [](std::string_view text) {
    return ExactNumber::parse(text, ExactNumber::Spelling::kJson).value().significant_digits();
  };
  if (stored && digits(fmt::to_string(*stored)) == digits(number)) return nullptr;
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
      return is_exact_number ? check_unrounded<float>(json) : nullptr;
    case TypeKind::kDouble:
      return is_exact_number ? check_unrounded<double>(json) : nullptr;
    case TypeKind::kJson:
      if (json.front() == '"') return "it would be stored as one JSON string; pass JSON text as a plain string";
      // A JSON column holds a number as a 64-bit integer or as a double.
      return kind == Kind::kDecimal && !parse_number<int64_t>(json) ? check_unrounded<double>(json) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace starsink::sink
