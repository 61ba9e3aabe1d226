#pragma once

#include <cstddef>
#include <string_view>

namespace starsink::formats {

/// Finds the ends of CSV fields by the rules for quotes: a quote opens a field if only spaces precede it, and two
/// quotes inside a quoted field stand for one. Both the framer and the decoder use it.
class CsvTokenizer {
 public:
  /// Returns the offset of the first byte from `at` on that is outside quotes and satisfies `ends_field`. If there is
  /// none, it returns the size of the text, and a later call can continue there with a longer text.
  template <typename EndsField>
  size_t find_field_end(std::string_view text, size_t at, EndsField ends_field) {
    for (; at < text.size(); ++at) {
      if (state_ == State::kQuoted) {
        at = closing_quote_ = text.find('"', at);
        if (at == std::string_view::npos) break;
        state_ = State::kAfterQuote;
      } else if (ends_field(text[at])) {
        state_ = State::kFieldStart;
        return at;
      } else if (text[at] == '"' && state_ != State::kUnquoted) {
        state_ = State::kQuoted;
      } else if (text[at] != ' ' || state_ != State::kFieldStart) {
        state_ = State::kUnquoted;
      }
    }
    return text.size();
  }

  [[nodiscard]] bool in_quotes() const { return state_ == State::kQuoted; }
  /// The offset of the last closing quote so far, or 0 if there was none.
  [[nodiscard]] size_t closing_quote() const { return closing_quote_; }

 private:
  enum class State { kFieldStart, kUnquoted, kQuoted, kAfterQuote };

  State state_ = State::kFieldStart;
  size_t closing_quote_ = 0;
};

}  // namespace starsink::formats
