#include "pipeline/values/converter.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/assertion.h"
#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/times.h"
#include "pipeline/values/type_mapping.h"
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

class Converter {
 public:
  Converter(const SourceType& source, const Column& column, EncoderState& state, WrittenNumbers& written)
      : source_(source), column_(column), state_(state), written_numbers_(written) {}

  std::string_view to_column(const ColumnType& target, std::string_view token, std::string& out) {
    STARSINK_DEBUG_ASSERT(std::less()(token.data(), out.data()) || !std::less()(token.data(), out.data() + out.size()));
    if (target.array_depth == 0 && !source_.array) return to_scalar(target, token, out);
    // A text column stores PostgreSQL's array literal unchanged.
    return target.array_depth == 0 && is_character(target.kind) && is_string(token) ? token
                                                                                    : to_array(target, token, out);
  }

 private:
  std::string_view to_array(const ColumnType& target, std::string_view token, std::string& out) {
    std::string text;
    if (is_string(token)) {
      text = text_of(token);
      if (source_.kind == SourceKind::kSet) {
        const std::string members = text_of(unpack(source_, token, out));
        std::vector<std::string> labels = split(members, ',');
        std::ranges::transform(labels, labels.begin(), json_string);
        return out = '[' + join(labels, ",") + ']';
      }
      if (!trim(text).starts_with('[') || !is_json(text)) text = postgres_array_as_json(text);
      token = trim(text);
    }
    if (!token.starts_with('[')) throw BadValue{"is not an array"};
    SourceType element = source_;
    element.array = false;
    // The elements of a JSON document are plain JSON values, and need no decoding.
    if (!source_.array && source_.kind == SourceKind::kJson) element = {};
    const ColumnType element_type =
        target.array_depth > 0 ? ColumnType{target.kind, target.length, target.scale} : target_type(element, false);
    out.clear();
    Converter(element, Column{}, state_, written_numbers_).append_elements(element_type, token, out);
    return out;
  }

  void append_elements(const ColumnType& element, std::string_view array, std::string& out) {
    JsonCursor json(array);
    std::string buffer;
    out += '[';
    json.array([&] {
      if (out.back() != '[') out += ',';
      const std::string_view value = json.value();
      if (value.starts_with('[')) return append_elements(element, value, out);
      out += value == "null" ? value : to_scalar(element, value, buffer);
    });
    out += ']';
  }

  std::string_view to_scalar(const ColumnType& target, std::string_view token, std::string& out) {
    if (!is_packed(source_)) return from_unpacked(target, token, out);
    // The unpacked text is needed only during this call. Its buffer is reused, so that a row allocates nothing.
    thread_local std::string unpacked;
    const std::string_view result = from_unpacked(target, unpack(source_, token, unpacked), out);
    return result.data() == out.data() ? result : out.assign(result);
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
              : is_json_number(text) && (!written || WrittenNumbers::is_plain(text, state_.decimal_separator))) {
      return text;
    }
    if (is_boolean(token) || (written && is_boolean(to_lower(text))))
      return text[0] == 't' || text[0] == 'T' ? "1" : "0";
    if (source_.wire == Wire::kConnect && token.starts_with('{')) {
      return unpack({.kind = SourceKind::kDecimal, .wire = Wire::kBase64}, token, out);
    }
    auto number = written ? written_numbers_.read(text, state_.decimal_separator, whole) : normalized_number(text);
    if (!number) not_a_number(token);
    return out = std::move(*number);
  }

  [[noreturn]] void not_a_number(std::string_view token) const {
    const std::string text = to_lower(text_of(token));
    if (text == "nan" || text.ends_with("infinity") || text == "inf" || text == "-inf") {
      throw BadValue{"is not a finite number, and StarRocks can load no other"};
    }
    if (is_string(token) && (source_.wire == Wire::kConnect || text.ends_with('='))) {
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
    if (is_string(token)) return token;
    if (is_nested(token)) return minified(token, out);
    // A number is quoted, so that it keeps all its digits whatever its size.
    out = '"';
    out += token;
    return out += '"';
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
    if (!declared && source_.kind != SourceKind::kCsvText && source_.wire != Wire::kConnect) return token;
    thread_local std::string unescaped;
    const std::string_view text = unquote(token, unescaped);
    if (is_json(text)) return minified(text, out);
    if (declared && text.empty()) return "null";  // MySQL's binlog has this for a JSON column that was never set.
    if (declared || is_nested(trim(text))) throw BadValue{"is not valid JSON"};
    return token;
  }

  SourceTime read_time(std::string_view text) const {
    const bool number = is_json_number(text);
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
    if (state_.invalid_dates == InvalidDates::kError) {
      throw BadValue{
          "is a zero or infinite date, which StarRocks cannot hold; source.invalid-dates can be null or clamp"};
    }
    ++(time.special == SourceTime::Special::kZero ? state_.zero_dates : state_.infinite_dates);
    const LocalTime latest = with_time ? kLatestTime : LocalTime(std::chrono::floor<std::chrono::days>(kLatestTime));
    time = {.local = time.special == SourceTime::Special::kInfiniteFuture ? latest : kEarliestTime};
    return state_.invalid_dates == InvalidDates::kClamp || !column_.nullable;
  }

  std::string_view to_time(bool with_time, std::string_view token, std::string& out) {
    const std::string_view text = unquote(token, out);
    const bool is_instant = source_.kind == SourceKind::kInstant;
    if (!is_instant && has_stored_form(text, with_time)) return token;
    SourceTime time = read_time(text);
    // Debezium's IsoDate and IsoTimestamp put a Z after a wall-clock time.
    const bool is_local = source_.kind == SourceKind::kDate || source_.kind == SourceKind::kDateTime;
    if (time.special != SourceTime::Special::kNone) {
      if (!replace_special(time, with_time)) return "null";
    } else if (is_instant || (time.utc_offset && !(is_local && time.utc_offset == 0))) {
      const UtcTime instant = instant_of(time.local, time.utc_offset.value_or(0));
      if (column_.key && repeats_wall_clock(instant, state_.zone)) {
        throw BadValue{
            "falls in the hour that pipeline.local-time-zone repeats, so it would share its key with an earlier "
            "instant; use a zone without daylight saving, such as UTC"};
      }
      time.local = wall_clock(instant, state_.zone);
      ++state_.instants;
    }
    if (!with_time && !is_midnight(time.local)) throw BadValue{"has a time of day, which a DATE column would lose"};
    if (time.truncated) ++state_.cut_fractions;
    out.clear();
    if (!append_json_time(out, time.local, with_time)) throw BadValue{kYearOutOfRange};
    return out;
  }

  const SourceType& source_;
  const Column& column_;  ///< Only `nullable` and `key` are read.
  EncoderState& state_;
  WrittenNumbers& written_numbers_;
};

}  // namespace

std::string_view convert_value(const SourceType& source, const Column& column, EncoderState& state,
                               WrittenNumbers& written, std::string_view token, std::string& out) {
  return Converter(source, column, state, written).to_column(column.type, token, out);
}

}  // namespace starsink::values
