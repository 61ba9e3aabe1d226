#include "sink/rows/value_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>

#include "base/date_time.h"
#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/json_document.h"
#include "base/plain_values.h"
#include "base/sketch.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::sink {
namespace {

__extension__ using Unsigned128 = unsigned __int128;

constexpr const char* kNotANumber = "it is not a number; correct it, or change the column's type";
constexpr const char* kOutOfRange = "it is out of the column's range; widen the column";
constexpr const char* kBeyondDecimal =
    "it is out of the column's range, and the column cannot grow past 38 digits; change the column to a VARCHAR, which "
    "keeps every digit";
constexpr const char* kFinerThanDecimal =
    "it would be rounded, and the column cannot grow past 38 digits; round it first, or change the column to a "
    "VARCHAR. In a pipeline, lossy-columns allows rounding";
constexpr const char* kRepeatedKey = "an object in it has a key twice; remove one";
constexpr const char* kTooLong = "it has more bytes than the column holds; widen the column";
constexpr const char* kBeyondText =
    "it has more than 1048576 bytes, the most that a StarRocks column holds; shorten it, or leave the column out with "
    "the table's exclude-columns. In a pipeline, pipeline.dead-letter sets such rows aside";
constexpr const char* kNeedsExpression =
    "the server cannot make a BITMAP or HLL from a value by itself; give the column one of the table's "
    "load-expressions, such as 'c: to_bitmap(c)' or 'c: hll_hash(c)' for a column c";

const char* check_length(const ColumnType& type, size_t bytes) {
  if (bytes <= static_cast<size_t>(type.length)) return nullptr;
  return bytes > ColumnType::kMaxVarcharBytes ? kBeyondText : kTooLong;
}

std::string_view unquoted(std::string_view json) {
  return json.starts_with('"') ? json.substr(1, json.size() - 2) : json;
}

/// Reads a JSON number, or a JSON string that holds one. In a string, the number may have leading zeros.
std::optional<ExactNumber> read_number(std::string_view json) {
  using Spelling = ExactNumber::Spelling;
  return ExactNumber::parse(unquoted(json), json.starts_with('"') ? Spelling::kLeadingZeros : Spelling::kJson);
}

const char* check_integer(const ColumnType& type, std::string_view json) {
  const auto number = read_number(json);
  if (!number) return kNotANumber;
  if (!number->fits(type)) {
    if (number->scale() > 0) return "it is not a whole number; round it, or use a DECIMAL column";
    return number->fits({TypeKind::kLargeInt}) ? kOutOfRange : kBeyondDecimal;
  }
  if (number->is_written_as_integer()) return nullptr;
  // The server converts such a number to a double, which keeps 15 digits.
  const bool exact =
      !number->has_exponent && json.front() != '"' && type.kind != TypeKind::kLargeInt && number->whole.size() <= 15;
  return exact ? nullptr : "the server may misread a whole number with a point or an exponent; write it without them";
}

/// Returns nullopt if the number is out of the range of a FLOAT or a DOUBLE.
std::optional<double> read_floating(TypeKind kind, std::string_view json) {
  if (kind == TypeKind::kFloat) return parse_number<float>(unquoted(json));
  return parse_number<double>(unquoted(json));
}

const char* range_problem(std::string_view json) {
  return read_floating(TypeKind::kDouble, json)
             ? kOutOfRange
             : "it is out of the range of a DOUBLE, the widest such type; change the column to a VARCHAR";
}

const char* check_floating(TypeKind kind, std::string_view json) {
  const auto number = read_number(json);
  if (!number) return kNotANumber;
  if ((number->has_exponent || json.size() >= 38) && !read_floating(kind, json)) return range_problem(json);
  return !number->is_written_as_integer() || number->fits({kind})
             ? nullptr
             : "the column would round this whole number; use an integer or DECIMAL column. In a pipeline, "
               "lossy-columns allows rounding";
}

const char* check_decimal(const ColumnType& type, std::string_view json) {
  const auto number = read_number(json);
  if (!number) return kNotANumber;
  const int64_t whole_digits = type.length - type.scale;
  const int64_t scale = std::max<int64_t>(number->scale(), type.scale);
  if (number->whole_digits() > whole_digits)
    return number->whole_digits() + scale > ColumnType::kMaxDecimalDigits ? kBeyondDecimal : kOutOfRange;
  if (scale == type.scale) return nullptr;
  return whole_digits + scale > ColumnType::kMaxDecimalDigits
             ? kFinerThanDecimal
             : "it would be rounded; round it first, or give the column a larger scale. In a pipeline, "
               "lossy-columns allows rounding";
}

std::optional<bool> read_boolean(std::string_view json) {
  const std::string_view text = unquoted(json);
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  return std::nullopt;
}

/// Reads a JSON string as a time that the server stores exactly, which rules out a zone and digits past the
/// microsecond.
std::optional<LocalTime> read_time(std::string_view json) {
  const auto fields = json.front() == '"' ? DateTimeFields::parse(unquoted(json)) : std::nullopt;
  return fields && !fields->utc_offset && !fields->truncated ? fields->local_time() : std::nullopt;
}

const char* check_time(TypeKind kind, std::string_view json) {
  const auto time = read_time(json);
  if (kind == TypeKind::kDate) {
    return time && is_midnight(*time) ? nullptr : "it is not a real date written as \"YYYY-MM-DD\"; correct it";
  }
  return time ? nullptr
              : "it is not a real time written as \"YYYY-MM-DD HH:MM:SS[.ffffff]\", with or without a zone; convert "
                "it first, as the server misreads an epoch number";
}

const char* check_hex(const ColumnType& type, std::string_view json) {
  const std::string_view digits = unquoted(json);
  if (json.front() != '"' || !is_hex_bytes(digits)) {
    return "it is not a string of hex digits; encode it so";
  }
  return check_length(type, digits.size() / 2);
}

const char* check_any(std::string_view json) {
  const bool is_nested = json.front() == '{' || json.front() == '[';
  const bool is_valid =
      is_nested ? is_json(json) : is_string(json) || json == "true" || json == "false" || is_json_number(json);
  return is_valid ? nullptr : "it is not valid JSON; correct it";
}

const char* check_document(std::string_view json) {
  try {
    const JsonLosses losses = find_json_losses(json);
    if (losses.repeats_key) return kRepeatedKey;
    return losses.changes_whole_part ? "a JSON column would round a number in it; use a VARCHAR column" : nullptr;
  } catch (const Error&) {
    return "it is not valid JSON; correct it";
  }
}

/// Checks a value as if `type` had this array depth.
const char* check_at_depth(const ColumnType& type, int depth, std::string_view json);

/// Checks a part of an array, a map or a struct. The server stores NULL for a bad one, even in strict mode.
const char* check_part(const ColumnType& type, int depth, std::string_view json) {
  if (json == kNull) return nullptr;
  if (type.kind == TypeKind::kVarbinary && is_string(json))
    return "a load cannot decode binary inside an array, a map or a struct; hold it as hex in a VARCHAR there";
  return check_at_depth(type, depth, json);
}

const char* check_array(const ColumnType& type, int depth, std::string_view json) {
  const char* problem = nullptr;
  try {
    JsonCursor cursor(json);
    cursor.array([&] {
      const std::string_view element = cursor.value();
      if (problem == nullptr) problem = check_part(type, depth - 1, element);
    });
    cursor.expect_end();
  } catch (const Error&) {
    return "it is not a JSON array of the column's depth; correct it";
  }
  return problem;
}

const char* check_field(const ColumnType& type, const std::string& name, std::string_view json) {
  const auto field = std::ranges::find(type.field_names, name);
  if (field == type.field_names.end()) return "the struct lacks one of its keys, in which case matters; add the field";
  const ColumnType& member = type.members[static_cast<size_t>(field - type.field_names.begin())];
  const char* problem = check_part(member, member.array_depth, json);
  if (problem == nullptr) return nullptr;
  thread_local std::string placed;
  return (placed = fmt::format("in field {}, {}", printable(name), problem)).c_str();
}

const char* check_members(const ColumnType& type, std::string_view json) {
  std::vector<JsonMember> members;
  if (split_object(json, members)) return "it is not a JSON object; correct it";
  std::set<std::string> names;
  for (const auto& [key, value] : members) {
    const auto [name, is_new] = names.insert(text_of(key));
    if (!is_new) return kRepeatedKey;
    const char* problem = type.is_map() ? check_part(type.members[0], 0, key) : check_field(type, *name, value);
    if (problem == nullptr && type.is_map()) problem = check_part(type.members[1], type.members[1].array_depth, value);
    if (problem != nullptr) return problem;
  }
  return nullptr;
}

const char* check_text(const ColumnType& type, std::string_view json) {
  size_t bytes = json.size();
  if (json.front() != '"') {
    if (json == "true" || json == "false") return "the server would store a boolean as 1 or 0; quote it";
    if (const char* problem = check_any(json)) return problem;
  } else if (bytes - 2 <= static_cast<size_t>(type.length)) {
    return nullptr;  // Unescaping never makes a string longer.
  } else {
    thread_local std::string unescaped;  // Reused, so that no row allocates.
    unescaped.clear();
    append_unescaped(unescaped, json);
    bytes = unescaped.size();
  }
  return check_length(type, bytes);
}

/// Checks that a FLOAT or DOUBLE holds an exact number. A whole one counts as an integer, however it is written.
const char* check_unrounded(TypeKind floating, std::string_view json) {
  const ExactNumber written = read_number(json).value();
  if (!read_floating(floating, json)) return range_problem(json);
  const bool fits = written.is_written_as_integer() || written.scale() > 0
                        ? written.fits({floating})
                        : read_number(written.text()).value().fits({floating});
  return fits ? nullptr : "the column would round this exact number; use a DECIMAL column, or pass it as Value::real";
}

const char* check_at_depth(const ColumnType& type, int depth, std::string_view json) {
  if (depth > 0) return check_array(type, depth, json);
  switch (type.kind) {
    case TypeKind::kBoolean:
      return read_boolean(json) ? nullptr : "it is not true, false, 1 or 0; correct it";
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return check_floating(type.kind, json);
    case TypeKind::kDecimal:
      return check_decimal(type, json);
    case TypeKind::kChar:
    case TypeKind::kVarchar:
      return check_text(type, json);
    case TypeKind::kVarbinary:
      return check_hex(type, json);
    case TypeKind::kDate:
    case TypeKind::kDateTime:
      return check_time(type.kind, json);
    case TypeKind::kJson:
      return check_document(json);
    case TypeKind::kOther:
      if (is_sketch(type)) return kNeedsExpression;
      return type.members.empty() ? check_any(json) : check_members(type, json);
    default:
      return check_integer(type, json);
  }
}

}  // namespace

