#include "config/table_pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/regex.h"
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

Regex compile_part(std::string_view part) {
  try {
    return Regex(swap_dots(part));
  } catch (const Regex::TooLarge&) {
    throw Error(ErrorKind::kConfig,
                fmt::format("'{}' is too large for one regular expression, which has room for about 30000 characters; "
                            "list its tables with commas between them, outside any brackets",
                            printable(part, 60)));
  } catch (const Error& error) {
    throw Error(ErrorKind::kConfig, fmt::format("'{}' is not a table pattern: {}; all of a database is shop.\\.*",
                                                printable(part), error.what()));
  }
}

}  // namespace

/// The groups are numbered through all parts, as if those were one regular expression.
struct TablePattern::Parts {
  struct Part {
    std::string text;
    std::optional<Regex> regex;  ///< Unset for a plain name.
    size_t earlier_groups = 0;
  };
  struct Match {
    size_t earlier_groups = 0;
    std::vector<std::string_view> groups;  ///< The whole id, and then the groups of the part that has matched.

    [[nodiscard]] std::string_view group(size_t number) const {
      if (number == 0) return groups.front();
      return number > earlier_groups && number - earlier_groups < groups.size() ? groups[number - earlier_groups] : "";
    }
  };

  explicit Parts(const std::vector<std::string>& texts) : index(texts) {
    for (const std::string& text : texts) {
      Part& part = all.emplace_back(Part{.text = text, .earlier_groups = group_count});
      if (!name_in_part(text).empty()) continue;
      for (const auto& [name, number] : part.regex.emplace(compile_part(text)).named_groups()) {
        if (named_groups.emplace(name, group_count + number).second) continue;
        throw Error(ErrorKind::kConfig,
                    fmt::format("'{}' has a second group named {}; give it a rule of its own", printable(text), name));
      }
      group_count += part.regex->group_count();
    }
  }

  [[nodiscard]] std::optional<Match> match(std::string_view id) const {
    for (const size_t number : index.candidates(id)) {
      const Part& part = all[number];
      if (part.regex) {
        if (auto groups = part.regex->match(id)) return Match{part.earlier_groups, std::move(*groups)};
      } else if (part.text.starts_with(kAnyCase) ? equals_ignoring_case(name_in_part(part.text), id)
                                                 : part.text == id) {
        return Match{.groups = {id}};
      }
    }
    return std::nullopt;
  }

  /// The number of the group, if `text` starts with `${name}` and the pattern has a group of that name.
  [[nodiscard]] std::optional<size_t> named_group_at(std::string_view text) const {
    const size_t close = text.starts_with("${") ? text.find('}') : std::string_view::npos;
    if (close == std::string_view::npos) return std::nullopt;
    const auto found = named_groups.find(std::string(text.substr(2, close - 2)));
    return found == named_groups.end() ? std::nullopt : std::optional(found->second);
  }

  /// As in Java, `$12` is group 12 if that exists, and otherwise group 1 and a "2"; `${name}` is a named group; and a
  /// backslash escapes one character.
  [[nodiscard]] std::string insert_groups(std::string_view replacement, const Match& found) const {
    std::string out;
    for (size_t i = 0; i < replacement.size(); ++i) {
      const auto digit_follows = [&] { return i + 1 < replacement.size() && is_digit(replacement[i + 1]); };
      if (replacement[i] == '\\' && i + 1 < replacement.size()) {
        out += replacement[++i];
      } else if (replacement[i] == '$' && digit_follows()) {
        size_t group = replacement[++i] - '0';
        while (digit_follows() && group * 10 + (replacement[i + 1] - '0') <= group_count) {
          group = group * 10 + (replacement[++i] - '0');
        }
        if (group > group_count) {
          throw Error(ErrorKind::kConfig, fmt::format("'{}' uses ${}, but the pattern has no such group; put brackets "
                                                      "round the part of source-table to keep",
                                                      printable(replacement), group));
        }
        out += found.group(group);
      } else if (const auto named = named_group_at(replacement.substr(i))) {
        out += found.group(*named);
        i = replacement.find('}', i);
      } else {
        out += replacement[i];
      }
    }
    return out;
  }

  std::vector<Part> all;
  PatternIndex index;
  size_t group_count = 0;
  std::map<std::string, size_t> named_groups;
};

TablePattern::TablePattern(std::string_view pattern) : parts_(std::make_shared<Parts>(separate_parts(pattern))) {}

bool TablePattern::matches(std::string_view id) const { return parts_->match(id).has_value(); }

std::optional<std::string> TablePattern::expand(std::string_view id, std::string_view replacement) const {
  const auto found = parts_->match(id);
  if (!found) return std::nullopt;
  return parts_->insert_groups(replacement, *found);
}

void TablePattern::check_replacement(std::string_view replacement) const {
  std::ignore = parts_->insert_groups(replacement, {.groups = {std::string_view()}});
}

PatternList::PatternList(const std::vector<std::string>& patterns) : index_(patterns) {
  for (const std::string& pattern : patterns) {
    try {
      patterns_.emplace_back(TablePattern(pattern));
    } catch (const Error&) {
      patterns_.emplace_back();
    }
  }
}

std::vector<size_t> PatternList::matching(std::string_view id) const {
  std::vector<size_t> numbers = index_.candidates(id);
  std::erase_if(numbers, [&](size_t number) { return !patterns_[number] || !patterns_[number]->matches(id); });
  return numbers;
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

}  // namespace starsink::config
