#include "pipeline/values/converter.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/assertion.h"
#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/json_document.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/lossy.h"
#include "pipeline/values/nested.h"
#include "pipeline/values/times.h"
#include "pipeline/values/wire_forms.h"

namespace starsink::values {
namespace {

bool is_nested(std::string_view token) { return token.starts_with('{') || token.starts_with('['); }
bool is_boolean(std::string_view token) { return token == "true" || token == "false"; }

/// Removes white space, so that pretty-printed input is stored as the same bytes as compact input.
std::string_view minified(std::string_view json, std::string& out) {
  out.clear();
  append_minified(out, json);
  return out;
}

std::string_view to_boolean(std::string_view token, std::string& out) {
  constexpr std::array<std::string_view, 10> kFalseThenTrue = {"false", "true", "0",   "1", "f",
                                                               "t",     "no",   "yes", "n", "y"};
  const std::string_view text = trim(unquote(token, out));
  const auto* word =
      std::ranges::find_if(kFalseThenTrue, [&](auto known) { return equals_ignoring_case(known, text); });
  if (word == kFalseThenTrue.end()) throw BadValue{"is not true, false, 1 or 0"};
  return kFalseThenTrue[static_cast<size_t>(word - kFalseThenTrue.begin()) % 2];
}

bool has_date(SourceKind kind) {
  return kind == SourceKind::kDate || kind == SourceKind::kDateTime || kind == SourceKind::kInstant;
}

/// Whether `text` is spelled as StarRocks spells a DATE or a DATETIME, and is not a zero date. The day need not exist,
/// since the writer checks that.
bool has_stored_form(std::string_view text, bool with_time) {
  constexpr size_t kDateSize = std::string_view("YYYY-MM-DD").size();
  constexpr size_t kLongest = std::string_view("YYYY-MM-DD HH:MM:SS.ffffff").size();
  if (with_time ? text.size() <= kDateSize || text.size() > kLongest || text[kDateSize] != ' '
                : text.size() != kDateSize) {
    return false;
  }
  const auto fields = DateTimeFields::parse(text);
  return fields && !fields->utc_offset && fields->month != 0 && fields->day != 0;
}

std::string text_column_remedy() {
  return "make the column a VARCHAR, or give it that type in its table's column-types and have the table created anew";
}

bool names_no_finite_number(std::string_view token) {
  if (!is_string(token)) return false;
  std::string_view text = token.substr(1, token.size() - 2);
  if (!take_char(text, '-')) take_char(text, '+');
  return equals_ignoring_case(text, "nan") || equals_ignoring_case(text, "infinity") ||
         equals_ignoring_case(text, "inf");
}

/// The kind of column whose values are written as this type's are within a document.
TypeKind kind_in_document(const SourceType& source) {
  if (source.array || !source.declared()) return TypeKind::kJson;
  switch (source.kind) {
    case SourceKind::kBoolean:
      return TypeKind::kBoolean;
    case SourceKind::kBits:
      return source.length == 1 ? TypeKind::kBoolean : (source.length == 0 ? TypeKind::kVarchar : TypeKind::kLargeInt);
    case SourceKind::kInteger:
    case SourceKind::kFloat:
    case SourceKind::kDouble:
    case SourceKind::kDecimal:
      return TypeKind::kDecimal;
    case SourceKind::kDate:
      return TypeKind::kDate;
    case SourceKind::kDateTime:
    case SourceKind::kInstant:
      return TypeKind::kDateTime;
    case SourceKind::kJson:
    case SourceKind::kStruct:
    case SourceKind::kMap:
      return TypeKind::kJson;
    default:
      return TypeKind::kVarchar;
  }
}

class Converter {
 public:
  /// What the value becomes.
  enum class Role {
    kColumn,
    kTypedPart,     ///< A part of an ARRAY, MAP or STRUCT.
    kDocumentPart,  ///< A part of a JSON document or its text. The target type has no size.
  };

