#include "pipeline/values/encoder.h"

#include <fmt/format.h>

#include <iterator>
#include <limits>

#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/converter.h"
#include "pipeline/values/times.h"
#include "pipeline/values/wire_forms.h"
#include "starsink/error.h"

namespace starsink::values {
namespace {

constexpr size_t kDigitsOfDouble = std::numeric_limits<double>::digits10;

bool is_rounded_as_double(std::string_view integer) {
  constexpr int64_t kLastExact = int64_t{1} << std::numeric_limits<double>::digits;
  if (integer.size() == kDigitsOfDouble + 1 && integer.front() < '9') return false;
  const auto value = parse_number<int64_t>(integer);
  return value && (*value > kLastExact || *value < -kLastExact);
}

/// Rewrites a double that came from a FLOAT with the float's own digits: 0.1 instead of 0.10000000149011612.
void shorten_float(std::string& number) {
  const auto narrow = parse_number<float>(number);
  if (narrow && static_cast<double>(*narrow) == parse_number<double>(number)) {
    number.clear();
    fmt::format_to(std::back_inserter(number), "{}", *narrow);
  }
}

/// The source type under which the JSON text of a typed value is converted. Nullopt if it is the declared type.
std::optional<SourceType> type_of_typed(Value::Kind kind, const SourceType& declared) {
  // With a time unit as its wire form, a time is converted for a text column too, and not merely copied.
  switch (kind) {
    case Value::Kind::kDate:
      return SourceType{.kind = SourceKind::kDate, .wire = Wire::kDays};
    case Value::Kind::kDateTime:
      // The setting `source-types` can declare that a column's wall-clock times are UTC.
      if (declared.kind != SourceKind::kInstant)
        return SourceType{.kind = SourceKind::kDateTime, .wire = Wire::kMicros};
      [[fallthrough]];
    case Value::Kind::kInstant:
      return SourceType{.kind = SourceKind::kInstant, .wire = Wire::kMicros};
    case Value::Kind::kText:
      // The text of a JSON column is the document, and not a string within it.
      if (declared.kind == SourceKind::kJson) {
        return SourceType{.kind = SourceKind::kJson, .wire = Wire::kQuoted, .array = declared.array};
      }
      if (declared.kind == SourceKind::kUntyped) return SourceType{.kind = SourceKind::kText};
      [[fallthrough]];
    default:
      return std::nullopt;
  }
}

}  // namespace

SourceType as_read_by(const Column& column, SourceType source) {
  if (source.kind == SourceKind::kCsvText && source.decimal_mark == DecimalMark::kUnknown &&
      column.comment.starts_with(kInferredFromCommasMark)) {
    source.decimal_mark = DecimalMark::kDisputed;
  }
  return source;
}

Encoder::Encoder(const SourceType& source, const Column& target, EncoderState& state, ColumnMemory* memory,
                 ColumnRules rules)
    : source_(as_read_by(target, source)), target_(target), state_(&state), memory_(memory), rules_(rules) {
  rules_.orders_rows = rules.orders_rows || target.key;
  if (rules_.orders_rows && rules.loss == Loss::kWhatItMust) rules_.loss = Loss::kNothing;
  STARSINK_ASSERT(memory == nullptr || !source.declared() || source.wire == Wire::kConnect);
  if (source.array || target.type.array_depth > 0 || is_packed(source)) return;
  const TypeKind kind = target.type.kind;
  const bool fitted = rules_.loss != Loss::kFloatingPoint;  // The converter compares each value with the column's size.
  const bool encoded = source.wire == Wire::kFiniteOrNull || (source.declared() && source.wire == Wire::kConnect) ||
                       source.sign == Sign::kUnsigned || is_time_unit(source.wire);
  if (source.sign == Sign::kUnsigned || may_have_wrapped(source, target.type)) sign_bytes_ = 0;
  strings_pass_ = is_character(kind) && !encoded && !fitted && !is_untyped_binary(source, target);
  numbers_pass_ = (is_floating(kind) || kind == TypeKind::kDecimal) && !fitted && sign_bytes_ != 0;
  integers_pass_ = is_numeric(kind);
  times_pass_ = is_temporal(kind) && source.kind != SourceKind::kInstant && target.comment != kInferredFromInstantsMark;
  if (memory_ != nullptr && (kind == TypeKind::kBigInt || kind == TypeKind::kDouble))
    longest_passing_number_ = kDigitsOfDouble;
  if (is_floating(kind) && (fitted || is_floating(source.kind))) {
    longest_passing_number_ = kind == TypeKind::kFloat ? std::numeric_limits<float>::digits10 : kDigitsOfDouble;
    long_fractions_pass_ = !fitted;
  }
  if (memory_ != nullptr && memory_->as_written && integers_pass_ && !is_integer(kind)) {
    longest_passing_number_ = 0;
    long_fractions_pass_ = false;
  }
}

void Encoder::check_unchanged(std::string_view token, std::string_view number) const {
  const TypeKind kind = target_.type.kind;
  if (is_inferred(target_) &&
      is_more_than_number(token, is_integer(kind), is_floating(kind) || memory_->has_exponents)) {
    throw BadValue{
        "would not stay as it is in a column of numbers; give the column a VARCHAR type in its table's column-types, "
        "and have the table created anew"};
  }
  if (number.size() <= kDigitsOfDouble || (rules_.loss == Loss::kWhatItMust && is_floating(target_.type.kind))) return;
  const bool rounded = target_.type.kind == TypeKind::kDouble
                           ? !is_double(number)
                           : is_rounded_as_double(number) && !memory_->settle(ColumnMemory::Integers::kLong) &&
                                 target_.type.kind == TypeKind::kBigInt;
  if (rounded) {
    throw BadValue{
        "has more digits than a DOUBLE keeps; give the column a DECIMAL type in its table's column-types and have the "
        "table created anew or, to have such values rounded, list it in the table's lossy-columns"};
  }
}

void Encoder::note_spelling(std::string_view token, std::string_view number) const {
  const std::string_view written = is_string(token) ? token.substr(1, token.size() - 2) : token;
  if (is_integer(target_.type.kind) && (written != number || written == "-0") && is_inferred(target_)) {
    auto found = ColumnMemory::Spelling::kPlain;
    memory_->spelling.compare_exchange_strong(found, ColumnMemory::Spelling::kOther);
    if (found != ColumnMemory::Spelling::kRecorded) ++state_->respelled;
  }
  if (!memory_->as_written) return;
  const auto parsed = ExactNumber::parse(written, ExactNumber::Spelling::kJson);
  if (!parsed || written != number || !is_spelled_as_stored(*parsed, target_.type)) memory_->as_written = false;
}

std::string_view Encoder::convert(const SourceType& source, std::string_view token, std::string& buffer) const {
  try {
    const Conversion conversion{target_, *state_, memory_, rules_};
    const bool plain = integers_pass_ && !is_floating(target_.type.kind) && digit_prefix(token) == token.size();
    const std::string_view cell = plain ? token : convert_value(source, conversion, token, buffer);
    if (memory_ != nullptr && integers_pass_) {
      check_unchanged(token, cell);
      note_spelling(token, cell);
    }
    return cell;
  } catch (const BadValue& bad) {
    refuse(token, bad.reason);
  }
}

std::string_view Encoder::convert_typed(Value value, std::string& buffer) const {
  using Kind = Value::Kind;
  const Kind kind = value.kind();
  if (kind == Kind::kNull) return "null";
  buffer.clear();
  try {
    value.append_json(buffer);
  } catch (const Error& error) {
    refuse("", fmt::format("cannot be stored: {}", error.what()));
  }
  if (kind == Kind::kReal && source_.kind == SourceKind::kFloat) shorten_float(buffer);
  // A real may be rounded, and an integer may not.
  if (kind == Kind::kReal && is_floating(target_.type.kind) && is_json_integer(buffer) &&
      !parse_loose_number(buffer)->fits(target_.type))
    buffer += ".0";

  const TypeKind target = target_.type.kind;
  const bool is_scalar = target_.type.array_depth == 0;
  const bool takes_any_string = is_character(target) || target == TypeKind::kJson || target == TypeKind::kOther;
  if (kind == Kind::kBytes) {
    // The hex digits must not reach a converter, which could read them as a number or a date.
    if (is_scalar && (takes_any_string || target == TypeKind::kVarbinary)) return buffer;
    refuse(buffer, "is binary data, which only a VARBINARY, CHAR, VARCHAR or JSON column can hold");
  }
  if (kind == Kind::kDate || kind == Kind::kDateTime || kind == Kind::kInstant) {
    if (!is_scalar || !(takes_any_string || is_temporal(target))) {
      refuse(buffer, "is a date or time, which only a DATE, DATETIME, CHAR, VARCHAR or JSON column can hold");
    }
  } else if (passes(buffer)) {
    return buffer;
  }
  // The converters write to `buffer`, so their input is kept elsewhere. It is reused, so that a row allocates nothing.
  thread_local std::string token;
  token = buffer;
  const std::optional<SourceType> own_type = type_of_typed(kind, source_);
  const std::string_view cell = convert(own_type ? *own_type : source_, token, buffer);
  return cell.data() == buffer.data() ? cell : buffer.assign(cell);
}

void Encoder::refuse(std::string_view token, std::string_view reason) const {
  const std::string shown = state_->sanitize || token.empty() ? "" : printable(token, 100) + ' ';
  throw Error(ErrorKind::kBadData, fmt::format("column '{}' ({}): the value {}{}", printable(target_.name),
                                               target_.type.sql(), shown, reason));
}

}  // namespace starsink::values
