// The rules for widening a column: which types hold which values, and which changes StarRocks carries out. They are
// members of the public ColumnType, so that the pipeline and other programs apply the same rules as Writer::alter.

#include <algorithm>

#include "starsink/schema.h"

namespace starsink {
namespace {

/// Whether values are whole numbers. StarRocks reads a BOOLEAN as 0 or 1.
bool has_whole_values(TypeKind kind) { return is_integer(kind) || kind == TypeKind::kBoolean; }

/// The digits before the point in the largest value of a BOOLEAN, an integer or a DECIMAL.
int digits_before_point(const ColumnType& type) {
  switch (type.kind) {
    case TypeKind::kBoolean:
      return 1;
    case TypeKind::kTinyInt:
      return 3;
    case TypeKind::kSmallInt:
      return 5;
    case TypeKind::kInt:
      return 10;
    case TypeKind::kBigInt:
      return 19;
    case TypeKind::kLargeInt:
      return 39;
    default:
      return type.length - type.scale;
  }
}

/// The most bytes that a value of the type takes as text.
int longest_text(const ColumnType& type) {
  if (has_whole_values(type.kind)) return digits_before_point(type) + 1;
  if (is_character(type.kind)) return type.length;
  switch (type.kind) {
    case TypeKind::kDecimal:
      return type.length + 3;
    case TypeKind::kVarbinary:
      return type.length * 2;
    case TypeKind::kDate:
      return 10;
    case TypeKind::kJson:
    case TypeKind::kOther:
      return ColumnType::kMaxVarcharBytes;
    default:
      return 26;
  }
}

}  // namespace

bool ColumnType::holds(const ColumnType& other) const {
  if (kind == TypeKind::kJson && array_depth == 0) return true;
  if (array_depth != other.array_depth) return false;
  const bool other_is_whole = has_whole_values(other.kind);
  if (is_integer(kind)) return other_is_whole && integer_bytes(other.kind) <= integer_bytes(kind);
  if (is_character(kind)) return length >= longest_text(other);
  switch (kind) {
    case TypeKind::kDouble:
      return is_floating(other.kind) || (other_is_whole && integer_bytes(other.kind) <= 4);
    case TypeKind::kDecimal:
      return (other_is_whole || other.kind == kind) && scale >= other.scale &&
             digits_before_point(*this) >= digits_before_point(other);
    case TypeKind::kVarbinary:
      return other.kind == kind && length >= other.length;
    case TypeKind::kDateTime:
      return is_temporal(other.kind);
    default:
      return other.kind == kind;
  }
}

bool ColumnType::converts_to(const ColumnType& other) const {
  if (array_depth != 0 || other.array_depth != 0 || kind == TypeKind::kBoolean) return false;
  switch (other.kind) {
    case TypeKind::kDouble:
      return is_floating(kind) || (is_integer(kind) && kind != TypeKind::kLargeInt);
    case TypeKind::kDecimal:
      return (kind == other.kind || is_integer(kind)) && other.length <= kMaxDecimalDigits && other.holds(*this);
    case TypeKind::kVarchar:
      return (is_numeric(kind) || is_character(kind) || kind == TypeKind::kJson) && other.holds(*this);
    default:
      return (kind == other.kind || is_integer(other.kind) || is_temporal(other.kind)) && other.holds(*this);
  }
}

std::optional<ColumnType> ColumnType::widened_for(const ColumnType& needed) const {
  if (holds(needed)) return *this;
  const int common_scale = std::max(scale, needed.scale);
  const int common_digits = std::max(digits_before_point(*this), digits_before_point(needed)) + common_scale;
  const ColumnType candidates[] = {
      is_character(needed.kind) ? ColumnType{TypeKind::kVarchar, std::min(needed.length, kMaxVarcharBytes)} : needed,
      {TypeKind::kDouble},
      {TypeKind::kDecimal, common_digits, common_scale},
      {TypeKind::kVarchar, kMaxVarcharBytes}};
  for (const ColumnType& type : candidates) {
    if (is_character(type.kind) && is_numeric(kind) && is_numeric(needed.kind)) break;
    if (converts_to(type) && type.holds(*this) && type.holds(needed)) return type;
  }
  return std::nullopt;
}

}  // namespace starsink