  Converter(const SourceType& source, const Conversion& conversion, Role role)
      : source_(source), conversion_(conversion), role_(role) {}

  std::string_view to_column(const ColumnType& target, std::string_view token, std::string& out) {
    STARSINK_DEBUG_ASSERT(std::less()(token.data(), out.data()) || !std::less()(token.data(), out.data() + out.size()));
    const std::string_view cell = convert(target, token, out);
    return role_ == Role::kDocumentPart || target.array_depth > 0 || cell == "null" ? cell : fit(target, cell, out);
  }

 private:
  std::string_view convert(const ColumnType& target, std::string_view token, std::string& out) {
    const bool is_array = target.array_depth > 0 || source_.array;
    if (!is_array && target.members.empty() && source_.members.empty()) return to_scalar(target, token, out);
    // A text column stores PostgreSQL's array literal unchanged.
    if (target.array_depth == 0 && is_character(target.kind) && is_string(token)) return token;
    const PartWriter write = [this](const SourceType& from, const ColumnType* to, std::string_view part,
                                    std::string& all) {
      std::string buffer;
      Converter converter(from, conversion_, to != nullptr ? Role::kTypedPart : Role::kDocumentPart);
      all += converter.to_column(to != nullptr ? *to : ColumnType{kind_in_document(from)}, part, buffer);
    };
    out.clear();
    if (is_array) {
      append_array(source_, target, token, write, out);
      return out;
    }
    std::string buffer;
    const std::string_view object = unquote(token, buffer);
    if (is_string(token) && trim(object).empty() &&
        (source_.kind == SourceKind::kCsvText || source_.wire == Wire::kQuoted))
      return "null";
    if (is_string(token) && !is_json(object)) throw BadValue{"is not an object"};
    if (trim(object) == "null") return "null";
    append_members(source_, target, trim(object), write, out);
    return out;
  }

  /// Counts a loss if it is allowed, and otherwise throws. `what` completes the sentence "the value ...".
  void lose(uint64_t& counter, const std::string& what) const {
    if (conversion_.rules.loss == Loss::kWhatItMust) {
      ++counter;
    } else {
      throw BadValue{conversion_.rules.orders_rows
                         ? what
                         : what + "; to allow that, list the column in its table's lossy-columns"};
    }
  }

  /// Deals with what the column would drop from a converted value. Whatever else does not fit, the writer refuses.
  std::string_view fit(const ColumnType& target, std::string_view cell, std::string& out) const {
    if (target.kind == TypeKind::kJson) return fit_document(cell, out);
    if (is_floating(target.kind)) return fit_floating(target, cell, out);
    const bool is_text = is_character(target.kind);
    if (conversion_.rules.loss == Loss::kFloatingPoint || !(is_text || is_numeric(target.kind))) return cell;
    auto fitted = is_text ? cut_to_length(cell, target) : rounded_to_scale(cell, target);
    if (!fitted) return cell;
    lose(is_text ? state_.cut : state_.rounded, is_text ? "would be cut" : "would be rounded");
    return out = std::move(*fitted);
  }

  std::string_view fit_floating(const ColumnType& target, std::string_view cell, std::string& out) const {
    const auto number = parse_loose_number(cell);
    const bool strict = conversion_.rules.loss != Loss::kFloatingPoint;
    if (!number || (!strict && !number->is_written_as_integer()) || number->fits(target)) return cell;
    // The digits of a binary number only approximate it, so they may change even if the number does not.
    const bool is_binary = source_.kind == SourceKind::kFloat ||
                           (source_.kind == SourceKind::kDouble && (!strict || target.kind == TypeKind::kDouble));
    if (!is_binary) lose(state_.rounded, "would be rounded");
    return number->is_written_as_integer() ? out = std::string(cell) + ".0" : cell;  // The writer rounds no integer.
  }

