#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace starsink::formats {

struct SqlToken {
  enum class Kind { kEnd, kWord, kQuotedName, kString, kSymbol };
  Kind kind = Kind::kEnd;
  std::string text;  ///< Without quotes or escapes.
};

/// Splits MySQL text into tokens, and skips comments. Reading past the end gives kEnd.
class SqlTokens {
 public:
  explicit SqlTokens(std::string_view sql);

  [[nodiscard]] const SqlToken& peek() const { return next_; }
  [[nodiscard]] bool done() const { return next_.kind == SqlToken::Kind::kEnd; }
  SqlToken next();
  /// Whether this keyword, in any letter case, or this symbol is next.
  [[nodiscard]] bool at(std::string_view word) const;
  [[nodiscard]] bool at_any(std::initializer_list<std::string_view> words) const;
  bool take(std::string_view word);
  /// Takes all of these words in a row, or none.
  bool take_all(std::initializer_list<std::string_view> words);
  /// Skips one token, or a whole group in brackets.
  void skip();

 private:
  void skip_blanks();
  std::string quoted(char quote);

  std::string_view rest_;
  SqlToken next_;
};

}  // namespace starsink::formats
