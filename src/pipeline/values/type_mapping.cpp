#include "pipeline/values/type_mapping.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/json_document.h"
#include "base/text.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/growth.h"
#include "pipeline/values/numbers.h"
#include "pipeline/values/times.h"
#include "starsink/error.h"

namespace starsink::values {
namespace {

constexpr int kMaxDecimalDigits = ColumnType::kMaxDecimalDigits;
constexpr int kMaxVarcharBytes = ColumnType::kMaxVarcharBytes;
constexpr int kBytesPerCharacter = 4;
constexpr int kKeyTextBytes = 128;  // The longest key that StarRocks loads.

struct NamedSourceType {
  std::string_view name;
  SourceKind kind;
  Wire wire;
  int length = 0;
  Sign sign = Sign::kSigned;
};

constexpr auto kNamedSourceTypes = std::to_array<NamedSourceType>({
    {"epoch-days", SourceKind::kDate, Wire::kDays},
    {"epoch-seconds", SourceKind::kInstant, Wire::kSeconds},
    {"epoch-millis", SourceKind::kInstant, Wire::kMillis},
    {"epoch-micros", SourceKind::kInstant, Wire::kMicros},
    {"epoch-nanos", SourceKind::kInstant, Wire::kNanos},
    {"utc-datetime", SourceKind::kInstant, Wire::kPlain},
    {"local-epoch-seconds", SourceKind::kDateTime, Wire::kSeconds},
    {"local-epoch-millis", SourceKind::kDateTime, Wire::kMillis},
    {"local-epoch-micros", SourceKind::kDateTime, Wire::kMicros},
    {"local-epoch-nanos", SourceKind::kDateTime, Wire::kNanos},
    {"time-millis", SourceKind::kTime, Wire::kMillis},
    {"time-micros", SourceKind::kTime, Wire::kMicros},
    {"time-nanos", SourceKind::kTime, Wire::kNanos},
    {"decimal", SourceKind::kDecimal, Wire::kPlain},
    {"double", SourceKind::kDouble, Wire::kPlain},
    {"signed", SourceKind::kInteger, Wire::kPlain, 64},
    {"unsigned", SourceKind::kInteger, Wire::kPlain, 65, Sign::kUnsigned},
    {"base64", SourceKind::kBinary, Wire::kBase64},
    {"hex", SourceKind::kBinary, Wire::kHex},
    {"json-text", SourceKind::kJson, Wire::kQuoted},
    {"text", SourceKind::kText, Wire::kVerbatim},
});

/// Reads the list in a text such as "enum('a','it''s')". Returns nullopt if there is none.
std::optional<std::vector<std::string>> parse_labels(std::string_view text) {
  const auto take = [&](char c) { return take_char(text = trim(text), c); };
  text.remove_prefix(std::min(text.find('('), text.size()));
  std::vector<std::string> labels;
  for (bool more = take('('); more; more = take(',')) {
    if (!take('\'')) return std::nullopt;
    std::string& label = labels.emplace_back();
    // A quote ends the label, unless it is doubled.
    while (!text.empty() && (!take_char(text, '\'') || text.starts_with('\''))) {
      label += text.front();
      text.remove_prefix(1);
    }
  }
  return take(')') && text.empty() ? std::optional(labels) : std::nullopt;
}

/// A VARCHAR of `bytes` bytes, or the longest one if `bytes` is 0 or too large.
ColumnType varchar(int64_t bytes) {
  return {TypeKind::kVarchar, bytes <= 0 || bytes > kMaxVarcharBytes ? kMaxVarcharBytes : static_cast<int>(bytes)};
}

/// The narrowest type that holds a signed integer of `bits` bits.
ColumnType integer_type(int bits) {
  for (const auto kind :
       {TypeKind::kTinyInt, TypeKind::kSmallInt, TypeKind::kInt, TypeKind::kBigInt, TypeKind::kLargeInt}) {
    if (bits <= 8 * integer_bytes(kind)) return {kind};
  }
  return varchar(0);
}

ColumnType decimal_type(const SourceType& source, bool key) {
  // A base64 decimal may declare a scale and no precision.
  const bool scale_only = source.length == 0 && source.scale >= 0;
  const int scale = std::max(source.scale, 0);
  const int precision = scale_only ? kMaxDecimalDigits : std::max(source.length + scale - source.scale, scale);
  if (source.length == 0 && !scale_only) return key ? varchar(0) : kFirstOpenDecimal;
  if (key) return varchar(std::max(precision, scale) + 3);
  // Few values of a type such as DECIMAL(65,30) need its scale, which would leave little room before the point.
  if (is_open_decimal(source) && scale > kLargestKeptScale) return kFirstOpenDecimal;
  return {TypeKind::kDecimal, std::min(precision, kMaxDecimalDigits), scale};
}

ColumnType scalar_type(const SourceType& source, bool key) {
  constexpr int kTimeBytes = 32;
  switch (source.kind) {
    case SourceKind::kBoolean:
      return {TypeKind::kBoolean};
    case SourceKind::kInteger:
      return integer_type(source.length);
    case SourceKind::kBits:
      if (source.length == 0) return varchar(0);
      return source.length == 1 ? ColumnType{TypeKind::kBoolean} : integer_type(source.length + 1);
    case SourceKind::kFloat:
    case SourceKind::kDouble:
      if (key) return varchar(kKeyTextBytes);
      return {source.kind == SourceKind::kFloat ? TypeKind::kFloat : TypeKind::kDouble};
    case SourceKind::kDecimal:
      return decimal_type(source, key);
    case SourceKind::kText:
      return varchar(int64_t{source.length} * kBytesPerCharacter);
    case SourceKind::kBinary:
      return varchar(int64_t{source.length} * 2);
    case SourceKind::kJson:
    case SourceKind::kStruct:
    case SourceKind::kMap:
      return key ? varchar(0) : ColumnType{TypeKind::kJson};
    case SourceKind::kDate:
      return {TypeKind::kDate};
    case SourceKind::kTime:
      return varchar(kTimeBytes);
    case SourceKind::kDateTime:
    case SourceKind::kInstant:
      return {TypeKind::kDateTime};
    default:
      return varchar(0);
  }
}

/// The source's default as StarRocks writes it. Returns nullopt if the target column cannot hold it.
std::optional<std::string> translate_default(const SourceColumn& source, const Column& target) {
  const std::string& text = *source.default_value;
  const ColumnType& type = target.type;
  if (text == "CURRENT_TIMESTAMP") return type.kind == TypeKind::kDateTime ? std::optional(text) : std::nullopt;
  if (source.type.array || source.type.kind == SourceKind::kBinary) return std::nullopt;
  if (type.kind == TypeKind::kVarchar)
    return text.size() <= static_cast<size_t>(type.length) ? std::optional(text) : std::nullopt;
  if (type.kind == TypeKind::kJson || source.type.kind == SourceKind::kBits) return std::nullopt;
  try {
    EncoderState state{.invalid_dates = InvalidDates::kError};
    std::string buffer;
    const std::string token = json_string(text);
    std::string value = text_of(Encoder({}, target, state).encode(token, buffer));
    if (is_temporal(type.kind)) read_time_text(value, {});  // Throws if the day does not exist.
    return holds_cell(type, json_string(value)) ? std::optional(value) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  } catch (const BadValue&) {
    return std::nullopt;
  }
}

}  // namespace

SourceType parse_source_type(std::string_view text) {
  const std::string name = to_lower(trim(text));
  std::string choices;
  for (const auto& named : kNamedSourceTypes) {
    if (named.name == name) return {.kind = named.kind, .wire = named.wire, .length = named.length, .sign = named.sign};
    choices += fmt::format("{}, ", named.name);
  }
  constexpr std::string_view kDecimal = "decimal-base64(";
  if (name.starts_with(kDecimal) && name.ends_with(')')) {
    const auto digits = std::string_view(name).substr(kDecimal.size(), name.size() - kDecimal.size() - 1);
    if (const auto scale = parse_number<uint8_t>(trim(digits))) {
      return {.kind = SourceKind::kDecimal, .wire = Wire::kBase64, .scale = *scale};
    }
  }
  if (const auto labels = parse_labels(trim(text)); labels && (name.starts_with("enum(") || name.starts_with("set("))) {
    return {.kind = name.starts_with("set") ? SourceKind::kSet : SourceKind::kEnum,
            .wire = Wire::kOrdinal,
            .labels = *labels};
  }
  throw Error(ErrorKind::kConfig,
              fmt::format("source-types: '{}' is not a source type; use one of {}{}SCALE), enum('a','b'), set('a','b')",
                          printable(text), choices, kDecimal));
}

ColumnType target_type(const SourceType& source, bool key) {
  if (!source.array) return scalar_type(source, key);
  // An ARRAY column has a fixed depth, while a source array can have any, so it is stored as JSON. Decimals are stored
  // as text, because a JSON column would round long ones.
  return key || source.kind == SourceKind::kDecimal ? varchar(0) : ColumnType{TypeKind::kJson};
}

ColumnType parse_column_type(std::string_view text) {
  try {
    ColumnType type = ColumnType::parse(text);
    // StarRocks would read these as one byte, and as a DECIMAL without a fraction.
    const bool needs_size = is_character(type.kind) ? type.length == 1 : type == ColumnType::parse("decimal");
    if ((!needs_size || contains(text, "(")) && (type.kind != TypeKind::kOther || !type.members.empty())) return type;
  } catch (const Error&) {
    // The message below names the setting.
  }
  throw Error(ErrorKind::kConfig,
              fmt::format("column-types: starsink cannot create a column of type '{}'; write a StarRocks type with its "
                          "size, such as BIGINT, DECIMAL(18,2) or VARCHAR(100)",
                          printable(text)));
}

Column target_column(const SourceColumn& source, bool key, const std::optional<ColumnType>& type) {
  Column column{
      .name = source.name, .type = type.value_or(target_type(source.type, key)), .nullable = !key, .key = key};
  if (source.type.kind == SourceKind::kBinary && !source.type.array && is_character(column.type.kind))
    column.comment = kHexMark;
  if (source.default_value && !key) column.default_value = translate_default(source, column);
  return column;
}

bool holds_cell(const ColumnType& type, std::string_view cell) {
  if (cell == "null" || type.array_depth > 0) return true;
  if (is_character(type.kind)) return text_of(cell).size() <= static_cast<size_t>(type.length);
  if (!is_numeric(type.kind) || cell == "true" || cell == "false") return true;
  const std::string text = text_of(cell);
  const auto number = parse_loose_number(text);
  return number && number->fits(type);
}

}  // namespace starsink::values
