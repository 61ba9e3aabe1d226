#include <algorithm>

#include "base/text.h"
#include "formats/framing/splitter.h"

namespace starsink::formats {
namespace {

/// Finds the end of one object by counting brackets. A truncated object ends where the next record clearly starts.
class ObjectScan {
 public:
  enum class Result { kNeedMore, kClosed, kBroken };

  /// If `lines_expected`, a brace that starts a line starts a record.
  Result advance(std::string_view text, bool lines_expected) {
    for (; at_ < text.size(); ++at_) {
      const char c = text[at_];
      if (c == '\n' || c == '\r') {
        if (in_string_ && !multiline_) return Result::kBroken;
        in_string_ = escaped_ = false;
        multiline_ = line_start_ = true;
      } else if (in_string_) {
        in_string_ = escaped_ || c != '"';
        escaped_ = !escaped_ && c == '\\';
        end_ = at_ + 1;
      } else if (c != ' ' && c != '\t') {
        const bool at_margin = lines_expected && line_start_ && text[at_ - 1] == '\n';
        if (c == '{' && line_start_ && (at_margin || !value_may_follow())) return Result::kBroken;
        if (pass(c)) return Result::kClosed;
      }
    }
    return Result::kNeedMore;
  }

  /// The offset just past the last character of the object.
  [[nodiscard]] size_t end() const { return end_; }

 private:
  [[nodiscard]] bool value_may_follow() const {
    return previous_ == ':' || previous_ == '[' || (previous_ == ',' && (arrays_ & 1) != 0);
  }

  /// Handles a character outside strings, and returns whether it closes the object.
  bool pass(char c) {
    previous_ = c;
    line_start_ = false;
    end_ = at_ + 1;
    in_string_ = c == '"';
    if (c == '{' || c == '[') {
      ++depth_;
      arrays_ = arrays_ << 1 | (c == '[' ? 1 : 0);
    } else if (c == '}' || c == ']') {
      arrays_ = arrays_ >> 1 | uint64_t{1} << 63;  // Levels deeper than 64 count as arrays, the lenient choice.
      return --depth_ == 0;
    }
    return false;
  }

  size_t at_ = 0;
  size_t end_ = 0;
  size_t depth_ = 0;
  uint64_t arrays_ = 0;  ///< One bit for each open bracket, set for an array. The lowest is the innermost.
  char previous_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool multiline_ = false;
  bool line_start_ = false;
};

class JsonSplitter final : public Splitter {
 public:
  explicit JsonSplitter(const RawLineBreaks* raw_breaks) : raw_breaks_(raw_breaks) {}

  std::optional<Record> next(std::string_view& text, bool last) override {
    if (stage_ == Stage::kBetween && !reach_record(text, last)) {
      if (last && in_array_) refuse("the input ends inside a JSON array, so it is cut short");
      if (last && comment_ == Comment::kBlock) refuse("the input ends inside a comment");
      return std::nullopt;
    }
    if (stage_ == Stage::kLine) {
      const size_t feed = text.find('\n', scanned_);
      if (feed == std::string_view::npos && !last) return wait(text);
      size_t size = std::min(feed, text.size());
      while (text[size - 1] == '\r' || text[size - 1] == ' ' || text[size - 1] == '\t') --size;
      if (raw_breaks_ != nullptr && raw_breaks_->goes_on(text.substr(0, size), true)) {
        stage_ = Stage::kMoreLines;
        lines_end_ = size;
        scanned_ = next_line_ = std::min(feed, text.size()) + 1;
      } else if (text[size - 1] == '}') {
        return end_record(text, size, 0);
      } else {
        stage_ = Stage::kObject;
      }
    }
    if (stage_ == Stage::kMoreLines) return more_lines(text, last);
    if (stage_ == Stage::kObject) {
      const auto result = scan_.advance(text, by_line_);
      if (result == ObjectScan::Result::kNeedMore && !last) return std::nullopt;
      if (result != ObjectScan::Result::kClosed || in_array_) return end_scanned(text, scan_.end());
      stage_ = Stage::kAfterObject;
      scanned_ = scan_.end();
    }
    return stage_ == Stage::kAfterObject ? after_object(text, last) : stray_text(text, last);
  }

  [[nodiscard]] std::optional<LongLine> long_line() const override {
    return in_array_ ? std::nullopt : std::optional(LongLine(std::nullopt));
  }

  uint64_t drop_record() override {
    scan_ = {};
    stage_ = Stage::kBetween;
    scanned_ = 0;
    return 0;
  }

 private:
  enum class Stage { kBetween, kLine, kMoreLines, kObject, kAfterObject, kStrayText };
  enum class Comment { kNone, kLine, kBlock };

