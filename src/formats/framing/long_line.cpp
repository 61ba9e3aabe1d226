#include "formats/framing/long_line.h"

#include <xxhash.h>

#include <new>
#include <utility>

#include "base/text.h"

namespace starsink::formats {

LongLine::LongLine(std::optional<CsvSyntax> csv)
    : csv_(csv), hash_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!hash_) throw std::bad_alloc();
  XXH3_64bits_reset(hash_.get());
}

LongLine::State LongLine::take(std::string_view& text, bool last) {
  size_t at = 0;
  size_t in_record = 0;
  for (; at < text.size() && text[at] != '\n' && text[at] != '\r'; ++at) {
    if (csv_ || !closed_) in_record = at + 1;
    if (!(csv_ ? pass_csv(text[at]) : pass_json(text[at]))) return State::kNotWhole;
  }
  XXH3_64bits_update(hash_.get(), text.data(), in_record);
  size_ += in_record;
  text.remove_prefix(at);
  if (text.empty() && !last) return State::kGoesOn;
  return (csv_ ? !quoted_ : closed_) ? State::kWhole : State::kNotWhole;
}

uint64_t LongLine::hash() const { return XXH3_64bits_digest(hash_.get()); }

bool LongLine::pass_json(char c) {
  if (closed_) return c == ' ' || c == '\t';
  if (depth_ == 0 && c != '{') return false;
  if (quoted_) {
    quoted_ = escaped_ || c != '"';
    escaped_ = !escaped_ && c == '\\';
    return true;
  }
  quoted_ = c == '"';
  if (c == '{' || c == '[') ++depth_;
  if (c == '}' || c == ']') closed_ = --depth_ == 0;
  return true;
}

bool LongLine::pass_csv(char c) {
  const std::optional<char> before = std::exchange(previous_, c);
  const bool after_quotes = std::exchange(closed_, false);
  if (c != csv_->quote) return !after_quotes || may_delimit(c);
  const bool may_start_field = !before || may_delimit(*before);
  closed_ = quoted_;
  quoted_ = !quoted_;
  // While the delimiter is only guessed, a quote after one may as well open a field as close one.
  return closed_ ? csv_->delimiter || !may_start_field : after_quotes || may_start_field;
}

bool LongLine::may_delimit(char c) const {
  return csv_->delimiter ? c == *csv_->delimiter : contains(",;\t|\x01", {&c, 1});
}

}  // namespace starsink::formats
