#include "formats/framing/framer.h"

#include <fmt/format.h>

#include <utility>

#include "base/assertion.h"

namespace starsink::formats {

Framer::Framer(const FramerOptions& options)
    : transcoder_(options.encoding, options.csv),
      splitter_(options.csv ? make_csv_splitter(options.csv_syntax) : make_json_splitter(options.raw_breaks)),
      max_record_bytes_(options.max_record_bytes),
      omits_long_lines_(options.omits_long_lines) {}

std::optional<Record> Framer::next() {
  while (true) {
    if (long_line_) {
      if (auto record = pass_long_line(unread_, ended_)) return record;
    } else if (auto record = splitter_->next(unread_, ended_)) {
      record->end = text_end_ - unread_.size();
      if (record->text.size() > max_record_bytes_) [[unlikely]] {
        begin_long_line(record->end - record->text.size());
        const std::optional<Record> omitted = pass_long_line(record->text, /*last=*/true);
        if (!record->text.empty()) refuse_size();
        return omitted;
      }
      // Exactly-once skips records by this offset, so two records must never share one.
      STARSINK_DEBUG_ASSERT(record->end > last_end_);
      last_end_ = record->end;
      return record;
    } else if (unread_.size() > max_record_bytes_ + 2) {
      // A record of exactly the limit may be followed by a CR LF that the splitter has not consumed yet.
      begin_long_line(text_end_ - unread_.size());
      continue;
    }
    if (ended_ || !pull()) return std::nullopt;
  }
}

void Framer::begin_long_line(uint64_t start) {
  if (omits_long_lines_) long_line_ = splitter_->long_line();
  if (!long_line_) refuse_size();
  long_line_start_ = start;
}

std::optional<Record> Framer::pass_long_line(std::string_view& text, bool last) {
  const LongLine::State state = long_line_->take(text, last);
  if (state == LongLine::State::kNotWhole) refuse_size();
  if (state == LongLine::State::kGoesOn) return std::nullopt;
  const LongLine passed = *std::exchange(long_line_, std::nullopt);
  omission_ = fmt::format(
      "the line has {} bytes, which is over pipeline.max-line-size, so only the input holds it; to load it, raise that "
      "option, write the line as an event in place of this note, and feed the dead letter back",
      passed.size());
  last_end_ = long_line_start_ + passed.size();
  return Record{.text = omission_,
                .line = line(),
                .end = last_end_,
                .blank_lines_above = splitter_->drop_record(),
                .omitted_hash = passed.hash()};
}

void Framer::refuse_size() const {
  refuse(
      fmt::format("the record is longer than the limit of {} bytes; look for an unclosed quote or bracket, or raise "
                  "pipeline.max-line-size",
                  max_record_bytes_));
}

bool Framer::pull() {
  if (!transcoder_.failure().empty()) refuse(transcoder_.failure());
  // Offsets are counted back from the end of the text, so the splitter may only consume from the front.
  STARSINK_ASSERT(unread_.empty() || unread_.data() + unread_.size() == text_.data() + text_.size());
  STARSINK_ASSERT(last_end_ + unread_.size() <= text_end_);
  constexpr size_t kKeptCapacity = size_t{4} << 20;
  const size_t kept = unread_.size();
  text_.erase(0, text_.size() - kept);
  if (text_.capacity() > kKeptCapacity && kept < text_.capacity() / 8) text_.shrink_to_fit();
  unread_ = text_;
  const std::string_view piece = decompressor_.next();
  const bool last = piece.empty() && decompressor_.finished();
  if (piece.empty() && !last) return false;
  transcoder_.append(piece, last, text_);
  unread_ = text_;
  text_end_ += text_.size() - kept;
  ended_ = last && transcoder_.failure().empty();
  return true;
}

}  // namespace starsink::formats
