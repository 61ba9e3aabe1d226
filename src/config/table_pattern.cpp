#include "config/table_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

/// Swaps the meanings of `.` and `\.`, but for inside a character class, where both are a dot.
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

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(code, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

/// As in Java, `$12` is group 12 if there is one, else group 1 and a "2"; a backslash makes the next character plain.
std::string insert_groups(std::string_view replacement, const std::vector<std::string_view>& groups) {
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
    } else {
      out += replacement[i];
    }
  }
  return out;
}

}  // namespace

struct TablePattern::Code {
  std::string pattern;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> compiled{nullptr, pcre2_code_free};
  uint32_t group_count = 0;
};

TablePattern::TablePattern(std::string_view pattern) {
  constexpr uint32_t kFlags = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
  const std::string regex = swap_dots(join(pattern_alternatives(pattern), "|"));
  auto code = std::make_shared<Code>();
  code->pattern = pattern;
  int error = 0;
  PCRE2_SIZE offset = 0;
  code->compiled.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(regex.c_str()), regex.size(), kFlags, &error, &offset, nullptr));
  if (!code->compiled) {
    throw Error(ErrorKind::kConfig, fmt::format("'{}' is not a table pattern: {}; all of a database is shop.\\.*",
                                                printable(pattern), pcre2_message(error)));
  }
  pcre2_pattern_info(code->compiled.get(), PCRE2_INFO_CAPTURECOUNT, &code->group_count);
  code_ = std::move(code);
}

std::optional<std::vector<std::string_view>> TablePattern::groups_of(std::string_view id) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create_from_pattern(code_->compiled.get(), nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const int found = pcre2_match(code_->compiled.get(), reinterpret_cast<PCRE2_SPTR>(id.data()), id.size(), 0, 0,
                                match.get(), nullptr);
  if (found == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (found < 0) {
    throw Error(ErrorKind::kConfig, fmt::format("the pattern '{}' failed on '{}': {}; make it simpler",
                                                printable(code_->pattern), printable(id), pcre2_message(found)));
  }
  std::vector<std::string_view> groups(code_->group_count + 1);
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
  for (size_t i = 0; i < static_cast<size_t>(found); ++i) {
    if (bounds[2 * i] != PCRE2_UNSET) groups[i] = id.substr(bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]);
  }
  return groups;
}

bool TablePattern::matches(std::string_view id) const { return groups_of(id).has_value(); }

std::optional<std::string> TablePattern::expand(std::string_view id, std::string_view replacement) const {
  const auto groups = groups_of(id);
  if (!groups) return std::nullopt;
  return insert_groups(replacement, *groups);
}

void TablePattern::check_replacement(std::string_view replacement) const {
  insert_groups(replacement, std::vector<std::string_view>(code_->group_count + 1));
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

bool is_plain_name(std::string_view text) { return text.find_first_of("\\^$*+?()[]{}|,") == std::string_view::npos; }

bool names_table(std::string_view name, std::string_view id, bool any_case) {
  if (any_case ? equals_ignoring_case(name, id) : name == id) return true;
  if (is_plain_name(name)) return false;
  std::optional<TablePattern> pattern;
  try {
    pattern.emplace((any_case ? "(?i)" : "") + std::string(name));
  } catch (const Error&) {
    return false;  // No pattern, so the exact name of another table.
  }
  return pattern->matches(id);
}

}  // namespace starsink::config
