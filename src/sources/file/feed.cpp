#include "sources/file/feed.h"

#include <fmt/format.h>

#include <mutex>
#include <vector>

#include "base/text.h"

namespace starsink::sources::file {
namespace {

/// A place holds the file's number above the line's.
constexpr int kLineBits = 40;

}  // namespace

struct Feed::Labels {
  std::mutex mutex;
  std::vector<std::string> by_number;
};

Feed::Feed(Lane& lane, StreamOptions options) : labels_(std::make_shared<Labels>()) {
  options.describe = [labels = labels_](uint64_t place) {
    const std::scoped_lock lock(labels->mutex);
    const uint64_t file = place >> kLineBits;
    return fmt::format("{}:{}", file < labels->by_number.size() ? printable(labels->by_number[file]) : "input",
                       place - (file << kLineBits));
  };
  stream_ = lane.open(std::move(options));
}

uint64_t Feed::begin_file(const std::string& label, bool is_pipe) {
  stream_->begin_file(is_pipe ? "" : label);
  const std::scoped_lock lock(labels_->mutex);
  auto& labels = labels_->by_number;
  if (labels.empty() || labels.back() != label) labels.push_back(label);
  return labels.size() - 1;
}

void Feed::write(Record record, uint64_t file, uint64_t offset) {
  last_offset_ = offset != 0 ? offset : last_offset_ + 1;
  record.line |= file << kLineBits;
  record.end = last_offset_;
  stream_->write(record);
}

}  // namespace starsink::sources::file
