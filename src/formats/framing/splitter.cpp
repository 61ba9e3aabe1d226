#include "formats/framing/splitter.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace starsink::formats {

std::optional<bool> Splitter::skip_break(std::string_view& text, bool last) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text[0] == '\n' || text[0] == '\r') {
    if (text == "\r" && !last) return std::nullopt;
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    ++line_;
    return true;
  }
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
    return true;
  }
  return kByteOrderMark.starts_with(text) && !last ? std::nullopt : std::optional(false);
}

Record Splitter::cut(std::string_view& text, size_t size, uint64_t breaks) {
  const Record record{.text = text.substr(0, size), .line = line_};
  text.remove_prefix(size);
  line_ += breaks;
  return record;
}

namespace {

class CsvSplitter final : public Splitter {
 public:
  std::optional<Record> next(std::string_view& text, bool last) override {
    while (scanned_ == 0) {
      const auto skipped = text.empty() ? std::nullopt : skip_break(text, last);
      if (!skipped) return std::nullopt;
      if (!*skipped) break;
    }
    for (; scanned_ < text.size(); ++scanned_) {
      const char c = text[scanned_];
      if (state_ != State::kQuoted && (c == '\n' || c == '\r')) break;
      if (c == '\r' || (c == '\n' && text[scanned_ - 1] != '\r')) ++breaks_;
      step(c);
    }
    if (scanned_ == text.size() && !last) return std::nullopt;
    if (state_ == State::kQuoted) refuse("a quote that opens in this row is never closed");
    state_ = State::kFieldStart;
    return cut(text, std::exchange(scanned_, 0), std::exchange(breaks_, 0));
  }

 private:
  enum class State { kFieldStart, kInField, kQuoted, kAfterQuote };

  /// The delimiter is not known yet, so any of the usual ones starts a field.
  void step(char c) {
    if (state_ == State::kQuoted) {
      if (c == '"') state_ = State::kAfterQuote;
    } else if (c == '"' && state_ != State::kInField) {
      state_ = State::kQuoted;
    } else if (c == ',' || c == ';' || c == '\t' || c == '|' || c == '\x01') {
      state_ = State::kFieldStart;
    } else if (c != ' ' || state_ != State::kFieldStart) {
      state_ = State::kInField;
    }
  }

  State state_ = State::kFieldStart;
  size_t scanned_ = 0;
  uint64_t breaks_ = 0;
};

}  // namespace

std::unique_ptr<Splitter> make_csv_splitter() { return std::make_unique<CsvSplitter>(); }

}  // namespace starsink::formats
