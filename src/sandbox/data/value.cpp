#include "sandbox/data/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <vector>

#include "sandbox/data/decimal.h"
#include "sandbox/data/sets.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

std::optional<Value> to_boolean(Field field) {
  const std::string text = to_lower(trim(field.text()));
  if (text == "true" || text == "false") return std::int64_t{text == "true"};
  if (field.kind != Field::Kind::kNumber && !to_integer(text)) return std::nullopt;
  const auto number = Decimal::parse(text);
  return std::int64_t{!number || number->units != 0};
}

std::optional<Value> to_sized_integer(const std::string& text, int bytes) {
  const auto plain = to_integer(text);
  const auto number = plain ? Decimal{*plain} : Decimal::parse(text, 0, Decimal::Rounding::kCut);
  const Int128 limit = Int128{1} << (8 * bytes - 1);
  if (!number || number->units >= limit || number->units < -limit) return std::nullopt;
  return static_cast<std::int64_t>(number->units);
}

std::optional<Value> to_exact(const std::string& text, const Type& type) {
  const bool decimal = type.kind == Type::Kind::kDecimal;
  const auto number = Decimal::parse(text, type.scale, decimal ? Decimal::Rounding::kHalfUp : Decimal::Rounding::kCut);
  if (!number || (decimal && !number->fits(type.length))) return std::nullopt;
  return number->text();
}

std::optional<Value> to_floating(std::string_view text, const Type& type) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto number = to_number<double>(text);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (type.kind == Type::Kind::kDouble) return *number;
  // A FLOAT is stored as the double that prints with the same digits.
  return to_floating(fmt::format("{}", static_cast<float>(*number)), {Type::Kind::kDouble});
}

/// Year, month, day, hour, minute and second, and the digits of the fraction.
struct TimeParts {
  std::array<int, 6> numbers{};
  std::size_t count = 0;
  std::string fraction;
};

std::string_view take_digits(std::string_view& text, std::size_t at_most) {
  const auto digits = text.substr(0, std::min(text.find_first_not_of("0123456789"), at_most));
  text.remove_prefix(digits.size());
  return digits;
}

/// Digits without separators are read as YYMMDD... or YYYYMMDD..., as on the server. So a Unix timestamp can be taken
/// for a valid but wrong date.
std::optional<TimeParts> split_time(std::string_view text) {
  const std::size_t run = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::size_t year_digits = run <= 4 || run == 8 || run >= 14 ? 4 : 2;
  TimeParts parts;
  while (parts.count < parts.numbers.size() && !text.empty() && is_digit(text.front())) {
    const auto digits = take_digits(text, parts.count == 0 ? year_digits : 2);
    int number = static_cast<int>(to_integer(digits).value_or(0));
    if (parts.count == 0 && digits.size() == 2) number += number < 70 ? 2000 : 1900;
    parts.numbers[parts.count++] = number;
    const std::string_view separators = parts.count < 3 ? "-/." : parts.count == 3 ? " T" : ":";
    if (!text.empty() && separators.find(text.front()) != std::string_view::npos) text.remove_prefix(1);
  }
  if (parts.count == parts.numbers.size() && text.starts_with('.')) {
    text.remove_prefix(1);
    parts.fraction = take_digits(text, text.size()).substr(0, 6);
  }
  const bool zone = parts.count > 3 && (text == "Z" || text.starts_with('+') || text.starts_with('-'));
  if (parts.count < 3 || (!text.empty() && !zone)) return std::nullopt;
  return parts;
}

