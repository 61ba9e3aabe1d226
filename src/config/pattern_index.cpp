#include "config/pattern_index.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/json_cursor.h"
#include "base/text.h"
#include "config/table_pattern.h"

namespace starsink::config {
namespace {

/// Returns the length of the escape, character class or count at the front of `text`, or 0 if its syntax is unusual.
size_t construct_length(std::string_view text) {
  if (text[0] == '\\') {
    if (text.size() < 2) return 0;
    return (is_letter(text[1]) || is_digit(text[1])) && !contains("dDsSwW", text.substr(1, 1)) ? 0 : 2;
  }
  if (text[0] == '{') {
    const size_t close = text.find_first_not_of("0123456789,", 1);
    return close != std::string_view::npos && text[close] == '}' ? close + 1 : 0;
  }
  const size_t first = text.starts_with("[^") ? 2 : 1;
  for (size_t at = first; at < text.size() && text[at] != '[';) {
    if (text[at] == ']') return at == first ? 0 : at + 1;
    const size_t length = text[at] == '\\' ? construct_length(text.substr(at)) : 1;
    if (length == 0) break;
    at += length;
  }
  return 0;
}

/// Whether the text starts with a flag, a verb or another bracket that is more than a group or a look-around.
bool opens_special_group(std::string_view text) {
  return text.starts_with("(*") || (text.starts_with("(?") && text.find_first_of(":<=!", 2) != 2);
}

/// Returns pieces of ASCII text, in lower case, that every match of the expression contains. Returns nullopt unless its
/// brackets pair up and all its syntax is known here.
std::optional<std::vector<std::string>> required_pieces(std::string_view text) {
  std::vector<std::string> pieces;
  std::string piece;
  bool has_branches = false;
  int depth = 0;
  for (size_t length = 1; !text.empty(); text.remove_prefix(length)) {
    const std::string_view sign = text.substr(0, 1);
    length = contains("\\[{", sign) ? construct_length(text) : 1;
    if (length == 0 || opens_special_group(text) || (sign == ")" && depth == 0)) return std::nullopt;
    if (depth == 0 && is_plain_name(sign) && is_ascii(sign)) {
      piece += sign;
      continue;
    }
    if (contains("?*{", sign) && !piece.empty()) piece.pop_back();
    if (!piece.empty()) pieces.push_back(to_lower(std::exchange(piece, {})));
    has_branches |= sign == "|" && depth == 0;
    if (sign == "(" || sign == ")") depth += sign == "(" ? 1 : -1;
  }
  if (depth != 0) return std::nullopt;
  if (!piece.empty()) pieces.push_back(to_lower(piece));
  if (has_branches) pieces.clear();
  return pieces;
}

std::string_view without_case_flag(std::string_view pattern) {
  return pattern.substr(pattern.starts_with(kAnyCase) ? kAnyCase.size() : 0);
}

}  // namespace

std::vector<std::string> separate_parts(std::string_view pattern) {
  std::vector<std::string> parts = pattern_alternatives(pattern);
  const bool any_case = !parts.empty() && parts.front().starts_with(kAnyCase);
  const auto stands_alone = [&](std::string_view part) {
    if (any_case) part = without_case_flag(part);
    return is_plain_name(part) || required_pieces(part).has_value();
  };
  if (!std::ranges::all_of(parts, stands_alone)) return {join(parts, "|")};
  for (std::string& part : parts) {
    if (any_case && !part.starts_with(kAnyCase)) part.insert(0, kAnyCase);
  }
  return parts;
}

std::string_view name_in_part(std::string_view part) {
  const std::string_view name = without_case_flag(part);
  // Only PCRE2 knows the cases of other letters than ASCII's.
  return is_plain_name(name) && (name == part ? is_utf8(name) : is_ascii(name)) ? name : std::string_view();
}

PatternIndex::PatternIndex(const std::vector<std::string>& patterns) {
  std::vector<std::pair<size_t, std::vector<std::string>>> expressions;
  std::map<std::string, size_t> uses;
  for (size_t number = 0; number < patterns.size(); ++number) {
    for (const std::string& part : separate_parts(patterns[number])) {
      if (const std::string_view name = name_in_part(part); !name.empty()) {
        by_name_.emplace(to_lower(name), number);
      } else if (auto pieces = required_pieces(without_case_flag(part)); pieces && !pieces->empty()) {
        for (const std::string& piece : *pieces) ++uses[piece];
        expressions.emplace_back(number, std::move(*pieces));
      } else {
        unfiled_.push_back(number);
      }
    }
  }
  const auto commonness = [&](const std::string& piece) { return std::pair(uses.at(piece), SIZE_MAX - piece.size()); };
  for (const auto& [number, pieces] : expressions) {
    const std::string& rarest = *std::ranges::min_element(pieces, {}, commonness);
    by_piece_.emplace(rarest, number);
    piece_sizes_.insert(rarest.size());
  }
}

std::vector<size_t> PatternIndex::candidates(std::string_view id) const {
  const std::string lower = to_lower(id);
  std::vector<size_t> found = unfiled_;
  const auto add = [&](const Numbers& numbers, std::string_view key) {
    for (auto it = numbers.lower_bound(key); it != numbers.end() && it->first == key; ++it) found.push_back(it->second);
  };
  add(by_name_, lower);
  for (const size_t size : piece_sizes_) {
    for (size_t at = 0; at + size <= lower.size(); ++at) add(by_piece_, std::string_view(lower).substr(at, size));
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

}  // namespace starsink::config