  std::string_view fit_document(std::string_view cell, std::string& out) const {
    const JsonLosses losses = find_json_losses(cell);
    if (losses.changes_whole_part) {
      throw BadValue{"has a number whose whole part a JSON column would change; " + text_column_remedy()};
    }
    if (losses.rounds_number && conversion_.rules.loss != Loss::kFloatingPoint) {
      lose(state_.rounded, "has a number that a JSON column would round, and a VARCHAR column would not");
    }
    if (!losses.repeats_key) return cell;
    std::string last_members;
    append_without_repeats(last_members, cell);
    return out = std::move(last_members);
  }

  std::string_view to_scalar(const ColumnType& target, std::string_view token, std::string& out) {
    if (source_.wire == Wire::kFiniteOrNull && names_no_finite_number(token)) return "null";
    // The decoded text is needed only during this call. Its buffer is reused, so that a row allocates nothing.
    thread_local std::string buffer;
    const std::string_view decoded = decode(target, token, buffer);
    const std::string_view result = from_unpacked(target, decoded, out);
    return decoded.data() == token.data() || result.data() == out.data() ? result : out.assign(result);
  }

  std::string_view decode(const ColumnType& target, std::string_view token, std::string& buffer) const {
    if (is_packed(source_)) return unpack(source_, token, buffer);
    if (source_.wire == Wire::kConnect && is_string(token) && is_packed_decimal(target, token)) {
      return unpack({.kind = SourceKind::kDecimal, .wire = Wire::kBase64, .scale = std::max(source_.scale, 0)}, token,
                    buffer);
    }
    if (source_.sign == Sign::kUnsigned) return unwrap(source_, token, buffer);
    if (token.starts_with('-') && may_have_wrapped(source_, target)) {
      throw BadValue{
          "may be a large BIGINT UNSIGNED, which Debezium makes negative; give the column the type unsigned or signed "
          "in "
          "its table's source-types"};
    }
    if (source_.kind == SourceKind::kTime && source_.wire == Wire::kConnect && !is_string(token)) {
      throw BadValue{
          "is a time of day, whose unit is never guessed; give the column the type time-micros or time-millis in its "
          "table's source-types"};
    }
    return token;
  }

  /// Whether a string from Kafka Connect is a decimal in base64 that can be unpacked. Digits such as "1234" can be read
  /// both ways, so the column's other values decide. Throws BadValue if they do not.
  bool is_packed_decimal(const ColumnType& target, std::string_view token) const {
    using Encoding = ColumnMemory::Encoding;
    const bool is_number = source_.kind == SourceKind::kDecimal || source_.kind == SourceKind::kInteger;
    if (conversion_.memory == nullptr || role_ == Role::kDocumentPart || !(is_number || is_numeric(target.kind)))
      return false;
    auto& encoding = conversion_.memory->encoding;
    const std::string text = text_of(token);
    const bool has_digits = parse_loose_number(text).has_value();
    if (text.empty() || (has_digits && text.front() == '-') || !from_base64(text) || names_no_finite_number(token)) {
      if (auto unknown = Encoding::kUnknown; has_digits) encoding.compare_exchange_strong(unknown, Encoding::kPlain);
      return false;
    }
    if (!has_digits) encoding = Encoding::kPacked;
    if (encoding == Encoding::kPlain) return false;
    // Only DDL gives the scale. A later run may not see it, and would then copy the base64 into a text column.
    const bool has_scale = source_.kind == SourceKind::kInteger || source_.scale >= 0;
    if (encoding == Encoding::kPacked && has_scale && is_numeric(target.kind)) return true;
    throw BadValue{
        "may be one of Debezium's packed decimals; in its table's source-types, give the column the type "
        "decimal-base64(SCALE), or decimal if its values are plain numbers"};
  }

