#include "pipeline/state/key_spelling.h"

#include <algorithm>

#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/text.h"

namespace starsink::pipeline {
namespace {

constexpr std::string_view kPaddedComment = "starsink/1 key padded to ";
constexpr std::string_view kNumberComment = "starsink/1 key with scale ";
/// No primary key is longer.
constexpr int kLongestSpelling = 128;

std::string padded_key(std::string text, size_t size) {
  text.erase(text.find_last_not_of(' ') + 1);
  const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xC0) != 0x80; };
  const auto characters = static_cast<size_t>(std::ranges::count_if(text, starts_character));
  return text.append(size - std::min(size, characters), ' ');
}

}  // namespace

KeySpelling KeySpelling::of(const SourceType& type) {
  if (type.array) return {};
  if (type.padded) return {Kind::kPadded, std::min(type.length, kLongestSpelling)};
  if (type.kind == SourceKind::kDecimal) return {Kind::kNumber, std::min(type.scale, kLongestSpelling)};
  const bool number =
      type.kind == SourceKind::kFloat || type.kind == SourceKind::kDouble || type.kind == SourceKind::kUntyped;
  return number ? KeySpelling{Kind::kNumber, -1} : KeySpelling{};
}

KeySpelling KeySpelling::from_comment(std::string_view comment) {
  const bool padded = comment.starts_with(kPaddedComment);
  if (!padded && !comment.starts_with(kNumberComment)) return {};
  const auto size = parse_number<int>(comment.substr((padded ? kPaddedComment : kNumberComment).size()));
  if (!size || *size < (padded ? 0 : -1) || *size > kLongestSpelling) return {};
  return {padded ? Kind::kPadded : Kind::kNumber, *size};
}

std::string KeySpelling::comment() const {
  if (kind == Kind::kAsWritten) return {};
  return std::string(kind == Kind::kPadded ? kPaddedComment : kNumberComment) + std::to_string(size);
}

std::string KeySpelling::spell(std::string_view json) const {
  if (kind == Kind::kAsWritten || !is_string(json)) return std::string(json);
  if (kind == Kind::kPadded) return json_string(padded_key(text_of(json), static_cast<size_t>(size)));
  const auto number = parse_loose_number(json.substr(1, json.size() - 2));
  if (!number) return std::string(json);
  std::string text = number->significant_digits().empty() ? "0" : number->text();
  if (const int64_t missing = size - number->scale(); missing > 0 && !contains(text, "e")) {
    if (number->scale() == 0) text += '.';
    text.append(static_cast<size_t>(missing), '0');
  }
  return '"' + text + '"';
}

}  // namespace starsink::pipeline
