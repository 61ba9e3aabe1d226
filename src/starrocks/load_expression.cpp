#include "starrocks/load_expression.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

constexpr std::string_view kOperatorWords[] = {"and",   "as", "between",  "case", "div",  "else", "end",
                                               "false", "in", "interval", "is",   "like", "mod",  "not",
                                               "null",  "or", "regexp",   "then", "true", "when"};
constexpr std::string_view kIntervalUnits[] = {"year", "quarter", "month",  "week",        "day",
                                               "hour", "minute",  "second", "millisecond", "microsecond"};

[[noreturn]] void refuse_expression(std::string_view expression, std::string_view why) {
  throw Error(ErrorKind::kConfig,
              fmt::format("the load expression '{}' {}; write one such as to_bitmap(uid)", printable(expression), why));
}

bool is_word_character(char c) { return is_digit(c) || is_letter(c) || c == '_' || c == '$' || (c & 0x80) != 0; }

/// The length of the word, quoted text or single character at the start of `text`; 0 if its quote is never closed.
size_t token_size(std::string_view text) {
  const char first = text.front();
  if (is_word_character(first))
    return static_cast<size_t>(std::ranges::find_if_not(text, is_word_character) - text.begin());
  if (first != '\'' && first != '"' && first != '`') return 1;
  for (size_t at = 1; at < text.size(); at += text[at] == '\\' && first != '`' ? 2 : 1) {
    if (text[at] == first) return at + 1;
  }
  return 0;
}

std::vector<std::string_view> tokens_of(std::string_view expression) {
  if (std::ranges::any_of(expression, [](unsigned char c) { return c < 0x20 || c == 0x7F; }))
    refuse_expression(expression, "has a line break or another control character");
  std::vector<std::string_view> tokens;
  int depth = 0;
  for (std::string_view rest = trim(expression); !rest.empty(); rest = trim(rest.substr(tokens.back().size()))) {
    const std::string_view token = tokens.emplace_back(rest.substr(0, token_size(rest)));
    if (token.empty()) refuse_expression(expression, "has a quote that is not closed");
    if (rest.starts_with("--") || rest.starts_with("/*") || token == "#")
      refuse_expression(expression, "has a comment");
    if (token == "(" || token == "[") ++depth;
    if (token == ")" || token == "]") --depth;
    if (depth < 0 || token == ";" || (depth == 0 && token == ","))
      refuse_expression(expression, "is not one expression");
  }
  if (tokens.empty() || depth != 0) refuse_expression(expression, "is not complete");
  return tokens;
}

}  // namespace

std::vector<std::string> fields_read_by(std::string_view expression) {
  const std::vector<std::string_view> tokens = tokens_of(expression);
  std::vector<std::string> fields;
  bool in_interval = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    std::string_view name = tokens[i];
    if (name.front() == '`') {
      name = name.substr(1, name.size() - 2);
    } else {
      const std::string word = to_lower(name);
      const bool is_unit = in_interval && std::ranges::count(kIntervalUnits, word) > 0;
      in_interval = word == "interval" || (in_interval && !is_unit);
      const bool is_function = i + 1 < tokens.size() && tokens[i + 1] == "(";
      const bool is_type = i > 0 && equals_ignoring_case(tokens[i - 1], "as");
      if (!is_word_character(word.front()) || is_digit(word.front()) || is_unit || is_function || is_type ||
          std::ranges::count(kOperatorWords, word) > 0)
        continue;
    }
    if (std::ranges::none_of(fields, [&](const std::string& known) { return equals_ignoring_case(known, name); }))
      fields.emplace_back(name);
  }
  return fields;
}

}  // namespace starsink::starrocks