  std::string_view from_unpacked(const ColumnType& target, std::string_view token, std::string& out) {
    const bool takes_text = is_character(target.kind) || target.kind == TypeKind::kVarbinary;
    if (source_.kind == SourceKind::kCsvText && !takes_text &&
        token.find_first_not_of("\" ") == std::string_view::npos) {
      return "null";
    }
    switch (target.kind) {
      case TypeKind::kBoolean:
        return to_boolean(token, out);
      case TypeKind::kChar:
      case TypeKind::kVarchar:
        return to_text(token, out);
      case TypeKind::kVarbinary:
        return to_binary(token, out);
      case TypeKind::kDate:
      case TypeKind::kDateTime:
        return to_time(target.kind == TypeKind::kDateTime, token, out);
      case TypeKind::kJson:
      case TypeKind::kOther:
        return to_json(token, out);
      default:
        return to_number(is_integer(target.kind), token, out);
    }
  }

  std::string_view to_number(bool whole, std::string_view token, std::string& out) {
    const bool written = source_.kind == SourceKind::kCsvText && is_string(token);
    const std::string_view text = unquote(token, out);
    if (whole ? is_json_integer(text)
              : is_json_number(text) && (!written || is_plain_written_number(text, state_.decimal_separator))) {
      return text;
    }
    if (is_boolean(token) || (written && is_boolean(to_lower(text))))
      return text[0] == 't' || text[0] == 'T' ? "1" : "0";
    if (source_.wire == Wire::kConnect && token.starts_with('{')) {
      return unpack({.kind = SourceKind::kDecimal, .wire = Wire::kBase64}, token, out);
    }
    if (names_no_finite_number(token)) {
      if (role_ == Role::kDocumentPart) return token;
      lose(state_.cut, "is not a finite number, so StarRocks could only store NULL");
      return "null";
    }
    const auto digits = written ? read_csv_number(text, state_.decimal_separator, source_.decimal_mark, whole)
                                : std::optional<std::string>(text);
    auto number = digits ? normalized_number(*digits) : std::nullopt;
    if (!number) not_a_number(token);
    return out = std::move(*number);
  }

  [[noreturn]] void not_a_number(std::string_view token) const {
    if (is_string(token) && (source_.wire == Wire::kConnect || token.ends_with("=\""))) {
      throw BadValue{
          "is not a number; if it is one of Debezium's packed decimals, give the column the type decimal-base64(SCALE) "
          "in its table's source-types"};
    }
    const bool separator_set = source_.kind == SourceKind::kCsvText && state_.decimal_separator;
    throw BadValue{separator_set ? "is not a number as source.decimal-separator has them" : "is not a number"};
  }

  std::string_view to_text(std::string_view token, std::string& out) {
    if (has_date(source_.kind) && is_time_unit(source_.wire))
      return to_time(source_.kind != SourceKind::kDate, token, out);
    if (is_string(token)) return is_untyped_binary(source_, conversion_.column) ? base64_as_hex(token, out) : token;
    if (is_nested(token)) return minified(token, out);
    // A number is quoted, so that it keeps all its digits whatever its size.
    out = '"';
    out += token;
    return out += '"';
  }

  std::string_view base64_as_hex(std::string_view token, std::string& out) const {
    using Encoding = ColumnMemory::Encoding;
    const std::string text = text_of(token);
    const auto bytes = from_base64(text);
    if (!bytes || bytes->empty()) return token;  // MySQL's geometries are binary too, but Maxwell writes them as text.
    if (!holds_hex(conversion_.column)) {
      throw BadValue{
          "is binary data in base64, and nothing shows how the column holds such data; in its table's source-types, "
          "give the column the type base64 to store hex, or text to store the base64"};
    }
    // Under binary.handling.mode=hex, Debezium writes digits that are valid base64 as well.
    if (source_.wire == Wire::kConnect && conversion_.memory != nullptr) {
      auto& encoding = conversion_.memory->encoding;
      if (text.find_first_not_of("0123456789abcdef") != std::string::npos) encoding = Encoding::kPacked;
      if (encoding != Encoding::kPacked)
        throw BadValue{"may be base64 or hex; give the column the type base64 or hex in its table's source-types"};
    }
    return quoted_hex(*bytes, out);
  }

