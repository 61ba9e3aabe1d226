#include "starsink/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/sketch.h"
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
    {"HLL", TypeKind::kOther, kHllLength},
    {"BITMAP", TypeKind::kOther, kBitmapLength},
}};

/// Reads a type as DDL or information_schema spells it.
class TypeReader {
 public:
  explicit TypeReader(std::string_view text) : text_(text), rest_(text) {}

  ColumnType read() && {
    // information_schema shows a BOOLEAN column so.
    if (equals_ignoring_case(trim(text_), "tinyint(1)")) return {TypeKind::kBoolean};
    ColumnType type = read_type(0);
    if (!trim(rest_).empty()) refuse();
    return type;
  }

 private:
  static constexpr int kMaxDepth = 64;

  [[noreturn]] void refuse() const {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("'{}' is not a StarRocks type; write one such as BIGINT or VARCHAR(100)", printable(text_)));
  }

  bool take(char c) { return take_char(rest_ = trim(rest_), c); }

  void expect(char c) {
    if (!take(c)) refuse();
  }

  std::string_view word() {
    rest_ = trim(rest_);
    const std::string_view found = rest_.substr(0, rest_.find_first_of(" \t\r\n<>(),:`"));
    rest_.remove_prefix(found.size());
    return found;
  }

  ColumnType read_type(int depth) {
    if (depth > kMaxDepth) refuse();
    const std::string name = to_lower(word());
    if (name == "array") {
      expect('<');
      ColumnType element = read_type(depth + 1);
      expect('>');
      ++element.array_depth;
      return element;
    }
    const auto* spelling =
        std::ranges::find_if(kTypeSpellings, [&](const auto& known) { return equals_ignoring_case(known.name, name); });
    if (spelling == kTypeSpellings.end()) refuse();
    ColumnType type{.kind = spelling->kind, .length = spelling->length};
    if (name == "map" || name == "struct") {
      if (take('<')) read_members(type, name == "struct", depth + 1);
    } else if (take('(')) {
      read_size(type);
    } else if (depth > 0 && name == "varchar") {
      type.length = ColumnType::kMaxVarcharBytes;  // The server shows a member that has no limit so.
    }
    // information_schema shows LARGEINT as an unsigned bigint.
    const std::string_view suffix = word();
    if (type.kind == TypeKind::kBigInt && equals_ignoring_case(suffix, "unsigned")) {
      type.kind = TypeKind::kLargeInt;
    } else if (!suffix.empty()) {
      refuse();
    }
    return type;
  }

  void read_size(ColumnType& type) {
    const auto length = parse_number<int>(word());
    const auto scale = take(',') ? parse_number<int>(word()) : 0;
    expect(')');
    if (type.length == 0 || is_sketch(type)) return;  // The number is only a display width.
    if (!length || !scale || *length < 1 || *scale < 0 || *scale > *length) refuse();
    type.length = *length;
    if (type.kind == TypeKind::kDecimal) type.scale = *scale;
  }

  void read_members(ColumnType& type, bool named, int depth) {
    do {
      if (named) type.field_names.push_back(read_field_name());
      type.members.push_back(read_type(depth));
    } while (take(','));
    expect('>');
    if (!named && type.members.size() != 2) refuse();
  }

  std::string read_field_name() {
    if (!take('`')) return std::string(word());
    const std::string_view name = rest_.substr(0, rest_.find('`'));
    rest_.remove_prefix(name.size());
    expect('`');
    return std::string(name);
  }

  std::string_view text_;
  std::string_view rest_;
};

std::string nested_type_sql(const ColumnType& type) {
  if (is_sketch(type)) return is_hll(type) ? "HLL" : "BITMAP";
  if (type.members.empty()) return "MAP or STRUCT";
  std::vector<std::string> members;
  for (const ColumnType& member : type.members) {
    std::string name = type.is_map() ? "" : type.field_names.at(members.size());
    replace_all(name, "`", "``");
    members.push_back(type.is_map() ? member.sql() : fmt::format("`{}` {}", name, member.sql()));
  }
  return fmt::format("{}<{}>", type.is_map() ? "MAP" : "STRUCT", join(members, ", "));
}

}  // namespace

ColumnType ColumnType::parse(std::string_view text) { return TypeReader(text).read(); }

std::string ColumnType::sql() const {
  const auto* spelling = std::ranges::find(kTypeSpellings, kind, &TypeSpelling::kind);
  std::string text = kind == TypeKind::kOther ? nested_type_sql(*this) : std::string(spelling->name);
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
