#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::sandbox {

struct Token {
  enum class Kind : std::uint8_t { kWord, kQuotedName, kString, kNumber, kVariable, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  std::string text;  ///< The text with its quotes removed and its escapes decoded.
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// A cursor over the tokens of SQL text, which must outlive it. A method that does not find the token it expects throws
/// a syntax Error.
class Tokens {
 public:
  /// With `fold_names`, the names of databases and tables are read in lower case.
  explicit Tokens(std::string_view sql, bool fold_names = false);

  const Token& peek(std::size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& take();
  bool at_end() const { return peek().kind == Token::Kind::kEnd; }
  bool at_statement_end() const { return at_end() || is(";"); }
  /// Whether a name comes next: quoted, or a word that is not reserved.
  bool at_name() const;

  /// Whether `words` come next. They are keywords or symbols, separated by spaces. `accept` and `expect` also consume
  /// them.
  bool is(std::string_view words) const { return match(words) > 0; }
  bool accept(std::string_view words);
  void expect(std::string_view words);

  std::string name();
  /// Reads the name of a database or a table, in lower case if names are folded.
  std::string object_name() { return folded(name()); }
  std::string folded(const std::string& object) const;
  std::string string();
  int integer();
  /// Calls `read_item` for each item of a comma-separated list.
  void list(const std::function<void()>& read_item);
  void parenthesized_list(const std::function<void()>& read_item);
  std::vector<std::string> parenthesized_names();
  /// Skips one token, or a whole group in parentheses.
  void skip();

  std::size_t position() const { return at_; }
  void seek(std::size_t position) { at_ = position; }
  /// Returns the original text from the token at `position` to the last one consumed.
  std::string text_since(std::size_t position) const;
  [[noreturn]] void fail() const;

 private:
  std::size_t match(std::string_view words) const;

  std::string_view sql_;
  bool fold_names_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
};

/// A name of the form [database.]table.
struct TableName {
  std::string database;
  std::string table;

  static TableName read(Tokens& tokens, const std::string& current_database);
};

}  // namespace starsink::sandbox