  std::string_view to_binary(std::string_view token, std::string& out) const {
    if (source_.kind == SourceKind::kBinary) return token;
    if (source_.declared()) return quoted_hex(text_of(token), out);
    const bool base64 = source_.wire == Wire::kBase64 || source_.wire == Wire::kConnect;
    return unpack({.kind = SourceKind::kBinary, .wire = base64 ? Wire::kBase64 : Wire::kHex}, token, out);
  }

  std::string_view to_json(std::string_view token, std::string& out) {
    if (has_date(source_.kind)) return to_text(token, out);
    if (!is_string(token)) return is_nested(token) ? minified(token, out) : token;
    const bool declared = source_.wire == Wire::kQuoted;
    const bool is_text = source_.kind == SourceKind::kCsvText || source_.wire == Wire::kConnect ||
                         (source_.kind == SourceKind::kText && source_.wire != Wire::kVerbatim);
    // A database's untyped string may be a text column's document, or a JSON column's string.
    const bool may_be_text = !source_.declared() && source_.wire == Wire::kBase64;
    if (!declared && (role_ == Role::kDocumentPart || !(is_text || may_be_text))) return token;
    thread_local std::string unescaped;
    const std::string_view text = unquote(token, unescaped);
    if (is_json(text) && (!may_be_text || is_nested(trim(text)))) return minified(text, out);
    if (declared && text.empty()) return "null";  // MySQL's binlog has this for a JSON column that was never set.
    if (declared) throw BadValue{"is not valid JSON"};
    if (is_text && is_nested(trim(text))) {
      throw BadValue{
          "is not valid JSON; to store it as one string, give the column the type text in its table's source-types"};
    }
    return token;
  }

  SourceTime read_time(bool may_count_days, std::string_view text) const {
    const bool number = is_json_number(text);
    // Debezium counts a date in days under all its settings. A count of any smaller unit is out of a date's range.
    if (number && may_count_days && source_.wire == Wire::kConnect && !source_.declared())
      return read_epoch_time(text, Wire::kDays);
    if (number && has_date(source_.kind) && is_time_unit(source_.wire)) return read_epoch_time(text, source_.wire);
    constexpr size_t kSerialDigits = 5;
    if (number && source_.kind == SourceKind::kCsvText && text.substr(0, text.find('.')).size() == kSerialDigits) {
      throw BadValue{
          "is a number; if it is a spreadsheet's serial number, format the cells as YYYY-MM-DD and save again, and if "
          "it counts days since 1970, give the column the type epoch-days in its table's source-types"};
    }
    if (number &&
        !(text.size() == 8 && source_.kind == SourceKind::kCsvText && state_.date_order == DateOrder::kYearMonthDay)) {
      throw BadValue{
          "is a number, whose unit is never guessed; in the table's source-types give the column a type such as "
          "epoch-days, epoch-millis, or local-epoch-micros for a time with no zone"};
    }
    return read_time_text(text, state_.date_order);
  }

  /// Applies `source.invalid-dates` to a zero or infinite date. Returns false if NULL is to be stored instead.
  bool replace_special(SourceTime& time, bool with_time) {
    using Special = SourceTime::Special;
    const Special special = time.special;
    const std::optional<InvalidDates> setting = state_.invalid_dates;
    if (special == Special::kPartlyZero && in_key()) {
      throw BadValue{"lacks its month or day, so as a key it would be taken for another date; " + text_column_remedy()};
    }
    if (setting == InvalidDates::kError || (!setting && special == Special::kPartlyZero)) {
      throw BadValue{
          "is a zero, infinite or incomplete date, which StarRocks cannot hold. To replace it, set "
          "source.invalid-dates to null or clamp; to keep it, " +
          text_column_remedy()};
    }
    if (in_key() && setting != InvalidDates::kClamp) {
      throw BadValue{
          "is a zero or infinite date, so as a key it would be taken for the first or last date that StarRocks has; if "
          "no row has that date, set source.invalid-dates to clamp"};
    }
    const bool infinite = special == Special::kInfiniteFuture || special == Special::kInfinitePast;
    ++(infinite ? state_.infinite_dates : state_.zero_dates);
    const LocalTime latest = with_time ? kLatestTime : LocalTime(std::chrono::floor<std::chrono::days>(kLatestTime));
    time = {.local = special == Special::kInfiniteFuture ? latest : kEarliestTime};
    return (setting ? setting == InvalidDates::kClamp : infinite) ||
           (role_ == Role::kColumn && !conversion_.column.nullable);
  }

