#include "sandbox/data/type.h"

#include <fmt/format.h>

#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

struct TypeFacts {
  std::string_view name;
  std::string_view column_type;
  int fixed_bytes;
  std::uint8_t mysql_code;
};

/// In the order of Type::Kind.
constexpr TypeFacts kTypeFacts[] = {
    {"boolean", "tinyint(1)", 1, 1},
    {"tinyint", "tinyint(4)", 1, 1},
    {"smallint", "smallint(6)", 2, 2},
    {"int", "int(11)", 4, 3},
    {"bigint", "bigint(20)", 8, 8},
    {"largeint", "bigint(20) unsigned", 16, 254},
    {"decimal", "decimal({0}, {1})", 16, 246},
    {"float", "float", 4, 4},
    {"double", "double", 8, 5},
    {"date", "date", 4, 10},
    {"datetime", "datetime", 8, 12},
    {"char", "char({0})", 0, 254},
    {"varchar", "varchar({0})", 0, 253},
    {"varbinary", "varbinary({0})", 0, 252},
    {"json", "json", 0, 253},
    {"array", "array<{2}>", 0, 253},
    {"map", "map<{2}>", 0, 253},
    {"struct", "struct<{2}>", 0, 253},
    {"bitmap", "bitmap", 0, 253},
    {"hll", "hll", 0, 253},
    {"", "", 0, 253},
};

const TypeFacts& facts_of(Type::Kind kind) { return kTypeFacts[static_cast<int>(kind)]; }

}  // namespace

std::string_view Type::data_type() const {
  if (kind == Kind::kBoolean) return "tinyint";
  return kind == Kind::kLargeInt ? "bigint unsigned" : facts_of(kind).name;
}

std::string Type::column_type() const {
  std::vector<std::string> members;
  for (const Type& member : element) {
    const std::string name = kind == Kind::kStruct ? "`" + field_names[members.size()] + "` " : "";
    members.push_back(name + member.declaration());
  }
  return fmt::format(fmt::runtime(facts_of(kind).column_type), length, scale,
                     join(members, kind == Kind::kStruct ? ", " : ","));
}

std::string Type::declaration() const {
  if (kind == Kind::kBoolean) return "boolean";
  return kind == Kind::kLargeInt ? "largeint(40)" : column_type();
}

int Type::fixed_bytes() const { return facts_of(kind).fixed_bytes; }

std::uint8_t Type::mysql_code() const { return facts_of(kind).mysql_code; }

std::optional<Type::Kind> Type::kind_named(std::string_view name) {
  std::string word = to_lower(name);
  if (word == "integer") word = "int";
  if (word == "string" || word == "text") word = "varchar";
  if (word == "binary") word = "varbinary";
  if (word == "numeric" || word == "decimal32" || word == "decimal64" || word == "decimal128") word = "decimal";
  for (const auto& facts : kTypeFacts) {
    if (facts.name == word && !word.empty()) return static_cast<Kind>(&facts - kTypeFacts);
  }
  return std::nullopt;
}

}  // namespace starsink::sandbox
