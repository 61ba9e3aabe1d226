#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/plain_text.h"
#include "base/text.h"
#include "starsink/schema.h"

// Quick checks for the most common values. A value is "plain" if it is spelled in the simplest way, and is so short
// that it certainly fits its column. `plain_time` and `plain_value` return the length of the plain JSON value at the
// start of `text`. They return 0 for any other value, which may still be valid and needs the full check of
// `check_value`. The caller must check what follows the value.

namespace starsink {

/// Accepts "YYYY-MM-DD", or "YYYY-MM-DD HH:MM:SS[.ffffff]" if `has_clock` is set. 29 February is left to the full
/// check.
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
  // The months have 31 and 30 days by turns, and August starts again with 31.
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

/// Converts a text of 1 to 18 digits. Returns nullopt for any other text.
[[gnu::always_inline]] inline std::optional<uint64_t> short_number(std::string_view text) {
  if (text.empty() || text.size() > 18 || digit_prefix(text) != text.size()) return std::nullopt;
  uint64_t value = 0;
  // Converts eight digits at a time, by combining adjacent digits into groups of two, then four, then eight.
  for (; std::endian::native == std::endian::little && text.size() >= 8; text.remove_prefix(8)) {
    uint64_t word = plain_text::load<uint64_t>(text.data()) & 0x0F0F0F0F0F0F0F0F;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
    value = value * 100'000'000 + ((word * 10'000 + (word >> 32)) & 0xFFFFFFFF);
  }
  for (const char digit : text) value = value * 10 + static_cast<uint64_t>(digit - '0');
  return value;
}

/// `text` must not be empty.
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
    case TypeKind::kFloat:  // It holds every integer of 7 digits, as a DOUBLE does those of 15.
      return plain_number(text, 7, 30);
    case TypeKind::kDouble:
      return plain_number(text, 15, 30);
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

}  // namespace starsink