  /// Throws BadValue if the column was inferred from values with a zone and this one has none, or the reverse.
  void check_zone(bool has_zone) const {
    const std::string_view other = has_zone ? kInferredFromLocalTimesMark : kInferredFromInstantsMark;
    if (conversion_.column.comment != other || source_.declared() || conversion_.rules.mixes_times) return;
    throw BadValue{
        std::string(has_zone ? "has a time zone, and the column's earlier values had none"
                             : "has no time zone, and the column's earlier values had one") +
        ". If the times without a zone are in pipeline.local-time-zone, give the column its present type in its "
        "table's column-types; " +
        (has_zone ? "if not, write the new times as the earlier ones"
                  : "if they are in UTC, give it the type utc-datetime in source-types")};
  }

  std::string_view to_time(bool with_time, std::string_view token, std::string& out) {
    const std::string_view text = unquote(token, out);
    const bool is_instant = source_.kind == SourceKind::kInstant;
    if (!is_instant && has_stored_form(text, with_time)) {
      check_zone(false);
      return token;
    }
    SourceTime time = read_time(!with_time && !is_string(token), text);
    if (time.special == SourceTime::Special::kNone) check_zone(time.utc_offset.has_value());
    // Debezium's IsoDate and IsoTimestamp put a Z after a wall-clock time.
    const bool is_local = source_.kind == SourceKind::kDate || source_.kind == SourceKind::kDateTime;
    if (time.special != SourceTime::Special::kNone) {
      if (!replace_special(time, with_time)) return "null";
    } else if (is_instant || (time.utc_offset && !(is_local && time.utc_offset == 0))) {
      const UtcTime instant = instant_of(time.local, time.utc_offset.value_or(0));
      if (conversion_.rules.orders_rows && repeats_wall_clock(instant, state_.zone)) {
        throw BadValue{
            "falls in the hour that pipeline.local-time-zone repeats, so it could not be told from an earlier "
            "instant; use a zone without daylight saving, such as UTC"};
      }
      time.local = wall_clock(instant, state_.zone);
      ++state_.instants;
    }
    if (!with_time && !is_midnight(time.local)) lose(state_.cut, "has a time of day, which a DATE column would lose");
    if (time.truncated && in_key()) {
      throw BadValue{"has digits past the microsecond, so as a key it would be taken for another time; " +
                     text_column_remedy()};
    }
    if (time.truncated) ++state_.cut_fractions;
    out.clear();
    if (!append_json_time(out, time.local, with_time)) throw BadValue{kYearOutOfRange};
    return out;
  }

  [[nodiscard]] bool in_key() const { return conversion_.column.key; }

  const SourceType& source_;
  const Conversion& conversion_;
  const Role role_;
  EncoderState& state_ = conversion_.state;
};

}  // namespace

bool is_untyped_binary(const SourceType& source, const Column& target) {
  const bool writes_base64 = !source.declared() && (source.wire == Wire::kBase64 || source.wire == Wire::kConnect);
  return writes_base64 && (source.binary_by_ddl || holds_hex(target));
}

std::string_view convert_value(const SourceType& source, const Conversion& conversion, std::string_view token,
                               std::string& out) {
  return Converter(source, conversion, Converter::Role::kColumn).to_column(conversion.column.type, token, out);
}

}  // namespace starsink::values
