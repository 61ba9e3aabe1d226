#include "formats/mysql/sql_tokens.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace starsink::formats {
namespace {

bool is_word_byte(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return is_digit(c) || is_letter(c) || c == '_' || c == '$' || byte >= 0x80;
}

char mysql_escape(char letter) {
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::string_view kBytes("\0\b\n\r\t\x1A", 6);
  const size_t index = kLetters.find(letter);
  return index == std::string_view::npos ? letter : kBytes[index];
}

}  // namespace

SqlTokens::SqlTokens(std::string_view sql) : rest_(sql) { next(); }

SqlToken SqlTokens::next() {
  using Kind = SqlToken::Kind;
  skip_blanks();
  if (rest_.empty()) return std::exchange(next_, {});
  const char first = rest_[0];
  if (first == '`' || first == '\'' || first == '"') {
    return std::exchange(next_, {first == '`' ? Kind::kQuotedName : Kind::kString, quoted(first)});
  }
  const auto word = static_cast<size_t>(std::find_if_not(rest_.begin(), rest_.end(), is_word_byte) - rest_.begin());
  const std::string_view text = rest_.substr(0, std::max<size_t>(word, 1));
  rest_.remove_prefix(text.size());
  return std::exchange(next_, {word > 0 ? Kind::kWord : Kind::kSymbol, std::string(text)});
}

void SqlTokens::skip_blanks() {
  const auto skip_past = [&](std::string_view end, size_t from) {
    const size_t found = rest_.find(end, from);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + end.size());
  };
  while (!(rest_ = trim(rest_)).empty()) {
    // MySQL logs the drop of a temporary table as DROP /*!40005 TEMPORARY */ TABLE, and runs what such a comment holds.
    const size_t held = rest_.starts_with("/*!") ? rest_.find_first_not_of("0123456789 ", 3) : std::string_view::npos;
    if (held != std::string_view::npos && equals_ignoring_case(rest_.substr(held, 9), "TEMPORARY")) {
      rest_.remove_prefix(held);
    } else if (rest_.starts_with("*/")) {
      rest_.remove_prefix(2);
    } else if (rest_.starts_with("/*")) {
      skip_past("*/", 2);
    } else if (rest_[0] == '#' || (rest_.starts_with("--") && trim(rest_.substr(2, 1)).empty())) {
      skip_past("\n", 1);
    } else {
      return;
    }
  }
}

std::string SqlTokens::quoted(char quote) {
  std::string text;
  size_t i = 1;
  for (; i < rest_.size(); ++i) {
    const bool more = i + 1 < rest_.size();
    if (rest_[i] == '\\' && quote != '`' && more) {
      text += mysql_escape(rest_[++i]);
    } else if (rest_[i] != quote) {
      text += rest_[i];
    } else if (more && rest_[i + 1] == quote) {
      text += rest_[++i];
    } else {
      break;
    }
  }
  rest_.remove_prefix(std::min(i + 1, rest_.size()));
  return text;
}

bool SqlTokens::at(std::string_view word) const {
  return (next_.kind == SqlToken::Kind::kWord || next_.kind == SqlToken::Kind::kSymbol) &&
         equals_ignoring_case(next_.text, word);
}

bool SqlTokens::at_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [&](std::string_view word) { return at(word); });
}

bool SqlTokens::take(std::string_view word) {
  if (!at(word)) return false;
  next();
  return true;
}

bool SqlTokens::take_all(std::initializer_list<std::string_view> words) {
  SqlTokens ahead = *this;
  for (const auto word : words) {
    if (!ahead.take(word)) return false;
  }
  *this = std::move(ahead);
  return true;
}

void SqlTokens::skip() {
  size_t depth = 0;
  do {
    if (at("(")) ++depth;
    if (at(")") && depth > 0) --depth;
    next();
  } while (depth > 0 && !done());
}

}  // namespace starsink::formats