const char* check_value(const ColumnType& type, std::string_view json) {
  return check_at_depth(type, type.array_depth, json);
}

const char* check_value_kind(const ColumnType& type, Value::Kind kind, std::string_view json) {
  using Kind = Value::Kind;
  if (kind == Kind::kJson || kind == Kind::kNull) return nullptr;
  if (is_sketch(type)) return kNeedsExpression;
  if (type.array_depth > 0 || type.kind == TypeKind::kOther)
    return "the column takes a JSON array or object; pass its JSON text as a plain string";
  if (type.kind == TypeKind::kVarbinary)
    return kind == Kind::kBytes ? nullptr : "the column takes bytes; pass the value as Value::bytes";
  if (kind == Kind::kBytes) return "bytes need a VARBINARY column; if they are UTF-8, pass them as Value::text";

  if (is_floating(type.kind))
    return kind == Kind::kInteger || kind == Kind::kDecimal ? check_unrounded(type.kind, json) : nullptr;
  if (type.kind != TypeKind::kJson) return nullptr;
  if (is_string(json)) return "it would be stored as one JSON string; pass JSON text as a plain string";
  // A JSON column holds a number as a 64-bit integer or as a double.
  return kind == Kind::kDecimal && !parse_number<int64_t>(json) ? check_unrounded(TypeKind::kDouble, json) : nullptr;
}

