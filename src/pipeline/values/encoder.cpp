#include "pipeline/values/encoder.h"

#include <fmt/format.h>

#include <limits>

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/binary_text.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/conversion.h"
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

}  // namespace

Encoder::Encoder(const SourceType& source, const Column& target, EncoderState& context, ColumnMemory* memory)
    : source_(source), target_(target), context_(&context) {
  if (source.array || target.type.array_depth > 0 || is_packed(source)) return;
  const TypeKind kind = target.type.kind;
  strings_pass_ = (kind == TypeKind::kVarchar || kind == TypeKind::kChar) && !is_time_unit(source.wire);
  numbers_pass_ = kind >= TypeKind::kFloat && kind <= TypeKind::kDecimal;
  integers_pass_ = kind >= TypeKind::kTinyInt && kind <= TypeKind::kDecimal;
  times_pass_ = (kind == TypeKind::kDateTime || kind == TypeKind::kDate) && source.kind != SourceKind::kInstant;
  if (integers_pass_) memory_ = memory;
  if (memory_ != nullptr && (kind == TypeKind::kBigInt || kind == TypeKind::kDouble))
    longest_passing_number_ = kDigitsOfDouble;
}

void Encoder::weigh_packing(std::string_view token) const {
  using Decimals = ColumnMemory::Decimals;
  const std::string text = text_of(token);
  const bool number = Decimal::parse(text).has_value();
  if (text.empty() || (number && text.front() == '-') || !formats::from_base64(text)) {
    if (auto unknown = Decimals::kUnknown; number) memory_->decimals.compare_exchange_strong(unknown, Decimals::kPlain);
  } else if (!number) {
    if (to_lower(text) != "infinity") memory_->decimals = Decimals::kPacked;
  } else if (memory_->decimals == Decimals::kPacked) {
    throw BadValue{
        "may be one of Debezium's packed decimals, as other values of the column are; give the column the type "
        "decimal-base64(SCALE) in its table's source-types"};
  } else if (memory_->decimals == Decimals::kUnknown) {
    ++context_->doubtful_decimals;
    context_->doubtful_column = target_.name;
  }
}

void Encoder::demand_unchanged(std::string_view token, std::string_view number) const {
  if (memory_->inferred && is_more_than_number(token)) {
    throw BadValue{
        "would not stay as it is in a column of numbers; give the column the type text in its table's "
        "source-types, and have the table created anew"};
  }
  if (number.size() <= kDigitsOfDouble) return;
  const bool rounded = target_.type.kind == TypeKind::kDouble
                           ? !is_double(number)
                           : is_rounded_as_double(number) && !memory_->settle(ColumnMemory::Integers::kLong) &&
                                 target_.type.kind == TypeKind::kBigInt;
  if (rounded) {
    throw BadValue{
        "has more digits than a DOUBLE keeps; change the column to a VARCHAR or, to have such values rounded, "
        "give it the type double in its table's source-types"};
  }
}

std::string_view Encoder::convert(std::string_view token, std::string& buffer) const {
  try {
    if (memory_ != nullptr && source_.wire == Wire::kConnect && is_string(token)) weigh_packing(token);
    const std::string_view cell =
        integers_pass_ && digit_prefix(token) == token.size()
            ? token
            : Conversion(source_, target_, *context_, written_).to_column(target_.type, token, buffer);
    if (memory_ != nullptr) demand_unchanged(token, cell);
    return cell;
  } catch (const BadValue& bad) {
    const std::string shown = context_->sanitize ? "" : printable(token, 100) + ' ';
    throw Error(ErrorKind::kBadData, fmt::format("column '{}' ({}): the value {}{}", printable(target_.name),
                                                 target_.type.sql(), shown, bad.reason));
  }
}

}  // namespace starsink::values
