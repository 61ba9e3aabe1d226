#include "sources/kafka/record_times.h"

namespace starsink::sources::kafka {
namespace {

constexpr Duration kTimeSampleGap{250};
/// Beyond this, the last sample stands for more and more records, so the lag is too high until they are stored.
constexpr size_t kMostTimeSamples = 64;

}  // namespace

void RecordTimes::add(const RecordBatch& batch, formats::ReadSourceTime read_time, Clock::time_point now) {
  if (samples_.empty() || (now - sampled_at_ >= kTimeSampleGap && samples_.size() < kMostTimeSamples)) {
    auto made = read_time != nullptr ? read_time(batch[0].value) : std::nullopt;
    if (!made) made = formats::time_of_epoch_millis(batch[0].time_ms);
    if (made) samples_.push_back({*made});
    sampled_at_ = now;
  }
  if (!samples_.empty()) samples_.back().end = batch[batch.size() - 1].offset + 1;
}

void RecordTimes::advance(int64_t stored_end, bool has_unread, UtcTime now) {
  std::erase_if(samples_, [stored_end](const Sample& sample) { return sample.end <= stored_end; });
  if (!samples_.empty()) {
    oldest_unstored_ = samples_.front().made;
  } else if (!has_unread) {
    oldest_unstored_.reset();
  } else if (!oldest_unstored_) {
    // The partition was idle, so its last record's time says nothing about that of the next.
    oldest_unstored_ = now;
  }
}

}  // namespace starsink::sources::kafka
