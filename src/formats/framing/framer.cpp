#include "formats/framing/framer.h"

#include <fmt/format.h>

#include "formats/bad_data.h"
#include "formats/framing/splitter.h"
#include "formats/framing/unpacker.h"

namespace starsink::formats {

class Framer::Impl {
 public:
  explicit Impl(const FramerOptions& options)
      : splitter(options.csv ? make_csv_splitter() : make_json_splitter()),
        max_record_bytes_(options.max_record_bytes) {}

  std::optional<Record> next() {
    while (true) {
      if (auto record = splitter->next(unread_, ended_)) {
        check_size(record->text.size());
        record->end = text_end_ - unread_.size();
        return record;
      }
      // A line break or two may be waiting behind a record of just the limit.
      if (unread_.size() > 2) check_size(unread_.size() - 2);
      if (ended_ || !pull()) return std::nullopt;
    }
  }

  Unpacker unpacker;
  std::unique_ptr<Splitter> splitter;

 private:
  void check_size(size_t size) const {
    if (size <= max_record_bytes_) return;
    refuse(
        fmt::format("the record is longer than the limit of {} bytes; look for an unclosed quote or bracket, or raise "
                    "pipeline.max-line-size",
                    max_record_bytes_));
  }

  /// False if there is nothing new for the splitter.
  bool pull() {
    constexpr size_t kKeptCapacity = size_t{4} << 20;
    const size_t kept = unread_.size();
    text_.erase(0, text_.size() - kept);
    if (text_.capacity() > kKeptCapacity && kept < text_.capacity() / 8) text_.shrink_to_fit();
    unread_ = text_;
    const bool more = unpacker.pull(text_);
    unread_ = text_;
    text_end_ += text_.size() - kept;
    ended_ = !more && unpacker.finished();
    return more || ended_;
  }

  size_t max_record_bytes_;
  std::string text_;
  std::string_view unread_;  ///< The end of `text_`.
  uint64_t text_end_ = 0;    ///< The offset in the input just past `text_`.
  bool ended_ = false;
};

Framer::Framer(const FramerOptions& options) : impl_(std::make_unique<Impl>(options)) {}
Framer::Framer(Framer&&) noexcept = default;
Framer& Framer::operator=(Framer&&) noexcept = default;
Framer::~Framer() = default;

void Framer::feed(std::string_view bytes) { impl_->unpacker.feed(bytes); }
void Framer::finish() { impl_->unpacker.finish(); }
std::optional<Record> Framer::next() { return impl_->next(); }
uint64_t Framer::line() const { return impl_->splitter->line(); }

}  // namespace starsink::formats
