#include "sandbox/sql/tokens.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr std::string_view kReservedWords =
    " add all alter and as asc between by case column create cross database default delete desc distinct drop else"
    " exists false from full group having in index inner insert into is join key left like limit not null on or order"
    " outer partition primary right select set table then true union unique update use using values when where with ";

bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$' || (c & 0x80) != 0; }

class Lexer {
 public:
  explicit Lexer(std::string_view sql) : sql_(sql) {}

  Token next() {
    skip_blanks();
    Token token{Token::Kind::kEnd, "", at_};
    if (at_ < sql_.size()) read(token);
    token.end = at_;
    return token;
  }

 private:
  char look(std::size_t ahead = 0) const { return at_ + ahead < sql_.size() ? sql_[at_ + ahead] : '\0'; }
  bool sees(std::string_view text) const { return sql_.substr(at_).starts_with(text); }

  void skip_past(std::string_view end) { at_ = std::min(sql_.find(end, at_), sql_.size() - end.size()) + end.size(); }

  void skip_blanks() {
    while (is_space(look()) || sees("--") || sees("/*")) {
      if (is_space(look())) {
        ++at_;
      } else {
        skip_past(look() == '-' ? "\n" : "*/");
      }
    }
  }

  void read(Token& token) {
    const char first = look();
    if (first == '`' || first == '\'' || first == '"') {
      token.kind = first == '`' ? Token::Kind::kQuotedName : Token::Kind::kString;
      token.text = quoted(first);
      return;
    }
    if (is_digit(first) || (first == '.' && is_digit(look(1)))) {
      token.kind = Token::Kind::kNumber;
      skip_number();
    } else if (is_word_character(first) || sees("@@")) {
      token.kind = first == '@' ? Token::Kind::kVariable : Token::Kind::kWord;
      while (is_word_character(look()) || (first == '@' && (look() == '@' || look() == '.'))) ++at_;
    } else {
      token.kind = Token::Kind::kSymbol;
      at_ += sees("<=>") ? 3 : sees("<=") || sees(">=") || sees("<>") || sees("!=") ? 2 : 1;
    }
    token.text = sql_.substr(token.begin, at_ - token.begin);
  }

  void skip_number() {
    while (is_digit(look()) || look() == '.') ++at_;
    const std::size_t sign = look(1) == '-' || look(1) == '+' ? 1 : 0;
    if ((look() != 'e' && look() != 'E') || !is_digit(look(1 + sign))) return;
    for (at_ += 1 + sign; is_digit(look());) ++at_;
  }

  /// As on the server, a doubled backtick is deleted rather than kept.
  std::string quoted(char quote) {
    std::string text;
    for (++at_; at_ < sql_.size(); ++at_) {
      if (look() == '\\' && quote != '`') {
        ++at_;
        text += escaped(look());
      } else if (look() != quote) {
        text += look();
      } else if (look(1) == quote) {
        ++at_;
        if (quote != '`') text += quote;
      } else {
        ++at_;
        return text;
      }
    }
    throw Error("Getting syntax error. Detail message: A quote is not closed.");
  }

  static std::string escaped(char letter) {
    constexpr char kBytes[] = "\n\t\r\b\0\x1A";
    if (letter == '%' || letter == '_') return {'\\', letter};
    const auto known = std::string_view("ntrb0Z").find(letter);
    return {known == std::string_view::npos ? letter : kBytes[known]};
  }

  std::string_view sql_;
  std::size_t at_ = 0;
};

}  // namespace

Tokens::Tokens(std::string_view sql, bool fold_names) : sql_(sql), fold_names_(fold_names) {
  Lexer lexer(sql);
  while (tokens_.emplace_back(lexer.next()).kind != Token::Kind::kEnd) {
  }
}

const Token& Tokens::take() {
  if (at_end()) fail();
  return tokens_[at_++];
}

bool Tokens::at_name() const {
  if (peek().kind != Token::Kind::kWord) return peek().kind == Token::Kind::kQuotedName;
  return kReservedWords.find(" " + to_lower(peek().text) + " ") == std::string_view::npos;
}

std::size_t Tokens::match(std::string_view words) const {
  for (std::size_t count = 1;; ++count) {
    const Token& token = peek(count - 1);
    const auto end = words.find(' ');
    if (token.kind != Token::Kind::kWord && token.kind != Token::Kind::kSymbol) return 0;
    if (!equal_ignoring_case(token.text, words.substr(0, end))) return 0;
    if (end == std::string_view::npos) return count;
    words.remove_prefix(end + 1);
  }
}

bool Tokens::accept(std::string_view words) {
  const std::size_t count = match(words);
  at_ += count;
  return count > 0;
}

void Tokens::expect(std::string_view words) {
  if (!accept(words)) fail();
}

std::string Tokens::name() {
  if (!at_name()) fail();
  return take().text;
}

std::string Tokens::folded(const std::string& object) const { return fold_names_ ? to_lower(object) : object; }

std::string Tokens::string() {
  if (peek().kind != Token::Kind::kString) fail();
  return take().text;
}

int Tokens::integer() {
  const auto number = peek().kind == Token::Kind::kNumber ? to_integer(peek().text) : std::nullopt;
  if (!number || *number > std::numeric_limits<int>::max()) fail();
  ++at_;
  return static_cast<int>(*number);
}

void Tokens::list(const std::function<void()>& read_item) {
  read_item();
  while (accept(",")) read_item();
}

void Tokens::parenthesized_list(const std::function<void()>& read_item) {
  expect("(");
  list(read_item);
  expect(")");
}

std::vector<std::string> Tokens::parenthesized_names() {
  std::vector<std::string> names;
  parenthesized_list([&] { names.push_back(name()); });
  return names;
}

void Tokens::skip() {
  int depth = 0;
  do {
    depth += static_cast<int>(is("(")) - static_cast<int>(is(")"));
    take();
  } while (depth > 0);
}

std::string Tokens::text_since(std::size_t position) const {
  if (position >= at_) return "";
  return std::string(sql_.substr(tokens_[position].begin, tokens_[at_ - 1].end - tokens_[position].begin));
}

void Tokens::fail() const {
  throw Error(fmt::format(
      "Getting syntax error at position {}. Detail message: Unexpected input '{}'. The sandbox knows only part of "
      "StarRocks' SQL.",
      peek().begin, at_end() ? "<EOF>" : peek().text.substr(0, 80)));
}

TableName TableName::read(Tokens& tokens, const std::string& current_database) {
  std::string first = tokens.object_name();
  if (tokens.accept(".")) return {std::move(first), tokens.folded(tokens.take().text)};
  if (current_database.empty()) throw Error("No database selected", 1046);
  return {current_database, std::move(first)};
}

}  // namespace starsink::sandbox
