#pragma once

#include <cstddef>
#include <string_view>

#include "base/text.h"
#include "sink/plain_text.h"
#include "starsink/schema.h"

// The quick way past the commonest values. Each function gives the length of a JSON value at the start of `text` that
// surely fits, or 0 to leave it to ValueChecker. What follows that value is the caller's to check.

namespace starsink::sink {

[[gnu::always_inline]] inline size_t plain_number(std::string_view text, size_t most_before_point,
                                                  size_t most_after_point) {
  const size_t sign = text.front() == '-' ? 1 : 0;
  text.remove_prefix(sign);
  const size_t whole = digit_prefix(text);
  if (whole == 0 || whole > most_before_point || (whole > 1 && text.front() == '0')) return 0;
  if (whole == text.size() || text[whole] != '.') return sign + whole;
  text.remove_prefix(whole + 1);
  const size_t fraction = digit_prefix(text);
  return fraction == 0 || fraction > most_after_point ? 0 : sign + whole + 1 + fraction;
}

[[gnu::always_inline]] inline size_t plain_string(std::string_view text, size_t most_bytes) {
  if (text.front() != '"') return 0;
  text.remove_prefix(1);
  const size_t bytes = plain_prefix(text);
  return bytes <= most_bytes && bytes < text.size() && text[bytes] == '"' ? bytes + 2 : 0;
}

[[gnu::always_inline]] inline size_t plain_time(std::string_view text, bool has_clock) {
  const size_t size = has_clock ? 21 : 12;
  if (text.size() < size || text[0] != '"' || text[5] != '-' || text[8] != '-') return 0;
  const auto number = [&](size_t at) __attribute__((always_inline)) {
    const auto tens = static_cast<unsigned>(text[at] - '0');
    const auto ones = static_cast<unsigned>(text[at + 1] - '0');
    return tens > 9 || ones > 9 ? 100 : tens * 10 + ones;
  };
  const unsigned month = number(6);
  if (number(1) > 99 || number(3) > 99 || month - 1 > 11) return 0;
  if (number(9) - 1 >= (month == 2 ? 28 : 30 + ((month + month / 8) & 1))) return 0;
  if (!has_clock) return text[11] == '"' ? size : 0;

  if (text[11] != ' ' || text[14] != ':' || text[17] != ':' || number(12) > 23 || number(15) > 59 || number(18) > 59)
    return 0;
  if (text[20] == '"') return size;
  const size_t fraction = text[20] == '.' ? digit_prefix(text.substr(size)) : 0;
  return fraction > 0 && fraction <= 6 && size + fraction < text.size() && text[size + fraction] == '"'
             ? size + fraction + 1
             : 0;
}

/// `text` is not empty.
[[gnu::always_inline]] inline size_t plain_value(const ColumnType& type, std::string_view text) {
  if (type.array_depth > 0) return 0;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return text.starts_with("true") ? 4 : text.starts_with("false") ? 5 : 0;
    case TypeKind::kTinyInt:
      return plain_number(text, 2, 0);
    case TypeKind::kSmallInt:
      return plain_number(text, 4, 0);
    case TypeKind::kInt:
      return plain_number(text, 9, 0);
    case TypeKind::kBigInt:
    case TypeKind::kLargeInt:
      return plain_number(text, 18, 0);
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return plain_number(text, 30, 30);
    case TypeKind::kDecimal:
      return plain_number(text, static_cast<size_t>(type.length - type.scale), static_cast<size_t>(type.scale));
    case TypeKind::kChar:
    case TypeKind::kVarchar:
      return plain_string(text, static_cast<size_t>(type.length));
    case TypeKind::kDate:
    case TypeKind::kDateTime:
      return plain_time(text, type.kind == TypeKind::kDateTime);
    default:
      return 0;
  }
}

}  // namespace starsink::sink
