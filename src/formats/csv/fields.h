#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "config/settings.h"

namespace starsink::formats {

/// The settings that decide where fields and rows end.
struct CsvSyntax {
  std::optional<char> delimiter;  ///< If unset, it is detected.
  std::optional<char> quote = '"';
  std::optional<char> escape;  ///< The character after it is data. It differs from `quote`.
};

inline CsvSyntax csv_syntax(const config::FormatSettings& settings) {
  // A quote that escapes itself is the usual doubled quote.
  const bool escapes = settings.csv_escape != settings.csv_quote;
  return {settings.csv_delimiter, settings.csv_quote, escapes ? settings.csv_escape : std::nullopt};
}

/// The delimiters that are detected. In a tie, the earlier one wins.
inline constexpr std::string_view kUsualDelimiters = ",;\t|";

/// The delimiter that Excel's first line "sep=;" names, if the row is such a line.
inline std::optional<char> separator_line(std::string_view row) {
  const bool named = row.size() == 5 && (row.starts_with("sep=") || row.starts_with("SEP=") || row.starts_with("Sep="));
  return named ? std::optional(row.back()) : std::nullopt;
}

/// Finds the ends of CSV fields by the rules for quotes: a quote opens a field if only spaces precede it, and two
/// quotes inside a quoted field stand for one. Both the framer and the decoder use it.
class CsvTokenizer {
 public:
  explicit CsvTokenizer(const CsvSyntax& syntax) : quote_(code_of(syntax.quote)), escape_(code_of(syntax.escape)) {}

  /// Returns the offset of the first byte from `at` on that is outside quotes and satisfies `ends_field`. If there is
  /// none, it returns the size of the text, and a later call can continue there with a longer text.
  template <typename EndsField>
  size_t find_field_end(std::string_view text, size_t at, EndsField ends_field) {
    for (; at < text.size(); ++at) {
      const int code = code_of(text[at]);
      if (escape_ != kNone && pass_escape(code)) continue;
      if (state_ == State::kQuoted) {
        if (escape_ == kNone) at = text.find(static_cast<char>(quote_), at);
        if (at == std::string_view::npos) break;
        if (code_of(text[at]) != quote_) continue;
        closing_quote_ = at;
        state_ = State::kAfterQuote;
      } else if (ends_field(text[at])) {
        state_ = State::kFieldStart;
        return at;
      } else if (code == quote_ && state_ != State::kUnquoted) {
        state_ = State::kQuoted;
      } else if (code != ' ' || state_ != State::kFieldStart) {
        state_ = State::kUnquoted;
      }
    }
    return text.size();
  }

  /// Takes back the last end of a field, because that byte was no delimiter after all.
  void continue_field() { state_ = State::kUnquoted; }

  [[nodiscard]] bool in_quotes() const { return state_ == State::kQuoted; }
  /// The offset of the last closing quote so far, or 0 if there was none.
  [[nodiscard]] size_t closing_quote() const { return closing_quote_; }

 private:
  enum class State { kFieldStart, kUnquoted, kQuoted, kAfterQuote };
  static constexpr int kNone = -1;

  static int code_of(char c) { return static_cast<unsigned char>(c); }
  static int code_of(std::optional<char> c) { return c ? code_of(*c) : kNone; }

  /// Returns whether the byte is an escape character, or follows one.
  bool pass_escape(int code) {
    if (std::exchange(escaped_, false)) return true;
    escaped_ = code == escape_;
    if (escaped_ && state_ != State::kQuoted) state_ = State::kUnquoted;
    return escaped_;
  }

  int quote_;
  int escape_;
  State state_ = State::kFieldStart;
  bool escaped_ = false;
  size_t closing_quote_ = 0;
};

}  // namespace starsink::formats
