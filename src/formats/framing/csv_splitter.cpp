#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "base/text.h"
#include "formats/framing/splitter.h"

namespace starsink::formats {
namespace {

/// Narrows down which of the usual delimiters an input uses, since only a quote after that one opens a field. It goes
/// by the rows alone, so that an input is always split in the same places.
class DelimiterGuess {
 public:
  /// The index of a possible delimiter, or npos. Hive's Ctrl-A counts too.
  static size_t index_of(char c) {
    constexpr std::string_view kCandidates = ",;\t|\x01";
    const auto* found = std::ranges::find(kCandidates, c);
    return found == kCandidates.end() ? std::string_view::npos : static_cast<size_t>(found - kCandidates.begin());
  }

  /// Counts a possible delimiter in the current row, and returns whether it is likely to be the real one.
  bool take(size_t index) {
    ++counts_[index];
    if (rows_ > 0) return shared_[index];
    return std::ranges::max_element(counts_) == &counts_[index];
  }

  /// Learns from the row that has ended, unless it was dropped.
  void begin_row() {
    if (!std::exchange(has_row_, true)) return;
    std::bitset<kCount> present;
    for (size_t i = 0; i < kCount; ++i) present[i] = std::exchange(counts_[i], 0) > 0;
    // A title may hold other characters than the rows below it.
    if (present.any()) shared_ = (shared_ & present).any() ? shared_ & present : present;
    ++rows_;
  }

  /// How much of a long row has been counted depends on how its bytes arrived, so none of it may count.
  void drop_row() {
    counts_ = {};
    has_row_ = false;
  }

 private:
  static constexpr size_t kCount = 5;

  std::array<size_t, kCount> counts_{};
  std::bitset<kCount> shared_;  ///< The characters that all the latest rows hold.
  uint64_t rows_ = 0;
  bool has_row_ = false;  ///< `counts_` belongs to a row.
};

class CsvSplitter final : public Splitter {
 public:
  explicit CsvSplitter(const CsvSyntax& syntax) : syntax_(syntax), tokenizer_(syntax) {}

  std::optional<Record> next(std::string_view& text, bool last) override {
    if (scanned_ == 0) {
      if (!reach_row(text, last)) return std::nullopt;
      blank_lines_ = line() - std::min(line(), next_line_);
      guess_.begin_row();
    }
    scan_row(text);
    if (scanned_ == text.size() && !last) return std::nullopt;
    if (tokenizer_.in_quotes()) {
      refuse(
          "a quote that opens in this row is never closed. If quotes are data in this input, set source.csv.quote to "
          "none; if a backslash escapes them, set source.csv.escape");
    }
    size_t size = std::exchange(scanned_, 0);
    if (syntax_.escape && size > 1 && size < text.size() && text[size - 1] == '\r') --size;
    const uint64_t breaks = count_line_breaks(text.substr(0, syntax_.escape ? size : tokenizer_.closing_quote()));
    Record record = cut(text, size, breaks);
    record.blank_lines_above = blank_lines_;
    if (next_line_ == 1 && !syntax_.delimiter) syntax_.delimiter = separator_line(record.text);
    end_row();
    return record;
  }

  [[nodiscard]] std::optional<LongLine> long_line() const override {
    return syntax_.escape ? std::nullopt : std::optional(LongLine(syntax_));
  }

  uint64_t drop_record() override {
    scanned_ = 0;
    guess_.drop_row();
    end_row();
    return blank_lines_;
  }

 private:
  void end_row() {
    next_line_ = line() + 1;
    tokenizer_ = CsvTokenizer(syntax_);
  }

  /// Skips line breaks, and returns whether a row starts at the front of the text.
  bool reach_row(std::string_view& text, bool last) {
    while (!text.empty()) {
      // A program that writes CR LF to a text file on Windows gets a second CR, which makes no blank line.
      if (text == "\r\r" && !last) return false;
      if (text.starts_with("\r\r\n")) text.remove_prefix(1);
      const auto skipped = skip_break(text, last);
      if (!skipped || !*skipped) return skipped.has_value();
    }
    return false;
  }

  void scan_row(std::string_view text) {
    // MySQL escapes a line feed in a value, but not a carriage return.
    const auto ends_row = [cr = !syntax_.escape](char c) { return c == '\n' || (cr && c == '\r'); };
    const auto ends_field = [&](char c) {
      if (ends_row(c)) return true;
      if (syntax_.delimiter) return c == *syntax_.delimiter;
      return c == ',' || c == ';' || c == '\t' || c == '|' || c == '\x01';
    };
    for (;; ++scanned_) {
      scanned_ = tokenizer_.find_field_end(text, scanned_, ends_field);
      if (scanned_ == text.size() || ends_row(text[scanned_])) return;
      if (syntax_.delimiter || guess_.take(DelimiterGuess::index_of(text[scanned_]))) continue;
      const size_t closing = tokenizer_.closing_quote();
      if (closing == 0 || closing + 1 != scanned_) tokenizer_.continue_field();
    }
  }

  CsvSyntax syntax_;
  CsvTokenizer tokenizer_;
  DelimiterGuess guess_;
  size_t scanned_ = 0;
  uint64_t next_line_ = 1;    ///< The line just below the last row.
  uint64_t blank_lines_ = 0;  ///< Those above the current row.
};

}  // namespace

std::unique_ptr<Splitter> make_csv_splitter(const CsvSyntax& syntax) { return std::make_unique<CsvSplitter>(syntax); }

}  // namespace starsink::formats
