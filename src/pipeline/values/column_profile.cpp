#include "pipeline/values/column_profile.h"

#include <algorithm>

#include "base/json_cursor.h"
#include "base/json_document.h"
#include "base/text.h"
#include "change/written_number.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/numbers.h"
#include "pipeline/values/times.h"
#include "pipeline/values/type_mapping.h"
#include "pipeline/values/wire_forms.h"

namespace starsink::values {
namespace {

bool starts_as_iso_date(std::string_view text) {
  return take_digits(text).size() == 4 && take_char(text, '-') && take_digits(text).size() == 2 &&
         take_char(text, '-') && take_digits(text).size() == 2 && (text.empty() || text[0] == ' ' || text[0] == 'T');
}

/// Whether the text is three or more groups of three digits with points between them, as addresses and part numbers
/// are.
bool is_dotted_code(std::string_view text) {
  size_t groups = 0;
  for (bool more = true; more; more = take_char(text, '.'), ++groups) {
    if (take_digits(text).size() != 3) return false;
  }
  return text.empty() && groups >= 3;
}

/// Sixteen bytes are more often a UUID or a hash than a number of 37 digits.
bool is_short_base64(std::string_view text) {
  constexpr size_t kLettersOfFifteenBytes = 20;
  return !text.empty() && text.size() <= kLettersOfFifteenBytes && from_base64(text);
}

}  // namespace

void ColumnProfile::add(const SourceType& source, Value value, const EncoderState& state) {
  if (is_blank(value) || ((kinds_ & kText) != 0 && source.kind == SourceKind::kCsvText)) return;
  if (value.kind() != Value::Kind::kJson) return add_typed(source, value, state);
  const std::string_view token = value.view();
  if (is_string(token)) {
    // No number or date has a character that JSON escapes.
    const std::string_view text = token.substr(1, token.size() - 2);
    written_ = source.kind == SourceKind::kCsvText;
    only_packed_ = only_packed_ && source.wire == Wire::kConnect && is_short_base64(text);
    padded_ |= text.ends_with('=');
    if (starts_as_iso_date(text)) {
      kinds_ |= read_time(text);
    } else if (written_ && trim(text).empty()) {
      restyled_ = true;  // It is NULL in any column but one of text.
    } else {
      kinds_ |= written_ ? read_written(text, source.decimal_mark, state) : kText;
    }
  } else if (token == "true" || token == "false") {
    kinds_ |= kBoolean;
  } else if (const auto number = ExactNumber::parse(token, ExactNumber::Spelling::kJson)) {
    kinds_ |= kNumber;
    exponent_ |= number->has_exponent;
    add_number(*number);
  } else if (const auto decimal = self_scaled_decimal(source, token)) {
    add({}, *decimal, state);
  } else {
    kinds_ |= find_json_losses(token).rounds_number ? kLongDocument : kDocument;
  }
}

void ColumnProfile::add_typed(const SourceType& source, Value value, const EncoderState& state) {
  if (value.kind() == Value::Kind::kDate) {
    kinds_ |= kDate;
  } else if (value.kind() == Value::Kind::kDateTime || value.kind() == Value::Kind::kInstant) {
    kinds_ |= kLocalTime;
  } else if (value.kind() == Value::Kind::kText || value.kind() == Value::Kind::kBytes) {
    kinds_ |= kText;
  } else if (value.kind() == Value::Kind::kReal) {
    kinds_ |= kNumber;
    exponent_ = true;
    whole_ = plain_doubles_ = false;
    scale_ = std::max<int64_t>(scale_, ColumnType::kMaxDecimalDigits);
  } else {
    std::string json;
    value.append_json(json);
    add(source, json, state);
  }
}

ColumnProfile::Kind ColumnProfile::read_time(std::string_view text) {
  constexpr std::string_view kZeroDate = "0000-00-00";
  if (text.starts_with(kZeroDate)) return text.size() == kZeroDate.size() ? kDate : kLocalTime;
  try {
    const SourceTime time = read_time_text(text, std::nullopt);
    if (time.special != SourceTime::Special::kNone || time.truncated) return kText;
    if (time.utc_offset) return kInstant;
    return text.size() == kZeroDate.size() ? kDate : kLocalTime;
  } catch (const BadValue&) {
    return kText;
  }
}

ColumnProfile::Kind ColumnProfile::read_written(std::string_view text, DecimalMark mark, const EncoderState& state) {
  only_dotted_codes_ = only_dotted_codes_ && is_dotted_code(trim(text));
  decimal_commas_ |= state.decimal_separator ? state.decimal_separator == ',' : mark == DecimalMark::kComma;
  std::optional<std::string> digits;
  if (!is_json_number(text) || !is_plain_written_number(text, state.decimal_separator)) {
    try {
      digits = read_csv_number(text, state.decimal_separator, mark, false);
    } catch (const BadValue&) {
      ambiguous_ = true;
    }
    // "1,5" is as likely a list, unless the input has decimal commas.
    const bool has_commas = state.decimal_separator || mark == DecimalMark::kComma;
    if (!digits || (!has_commas && separator_shown(text) == SeparatorShown::kComma)) return kText;
    restyled_ |= *digits != text;
    const std::string_view bare = trim(text);
    like_phone_number_ |= bare.starts_with('+') || bare.starts_with('(') || bare.ends_with('-') ||
                          (bare.size() == std::string_view("555 123 456").size() && bare[3] == ' ');
    text = *digits;
  }
  const auto number = parse_loose_number(text);
  if (!number || (number->whole.size() > 1 && number->whole.front() == '0')) return kText;
  if (number->whole.empty() || text.ends_with('.')) restyled_ = like_phone_number_ = true;
  if (number->has_exponent) (has_bare_exponent(text) ? bare_exponent_ : exponent_) = true;
  add_number(*number);
  if (!number->fraction.empty() && !number->has_exponent) note_fraction(*number);
  return kNumber;
}

void ColumnProfile::add_number(const ExactNumber& number) {
  const int64_t scale = number.has_exponent ? number.scale() : static_cast<int64_t>(number.fraction.size());
  whole_digits_ = std::max(whole_digits_, number.whole_digits());
  scale_ = std::max(scale_, scale);
  least_scale_ = std::min(least_scale_, scale);
  whole_ = whole_ && number.scale() == 0;
  trailing_zero_ |= number.fraction.ends_with('0');
  restyled_ |= number.has_exponent || (number.negative && number.whole_digits() + number.scale() == 0);
  plain_doubles_ = plain_doubles_ && is_spelled_as_stored(number, {TypeKind::kDouble});
  constexpr size_t kAlwaysFits = std::numeric_limits<double>::digits10;
  if (!number.has_exponent && number.whole.size() + number.fraction.size() <= kAlwaysFits) return;
  fits_bigint_ = fits_bigint_ && number.fits({TypeKind::kBigInt});
  fits_largeint_ = fits_largeint_ && number.fits({TypeKind::kLargeInt});
  fits_double_ = fits_double_ && number.fits({TypeKind::kDouble});
}

void ColumnProfile::note_fraction(const ExactNumber& number) {
  constexpr size_t kMostFractions = 32;
  if (two_spellings_ || (fractions_.size() == kMostFractions && scale_ == least_scale_)) return;
  std::string value = number.text();
  if (const auto seen = fractions_.find(value); seen != fractions_.end()) {
    two_spellings_ = seen->second != number.fraction.size();
  } else if (fractions_.size() < kMostFractions) {
    fractions_.emplace(std::move(value), number.fraction.size());
  }
}

bool ColumnProfile::are_codes() const {
  return two_spellings_ || (bare_exponent_ && !exponent_) || (like_phone_number_ && scale_ == 0) ||
         (written_ && only_dotted_codes_);
}

std::optional<ColumnType> ColumnProfile::type(Role role) const {
  if (kinds_ == 0) return std::nullopt;
  if (has_only_numbers()) return number_type(role);
  if (kinds_ == kBoolean) return ColumnType{TypeKind::kBoolean};
  if (kinds_ == kDate) return ColumnType{TypeKind::kDate};
  if (kinds_ == kInstant || (kinds_ & ~kDate) == kLocalTime) return ColumnType{TypeKind::kDateTime};
  return (kinds_ & (kDocument | kLongDocument)) == kDocument && role != Role::kPrimaryKey ? ColumnType{TypeKind::kJson}
                                                                                          : kTypeForNulls;
}

std::string_view ColumnProfile::mark() const {
  if (kinds_ == kInstant) return kInferredFromInstantsMark;
  if ((kinds_ & (kDate | kLocalTime)) != 0) return kInferredFromLocalTimesMark;
  return decimal_commas_ ? kInferredFromCommasMark : kInferredMark;
}

ColumnType ColumnProfile::number_type(Role role) const {
  // Programs that hold every number as a double write the key 1 as 1.0.
  const bool whole_key = role == Role::kPrimaryKey && whole_ && (!written_ || scale_ == least_scale_);
  if (whole_key || (scale_ == 0 && !exponent_)) {
    if (fits_bigint_) return {TypeKind::kBigInt};
    return fits_largeint_ ? ColumnType{TypeKind::kLargeInt} : kTypeForNulls;
  }
  if (role == Role::kPrimaryKey) return kTypeForNulls;
  // In JSON, one digit after the point is no sign of an amount, and a DOUBLE leaves more room for later values.
  const bool padded = trailing_zero_ && scale_ == least_scale_;
  const bool is_amount = !exponent_ && (scale_ > kMostDigitsOfAmount ? padded : written_ || scale_ > 1);
  if (!is_amount && fits_double_ && role == Role::kValue) return {TypeKind::kDouble};
  // A DECIMAL below the largest precision can gain digits on either side of the point.
  constexpr int64_t kDigitsIn64Bits = 18;
  constexpr int64_t kSpareDigits = 6;
  const int64_t needed = whole_digits_ + scale_;
  if (needed > ColumnType::kMaxDecimalDigits)
    return fits_double_ && role == Role::kValue ? ColumnType{TypeKind::kDouble} : kTypeForNulls;
  const int64_t precision = std::clamp<int64_t>(needed + kSpareDigits, kDigitsIn64Bits, ColumnType::kMaxDecimalDigits);
  return {TypeKind::kDecimal, static_cast<int>(precision), static_cast<int>(scale_)};
}

bool ColumnProfile::keeps_spelling(const ColumnType& type) const {
  if (restyled_) return false;
  return type.kind == TypeKind::kDouble ? plain_doubles_ : scale_ == type.scale && least_scale_ == type.scale;
}

}  // namespace starsink::values
