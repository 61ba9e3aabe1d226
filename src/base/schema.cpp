#include "starsink/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink {
namespace {

struct TypeSpelling {
  std::string_view name;
  TypeKind kind;
  int length = 0;  ///< The length that the type has if its text gives none.
};

// The first spelling of a kind is the one that DDL uses.
constexpr std::array<TypeSpelling, 27> kTypeSpellings = {{
    {"BOOLEAN", TypeKind::kBoolean},
    {"TINYINT", TypeKind::kTinyInt},
    {"SMALLINT", TypeKind::kSmallInt},
    {"INT", TypeKind::kInt},
    {"BIGINT", TypeKind::kBigInt},
    {"LARGEINT", TypeKind::kLargeInt},
    {"FLOAT", TypeKind::kFloat},
    {"DOUBLE", TypeKind::kDouble},
    {"DECIMAL", TypeKind::kDecimal, 10},
    {"CHAR", TypeKind::kChar, 1},
    {"VARCHAR", TypeKind::kVarchar, 1},
    {"VARBINARY", TypeKind::kVarbinary, 1048576},
    {"DATE", TypeKind::kDate},
    {"DATETIME", TypeKind::kDateTime},
    {"JSON", TypeKind::kJson},
    {"INTEGER", TypeKind::kInt},
    {"STRING", TypeKind::kVarchar, 65533},
    {"BINARY", TypeKind::kVarbinary, 1048576},
    {"DECIMAL32", TypeKind::kDecimal, 9},
    {"DECIMAL64", TypeKind::kDecimal, 18},
    {"DECIMAL128", TypeKind::kDecimal, 38},
    {"DECIMAL256", TypeKind::kDecimal, 76},
    {"DECIMALV2", TypeKind::kDecimal, 27},
    {"MAP", TypeKind::kOther},
    {"STRUCT", TypeKind::kOther},
    {"HLL", TypeKind::kOther},
    {"BITMAP", TypeKind::kOther},
}};

}  // namespace

ColumnType ColumnType::parse(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  int depth = 0;
  for (; rest.starts_with("array<") && rest.ends_with('>'); ++depth) rest = trim(rest.substr(6, rest.size() - 7));
  const std::string_view name = rest.substr(0, rest.find_first_of("(< "));
  const auto* spelling =
      std::ranges::find_if(kTypeSpellings, [&](const auto& known) { return equals_ignoring_case(known.name, name); });
  const auto refuse = [&] {
    return Error(
        ErrorKind::kConfig,
        fmt::format("'{}' is not a StarRocks type; write one such as BIGINT or VARCHAR(100)", printable(text)));
  };
  if (spelling == kTypeSpellings.end()) throw refuse();

  ColumnType type{.kind = spelling->kind, .length = spelling->length, .array_depth = depth};
  // information_schema shows BOOLEAN as "tinyint(1)", and LARGEINT as an unsigned bigint.
  if (rest == "tinyint(1)") type.kind = TypeKind::kBoolean;
  if (type.kind == TypeKind::kBigInt && rest.ends_with("unsigned")) type.kind = TypeKind::kLargeInt;
  if (const size_t open = rest.find('('); type.length != 0 && open != std::string_view::npos) {
    const auto numbers = split(rest.substr(open + 1, rest.find(')') - open - 1), ',');
    const auto length = parse_number<int>(numbers.empty() ? "" : numbers[0]);
    const auto scale = parse_number<int>(numbers.size() < 2 ? "0" : numbers[1]);
    if (!length || !scale || *length < 1 || *scale < 0 || *scale > *length) throw refuse();
    type.length = *length;
    if (type.kind == TypeKind::kDecimal) type.scale = *scale;
  }
  return type;
}

std::string ColumnType::sql() const {
  const auto* spelling = std::ranges::find(kTypeSpellings, kind, &TypeSpelling::kind);
  std::string text(kind == TypeKind::kOther ? "MAP or STRUCT" : spelling->name);
  if (kind == TypeKind::kDecimal) {
    text += fmt::format("({}, {})", length, scale);
  } else if (spelling->length != 0) {
    text += fmt::format("({})", length);
  }
  for (int i = 0; i < array_depth; ++i) text = fmt::format("ARRAY<{}>", text);
  return text;
}

std::optional<size_t> TableSchema::find(std::string_view column) const {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (equals_ignoring_case(columns[i].name, column)) return i;
  }
  return std::nullopt;
}

}  // namespace starsink
