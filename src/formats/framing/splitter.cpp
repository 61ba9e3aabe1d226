#include "formats/framing/splitter.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "formats/csv/fields.h"

namespace starsink::formats {

std::optional<bool> Splitter::skip_break(std::string_view& text, bool last) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text[0] == '\n' || text[0] == '\r') {
    const bool cr = text[0] == '\r';
    if (cr && text.size() == 1 && !last) return std::nullopt;
    text.remove_prefix(cr && text.size() > 1 && text[1] == '\n' ? 2 : 1);
    ++line_;
    return true;
  }
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
    return true;
  }
  return kByteOrderMark.starts_with(text) && !last ? std::nullopt : std::optional(false);
}

uint64_t Splitter::count_line_breaks(std::string_view text) {
  if (contains(text, "\n")) return static_cast<uint64_t>(std::ranges::count(text, '\n'));
  return contains(text, "\r") ? static_cast<uint64_t>(std::ranges::count(text, '\r')) : 0;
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
    // The delimiter is not known yet, so any of the usual ones ends a field.
    const auto ends_field = [](char c) {
      return c == ',' || c == ';' || c == '\t' || c == '|' || c == '\x01' || c == '\n' || c == '\r';
    };
    for (;; ++scanned_) {
      scanned_ = tokenizer_.find_field_end(text, scanned_, ends_field);
      if (scanned_ == text.size() || text[scanned_] == '\n' || text[scanned_] == '\r') break;
    }
    if (scanned_ == text.size() && !last) return std::nullopt;
    if (tokenizer_.in_quotes()) refuse("a quote that opens in this row is never closed");
    const uint64_t breaks = count_line_breaks(text.substr(0, tokenizer_.closing_quote()));
    tokenizer_ = {};
    return cut(text, std::exchange(scanned_, 0), breaks);
  }

 private:
  CsvTokenizer tokenizer_;
  size_t scanned_ = 0;
};

}  // namespace

std::unique_ptr<Splitter> make_csv_splitter() { return std::make_unique<CsvSplitter>(); }

}  // namespace starsink::formats