  /// Skips what stands between records, and returns whether a record starts.
  bool reach_record(std::string_view& text, bool last) {
    while (!text.empty()) {
      const char c = text[0];
      if (c == '{' && comment_ == Comment::kNone) return start(by_line_ && !in_array_ ? Stage::kLine : Stage::kObject);
      const auto skipped = skip_break(text, last);
      if (!skipped) return false;
      if (*skipped) {
        if (comment_ == Comment::kLine && (c == '\n' || c == '\r')) comment_ = Comment::kNone;
        continue;
      }
      if (at_start_ && text.size() == 1 && !last && (c == '/' || c == '*' || c == '-')) return false;
      const size_t size = at_start_ ? pass_comment(text) : 0;
      if (size == 0 && !pass_punctuation(c)) return start(Stage::kStrayText);
      text.remove_prefix(std::max<size_t>(size, 1));
    }
    return false;
  }

  /// Returns how many bytes at the front belong to a comment.
  size_t pass_comment(std::string_view text) {
    if (comment_ == Comment::kBlock && text.starts_with("*/")) {
      comment_ = Comment::kNone;
      return 2;
    }
    if (comment_ != Comment::kNone) return 1;
    if (text.starts_with("/*")) {
      comment_ = Comment::kBlock;
      return 2;
    }
    if (text[0] != '#' && !text.starts_with("//") && !text.starts_with("--")) return 0;
    comment_ = Comment::kLine;
    return 1;
  }

  bool pass_punctuation(char c) {
    if (in_array_ ? c == ']' : (c == '[' && !by_line_)) {
      in_array_ = !in_array_;
      return true;
    }
    return c == ' ' || c == '\t' || (c == ',' && !at_start_);
  }

  bool start(Stage stage) {
    stage_ = stage;
    at_start_ = false;
    return true;
  }

  /// Finds the end of a record that has raw line breaks. If it is cut off, it ends where the next one starts.
  std::optional<Record> more_lines(std::string_view& text, bool last) {
    while (next_line_ < text.size() || !last) {
      const size_t feed = text.find('\n', scanned_);
      if (feed == std::string_view::npos && !last) return wait(text);
      const std::string_view line = text.substr(next_line_, std::min(feed, text.size()) - next_line_);
      if (line.starts_with(raw_breaks_->record_start)) break;
      const size_t size = line.find_last_not_of(" \t\r") + 1;
      if (size > 0) lines_end_ = next_line_ + size;
      scanned_ = next_line_ += line.size() + 1;
      if (!raw_breaks_->goes_on(line.substr(0, size), false)) break;
    }
    return end_scanned(text, lines_end_);
  }

  /// The text after an object shows whether the input has one record per line, and whether this line is malformed.
  std::optional<Record> after_object(std::string_view& text, bool last) {
    scanned_ = std::min(text.find_first_not_of(" \t", scanned_), text.size());
    const std::string_view after = text.substr(scanned_, 2);
    if ((after.empty() || after == "\r") && !last) return std::nullopt;
    if (!after.empty() && !contains("\n\r{,", after.substr(0, 1))) {
      stage_ = Stage::kStrayText;
      return stray_text(text, last);
    }
    by_line_ = (after.starts_with('\n') || after == "\r\n") && count_line_breaks(text.substr(0, scanned_)) == 0;
    return end_scanned(text, scan_.end());
  }

  /// Text that is not an object becomes a record that ends with its line, or with its array element.
  std::optional<Record> stray_text(std::string_view& text, bool last) {
    const size_t end = text.find_first_of(in_array_ ? "\n\r,]" : "\n\r", std::max<size_t>(scanned_, 1));
    if (end == std::string_view::npos && !last) return wait(text);
    return end_scanned(text, trim(text.substr(0, end)).size());
  }

  std::nullopt_t wait(std::string_view text) {
    scanned_ = text.size();
    return std::nullopt;
  }

  Record end_scanned(std::string_view& text, size_t size) {
    scan_ = {};
    return end_record(text, size, count_line_breaks(text.substr(0, size)));
  }

  Record end_record(std::string_view& text, size_t size, uint64_t breaks) {
    stage_ = Stage::kBetween;
    scanned_ = 0;
    return cut(text, size, breaks);
  }

  const RawLineBreaks* raw_breaks_;
  Stage stage_ = Stage::kBetween;
  Comment comment_ = Comment::kNone;
  bool at_start_ = true;
  bool by_line_ = false;  ///< The last object had a line to itself, so one memchr probably finds the next.
  bool in_array_ = false;
  size_t scanned_ = 0;
  size_t lines_end_ = 0;  ///< In kMoreLines: where the record ends so far, and where its next line starts.
  size_t next_line_ = 0;
  ObjectScan scan_;
};

}  // namespace

std::unique_ptr<Splitter> make_json_splitter(const RawLineBreaks* raw_breaks) {
  return std::make_unique<JsonSplitter>(raw_breaks);
}

}  // namespace starsink::formats
