#include "sandbox/data/nested.h"

#include <algorithm>
#include <vector>

#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

bool is_quoted_member(const Type& type) { return type.between(Type::Kind::kDate, Type::Kind::kVarbinary); }

std::string stored_member(const Value& value, const Type& type) {
  const auto text = printed(value);
  return text && is_quoted_member(type) ? json_quoted(*text) : text.value_or("null");
}

/// A bad member is NULL, in strict mode too.
std::string coerced_member(Field field, const Type& type) {
  return stored_member(coerce(field, type).value_or(Value{}), type);
}

std::string array_from_json(std::string_view json, const Type& type) {
  std::vector<std::string> items;
  for (const JsonItem& element : json_items(json)) items.push_back(coerced_member(element.value, type.element[0]));
  return "[" + join(items, ",") + "]";
}

/// Of keys that are equal, the last one's value counts. An entry with a bad key is dropped.
std::string map_from_json(std::string_view json, const Type& type) {
  std::vector<std::string> entries;
  for (const auto& [key, value] : json_items(json)) {
    const auto name = printed(coerce(key, type.element[0]).value_or(Value{}));
    if (!name) continue;
    const std::string start = json_quoted(*name) + ":";
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(start); });
    entries.push_back(start + coerced_member(value, type.element[1]));
  }
  return "{" + join(entries, ",") + "}";
}

std::string struct_from_json(std::string_view json, const Type& type) {
  std::vector<std::string> members;
  const std::vector<JsonItem> given = json_items(json);
  for (const std::string& name : type.field_names) {
    const auto found =
        std::find_if(given.begin(), given.end(), [&](const JsonItem& item) { return item.key.text() == name; });
    const Field value = found != given.end() ? found->value : Field{};
    members.push_back(json_quoted(name) + ":" + coerced_member(value, type.element[members.size()]));
  }
  return "{" + join(members, ",") + "}";
}

/// Splits at the commas that are outside quotes and brackets. A backslash means nothing.
std::optional<std::vector<std::string_view>> csv_elements(std::string_view text) {
  if (text.size() < 2 || text.front() != '[' || text.back() != ']') return std::nullopt;
  text = text.substr(1, text.size() - 2);
  std::vector<std::string_view> elements;
  bool quoted = false;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted) continue;
    depth += static_cast<int>(text[i] == '[') - static_cast<int>(text[i] == ']');
    if (text[i] != ',' || depth != 0) continue;
    elements.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  if (quoted || depth != 0) return std::nullopt;
  if (!text.empty()) elements.push_back(text.substr(start));
  return elements;
}

std::optional<Value> csv_element(std::string_view text, const Type& type) {
  if (text == "null") return Value{};
  if (!is_quoted_member(type)) return coerce({Field::Kind::kCsv, text}, type);
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return std::nullopt;
  const auto parts = split(text.substr(1, text.size() - 2), "\"\"");
  return coerce({Field::Kind::kCsv, join({parts.begin(), parts.end()}, "\"")}, type);
}

/// One bad element makes the whole value bad.
std::optional<Value> array_from_csv(std::string_view text, const Type& type) {
  const auto elements = csv_elements(text);
  if (!elements) return std::nullopt;
  std::vector<std::string> items;
  for (const auto element : *elements) {
    const auto value = csv_element(element, type.element[0]);
    if (!value) return std::nullopt;
    items.push_back(stored_member(*value, type.element[0]));
  }
  return "[" + join(items, ",") + "]";
}

std::string between_quotes(std::string_view text, char quote) {
  std::string quoted{quote};
  for (const char c : text) {
    if (c == quote || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + quote;
}

std::string printed_member(Field field, const Type& type) {
  if (field.kind == Field::Kind::kNull) return "null";
  if (type.kind == Type::Kind::kJson) return between_quotes(field.raw, '\'');
  if (type.is_nested()) return printed_nested(std::string(field.raw), type);
  return is_quoted_member(type) ? between_quotes(field.text(), '"') : field.text();
}

}  // namespace

std::optional<Value> coerce_nested(Field given, const Type& type) {
  const bool array = type.kind == Type::Kind::kArray;
  if (array && given.kind == Field::Kind::kCsv) return array_from_csv(given.raw, type);
  const auto field = given.kind >= Field::Kind::kText ? parse_json(given.raw) : given;
  if (type.kind == Type::Kind::kJson) return field ? json_as_stored(*field) : json_quoted(given.raw);
  if (!field || field->kind != (array ? Field::Kind::kArray : Field::Kind::kObject)) return std::nullopt;
  if (array) return array_from_json(field->raw, type);
  return type.kind == Type::Kind::kMap ? map_from_json(field->raw, type) : struct_from_json(field->raw, type);
}

// What does not fit the type is printed as it is: a data directory of format 1 holds objects as they were sent.
std::string printed_nested(const std::string& stored, const Type& type) {
  const bool array = type.kind == Type::Kind::kArray;
  if (type.element.empty() || !stored.starts_with(array ? '[' : '{')) return stored;
  std::vector<std::string> items;
  for (const auto& [key, value] : json_items(stored)) {
    if (array) {
      items.push_back(printed_member(value, type.element[0]));
    } else if (type.kind == Type::Kind::kMap) {
      items.push_back(printed_member(key, type.element[0]) + ":" + printed_member(value, type.element[1]));
    } else {
      const std::size_t field =
          std::find(type.field_names.begin(), type.field_names.end(), key.text()) - type.field_names.begin();
      items.push_back(
          between_quotes(key.text(), '"') + ":" +
          (field < type.element.size() ? printed_member(value, type.element[field]) : std::string(value.raw)));
    }
  }
  return array ? "[" + join(items, ",") + "]" : "{" + join(items, ",") + "}";
}

}  // namespace starsink::sandbox