void spell_out_whole_number(const ColumnType& type, Value::Kind kind, std::string& json) {
  if (kind == Value::Kind::kReal && is_floating(type.kind) && is_json_integer(json)) {
    json += ".0";  // A real may be rounded, and an integer may not.
    return;
  }
  const bool is_real = kind == Value::Kind::kReal && (is_integer(type.kind) || type.kind == TypeKind::kDecimal);
  const bool is_decimal = kind == Value::Kind::kDecimal && is_integer(type.kind);
  const auto number = is_real || is_decimal ? read_number(json) : std::nullopt;
  if (!number || number->is_written_as_integer() || number->scale() > 0) return;
  if (is_decimal) {
    json = number->text();
    return;
  }
  // A large double's shortest digits are those of another integer: 2^62 ends in 7904, and is written as ...8e+18.
  const double real = parse_number<double>(json).value();
  json.clear();
  fmt::format_to(std::back_inserter(json), "{:.0f}", real);
}

Int128 ordinal(const ColumnType& type, std::string_view json) {
  if (type.kind == TypeKind::kBoolean) return read_boolean(json).value_or(false) ? 1 : 0;
  if (is_temporal(type.kind)) return read_time(json).value_or(LocalTime()).time_since_epoch().count();
  if (is_floating(type.kind)) {
    const double value = read_floating(type.kind, json).value_or(0);
    // The bits of positive doubles have their order. Adding 0.0 turns -0.0 into 0.0.
    return value < 0 ? -std::bit_cast<int64_t>(-value) : std::bit_cast<int64_t>(value + 0.0);
  }
  if (const auto number = type.scale == 0 ? short_number(json) : std::nullopt) return *number;

  const ExactNumber number = read_number(json).value_or(ExactNumber{});
  Unsigned128 magnitude = 0;
  for (int64_t i = number.point() - std::min<int64_t>(number.whole_digits(), 76); i < number.point() + type.scale;
       ++i) {
    magnitude = magnitude * 10 + static_cast<unsigned>(number.digit(i));
  }
  return static_cast<Int128>(number.negative ? -magnitude : magnitude);
}

std::string_view filler(const ColumnType& type) {
  if (type.array_depth > 0) return "[]";
  if (is_text(type)) return R"("")";
  if (is_temporal(type.kind)) return R"("1970-01-01")";
  return type.kind == TypeKind::kOther ? "{}" : "0";
}

}  // namespace starsink::sink
