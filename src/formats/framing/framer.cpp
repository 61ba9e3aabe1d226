#include "formats/framing/framer.h"

#include <fmt/format.h>

#include "base/assertion.h"

namespace starsink::formats {

Framer::Framer(const FramerOptions& options)
    : transcoder_(options.encoding, options.csv),
      splitter_(options.csv ? make_csv_splitter(options.csv_syntax) : make_json_splitter(options.raw_breaks)),
      max_record_bytes_(options.max_record_bytes) {}

std::optional<Record> Framer::next() {
  while (true) {
    if (auto record = splitter_->next(unread_, ended_)) {
      check_size(record->text.size());
      record->end = text_end_ - unread_.size();
      // Exactly-once skips records by this offset, so two records must never share one.
      STARSINK_DEBUG_ASSERT(record->end > last_end_);
      last_end_ = record->end;
      return record;
    }
    // A record of exactly the limit may be followed by a CR LF that the splitter has not consumed yet.
    if (unread_.size() > 2) check_size(unread_.size() - 2);
    if (ended_ || !pull()) return std::nullopt;
  }
}

void Framer::check_size(size_t size) const {
  if (size <= max_record_bytes_) return;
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
