#include "config/table_pattern.h"

#include <fmt/format.h>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

/// Swaps the meanings of `.` and `\.`, except inside a character class, where both are a dot.
std::string swap_dots(std::string_view pattern) {
  std::string regex;
  bool in_class = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '\\' && i + 1 < pattern.size()) {
      if (pattern[++i] != '.') regex += c;
      regex += pattern[i];
      continue;
    }
    if (c == '[' || c == ']') in_class = c == '[';
    if (c == '.' && !in_class) regex += '\\';
    regex += c;
  }
  return regex;
}

Regex compile_table_pattern(std::string_view pattern) {
  try {
    return Regex(swap_dots(join(pattern_alternatives(pattern), "|")));
  } catch (const Error& error) {
    throw Error(ErrorKind::kConfig, fmt::format("'{}' is not a table pattern: {}; all of a database is shop.\\.*",
                                                printable(pattern), error.what()));
  }
}

/// The number of the group, if `text` starts with `${name}` and the pattern has a group of that name.
std::optional<size_t> named_group_at(const Regex& regex, std::string_view text) {
  const size_t close = text.starts_with("${") ? text.find('}') : std::string_view::npos;
  return close == std::string_view::npos ? std::nullopt : regex.group_number(std::string(text.substr(2, close - 2)));
}

/// As in Java, `$12` is group 12 if that exists, and otherwise group 1 and a "2"; `${name}` is a named group; and a
/// backslash escapes one character.
std::string insert_groups(const Regex& regex, std::string_view replacement,
                          const std::vector<std::string_view>& groups) {
  std::string out;
  for (size_t i = 0; i < replacement.size(); ++i) {
    const auto digit_follows = [&] { return i + 1 < replacement.size() && is_digit(replacement[i + 1]); };
    if (replacement[i] == '\\' && i + 1 < replacement.size()) {
      out += replacement[++i];
    } else if (replacement[i] == '$' && digit_follows()) {
      size_t group = replacement[++i] - '0';
      while (digit_follows() && group * 10 + (replacement[i + 1] - '0') < groups.size()) {
        group = group * 10 + (replacement[++i] - '0');
      }
      if (group >= groups.size()) {
        throw Error(ErrorKind::kConfig, fmt::format("'{}' uses ${}, but the pattern has no such group; put brackets "
                                                    "round the part of source-table to keep",
                                                    printable(replacement), group));
      }
      out += groups[group];
    } else if (const auto named = named_group_at(regex, replacement.substr(i))) {
      out += groups[*named];
      i = replacement.find('}', i);
    } else {
      out += replacement[i];
    }
  }
  return out;
}

}  // namespace

TablePattern::TablePattern(std::string_view pattern) : regex_(compile_table_pattern(pattern)) {}

bool TablePattern::matches(std::string_view id) const { return regex_.match(id).has_value(); }

std::optional<std::string> TablePattern::expand(std::string_view id, std::string_view replacement) const {
  const auto groups = regex_.match(id);
  if (!groups) return std::nullopt;
  return insert_groups(regex_, replacement, *groups);
}

void TablePattern::check_replacement(std::string_view replacement) const {
  insert_groups(regex_, replacement, std::vector<std::string_view>(regex_.group_count() + 1));
}

std::vector<std::string> pattern_alternatives(std::string_view pattern) {
  std::vector<std::string> parts;
  size_t start = 0;
  bool enclosed = false;
  for (size_t i = 0; i <= pattern.size(); ++i) {
    if (i == pattern.size() || (pattern[i] == ',' && !enclosed)) {
      if (const auto part = trim(pattern.substr(start, i - start)); !part.empty()) parts.emplace_back(part);
      start = i + 1;
    } else if (pattern[i] == '\\' && i + 1 < pattern.size()) {
      ++i;
    } else if (contains("[]{}", pattern.substr(i, 1))) {
      enclosed = pattern[i] == '[' || pattern[i] == '{';
    }
  }
  return parts;
}

std::string wildcard_mistake(std::string_view pattern) {
  for (const auto& part : pattern_alternatives(pattern)) {
    if ((part.ends_with(".*") || part.ends_with(".+")) && !part.substr(0, part.size() - 1).ends_with("\\.")) {
      return fmt::format(R"('{}' has a bare '.', which is a dot; any text is \.*, so all of a database is shop.\.*)",
                         printable(part));
    }
  }
  return "";
}

bool is_plain_name(std::string_view text) { return text.find_first_of("\\^$*+?()[]{}|,") == std::string_view::npos; }

bool names_table(std::string_view name, std::string_view id, bool any_case) {
  if (any_case ? equals_ignoring_case(name, id) : name == id) return true;
  if (is_plain_name(name)) return false;
  std::optional<TablePattern> pattern;
  try {
    pattern.emplace((any_case ? "(?i)" : "") + std::string(name));
  } catch (const Error&) {
    return false;  // It is not a valid pattern, so it is the literal name of another table.
  }
  return pattern->matches(id);
}

}  // namespace starsink::config