std::optional<Value> to_temporal(std::string_view text, const Type& type) {
  const auto parts = split_time(text);
  if (!parts) return std::nullopt;
  const auto [year, month, day, hour, minute, second] = parts->numbers;
  if (!(std::chrono::year(year) / month / day).ok() || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  std::string stored = fmt::format("{:04}-{:02}-{:02}", year, month, day);
  if (type.kind == Type::Kind::kDate) return stored;
  stored += fmt::format(" {:02}:{:02}:{:02}", hour, minute, second);
  if (parts->fraction.find_first_not_of('0') != std::string::npos) stored += fmt::format(".{:0<6}", parts->fraction);
  return stored;
}

std::optional<Value> to_bytes(Field field, const Type& type) {
  std::string bytes = field.text();
  if (field.kind == Field::Kind::kBoolean) bytes = field.raw == "true" ? "1" : "0";
  if (field.kind == Field::Kind::kCsv && type.kind == Type::Kind::kVarbinary)
    bytes = from_base64(field.raw).value_or(bytes);
  if (bytes.size() > static_cast<std::size_t>(type.length)) return std::nullopt;
  return bytes;
}

/// Only SQL can produce a BITMAP or HLL. A load's field would have to hold the server's binary form, which is not
/// modelled.
std::optional<Value> to_set(Field field) {
  if (field.kind != Field::Kind::kText) return std::nullopt;
  return set_of(field.raw);
}

bool is_quoted_member(const Type& type) { return type.between(Type::Kind::kDate, Type::Kind::kVarbinary); }

std::string stored_member(const Value& value, const Type& type) {
  const auto text = printed(value);
  return text && is_quoted_member(type) ? json_quoted(*text) : text.value_or("null");
}

/// An invalid member of a nested value becomes NULL, even in strict mode.
std::string coerced_member(Field field, const Type& type) {
  return stored_member(coerce(field, type).value_or(Value{}), type);
}

std::string array_from_json(std::string_view json, const Type& type) {
  const auto element = [&](const JsonItem& item) { return coerced_member(item.value, type.element[0]); };
  return "[" + join(json_items(json), ",", element) + "]";
}

/// If a key repeats, its last value counts. An entry whose key is invalid is dropped.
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

/// Splits an array in CSV at the commas that are outside quotes and brackets. A backslash is not an escape.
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
  return coerce({Field::Kind::kCsv, join(parts, "\"")}, type);
}

/// In CSV, one invalid element makes the whole array invalid.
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

/// Converts a value for a JSON, ARRAY, MAP or STRUCT column, all of which store JSON text.
std::optional<Value> coerce_nested(Field given, const Type& type) {
  const bool array = type.kind == Type::Kind::kArray;
  if (array && given.kind == Field::Kind::kCsv) return array_from_csv(given.raw, type);
  const auto field = given.kind >= Field::Kind::kText ? parse_json(given.raw) : given;
  if (type.kind == Type::Kind::kJson) return field ? json_as_stored(*field) : json_quoted(given.raw);
  if (!field || field->kind != (array ? Field::Kind::kArray : Field::Kind::kObject)) return std::nullopt;
  if (array) return array_from_json(field->raw, type);
  return type.kind == Type::Kind::kMap ? map_from_json(field->raw, type) : struct_from_json(field->raw, type);
}

std::string printed_member(Field field, const Type& type) {
  if (field.kind == Field::Kind::kNull) return "null";
  if (type.kind == Type::Kind::kJson) return between_quotes(field.raw, '\'');
  if (type.is_nested()) return printed_nested(std::string(field.raw), type);
  return is_quoted_member(type) ? between_quotes(field.text(), '"') : field.text();
}

}  // namespace

std::optional<std::string> printed(const Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return std::nullopt;
}

std::optional<Value> coerce(Field field, const Type& type) {
  if (field.kind == Field::Kind::kNull) return Value{};
  if (type.kind == Type::Kind::kBoolean) return to_boolean(field);
  if (type.is_integer()) return to_sized_integer(field.text(), type.fixed_bytes());
  if (type.is_exact()) return to_exact(field.text(), type);
  if (type.is_floating()) return to_floating(trim(field.text()), type);
  if (type.is_temporal()) return to_temporal(trim(field.text()), type);
  if (type.kind <= Type::Kind::kVarbinary) return to_bytes(field, type);
  return type.is_set() ? to_set(field) : coerce_nested(field, type);
}

Value convert(const Value& value, const Type& type) {
  const auto text = printed(value);
  if (!text) return {};
  if (type.kind == Type::Kind::kVarbinary) return *text;
  return coerce({Field::Kind::kText, *text}, type).value_or(Value{});
}

bool is_less(const Value& a, const Value& b, const Type& type) {
  if (!type.is_exact() || is_null(a) || is_null(b)) return a < b;
  return Decimal::or_zero(std::get<std::string>(a)).compare(Decimal::or_zero(std::get<std::string>(b))) < 0;
}

std::size_t date_unit_characters(std::string_view unit) {
  constexpr std::pair<std::string_view, std::size_t> kUnits[] = {
      {"year", 4}, {"month", 7}, {"hour", 13}, {"minute", 16}, {"second", 19}};
  for (const auto& [name, characters] : kUnits) {
    if (equal_ignoring_case(name, unit)) return characters;
  }
  return 10;
}

// Text that does not match the type is printed unchanged, because format 1 of the data directory stored objects as they
// were sent.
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
