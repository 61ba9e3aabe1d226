#include "pipeline/values/growth.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/json_document.h"
#include "change/change.h"
#include "pipeline/values/type_mapping.h"
#include "starsink/error.h"

namespace starsink::values {
namespace {

constexpr int64_t kMostDigits = ColumnType::kMaxDecimalDigits;

/// What a text column would store for the value. Empty if it is blank or cannot be converted.
std::string as_text(SourceType source, Value value, EncoderState state) {
  if (is_blank(value)) return {};
  if (source.kind == SourceKind::kDecimal && source.wire == Wire::kConnect &&
      !parse_loose_number(text_of(value.view())))
    source.wire = Wire::kBase64;
  try {
    std::string buffer;
    return text_of(Encoder(source, {.type = kTypeForNulls}, state).encode(value, buffer));
  } catch (const Error&) {
    return {};
  }
}

bool json_would_round(const std::string& text) { return is_json(text) && find_json_losses(text).rounds_number; }

ColumnType decimal_of(int64_t whole_digits, int64_t scale) {
  return {TypeKind::kDecimal, static_cast<int>(whole_digits + scale), static_cast<int>(scale)};
}

/// Each change rewrites the table, so a side of the point that must grow takes the next of a few steps.
int64_t next_step(int64_t present, int64_t needed, std::initializer_list<int64_t> steps, int64_t most) {
  if (needed <= present) return present;
  const auto* step = std::ranges::lower_bound(steps, needed);
  return step == steps.end() ? needed : std::min(*step, most);
}

std::optional<ColumnType> grown_decimal(const ColumnType& current, const ExactNumber& number) {
  const int64_t present_whole = current.length - current.scale;
  const int64_t needed_scale = std::max<int64_t>(number.scale(), current.scale);
  if (number.fits(current) || std::max(number.whole_digits(), present_whole) + needed_scale > kMostDigits)
    return std::nullopt;
  const int64_t whole = next_step(present_whole, number.whole_digits(), {12, 18}, kMostDigits - needed_scale);
  return decimal_of(whole, next_step(current.scale, needed_scale, {2, 6, 20}, kMostDigits - whole));
}

/// `usual` is the type that such a column gets if nothing is known of its values.
ColumnType first_decimal(const ColumnType& usual, std::string_view text) {
  const auto number = parse_loose_number(text);
  if (!number || number->whole_digits() + number->scale() > kMostDigits) return usual;
  if (usual != kFirstOpenDecimal && number->fits(usual)) return usual;
  // The zeros in 1.50 show the scale that later values will need.
  constexpr int64_t kMostZeros = 6;
  const int64_t written =
      std::min({static_cast<int64_t>(number->fraction.size()), kMostZeros, kMostDigits - number->whole_digits()});
  const int64_t scale = std::max(number->scale(), written);
  return decimal_of(std::max(number->whole_digits(), std::min<int64_t>(usual.length, kMostDigits - scale)), scale);
}

}  // namespace

bool is_open_decimal(const SourceType& source) {
  if (source.kind != SourceKind::kDecimal || source.array) return false;
  return source.length == 0 ? source.scale < 0 || source.scale > kLargestKeptScale
                            : std::max(source.length, source.scale) > kMostDigits;
}

bool grows_with_values(const ColumnType& current, const SourceType& source) {
  return is_numeric(current.kind) && is_open_decimal(source);
}

ColumnType first_type(const SourceColumn& source, Value value, const EncoderState& state) {
  ColumnType type = target_type(source.type, false);
  if (type.kind == TypeKind::kJson) return json_would_round(as_text(source.type, value, state)) ? kTypeForNulls : type;
  if (!is_open_decimal(source.type)) return type;
  ColumnType first = first_decimal(type, as_text(source.type, value, state));
  if (source.backfill.json.empty()) return first;
  SourceType of_default = source.type;
  of_default.wire = source.backfill.wire.value_or(of_default.wire);
  return grown_type(first, of_default, source.backfill.json, state).value_or(first);
}

std::optional<ColumnType> grown_type(const ColumnType& current, const SourceType& source, Value value,
                                     const EncoderState& state) {
  if (current.array_depth > 0) return std::nullopt;
  const std::string text = as_text(source, value, state);
  if (current.kind == TypeKind::kJson) return json_would_round(text) ? std::optional(kTypeForNulls) : std::nullopt;
  if (is_character(current.kind) && source.length > 0) {
    // A value that its own type cannot hold shows that the size is outdated: DDL in another partition has come late.
    const ColumnType declared = target_type(source, false);
    const auto length = static_cast<size_t>(std::max(current.length, declared.length));
    const bool outgrown =
        is_character(declared.kind) && text.size() > length && text.size() <= ColumnType::kMaxVarcharBytes;
    return outgrown ? std::optional(kTypeForNulls) : std::nullopt;
  }
  const auto number = grows_with_values(current, source) ? parse_loose_number(text) : std::nullopt;
  if (!number || is_floating(current.kind) || number->fits(current)) return std::nullopt;
  const auto decimal = current.kind == TypeKind::kDecimal ? current : current.widened_for({TypeKind::kDecimal, 1, 0});
  if (!decimal || decimal->kind != TypeKind::kDecimal) return std::nullopt;
  return number->fits(*decimal) ? decimal : grown_decimal(*decimal, *number);
}

}  // namespace starsink::values
