#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace starsink::pipeline {

/// Counts how often each of the latest rows has come, by a hash. Rows come in *bursts*, within which equal rows are
/// different rows. Its memory is fixed, and it forgets the oldest rows first.
class RecentRows {
 public:
  explicit RecentRows(size_t bytes)
      : slot_count_(std::bit_floor(std::clamp<size_t>(bytes, 64 << 10, 4 << 20) / sizeof(Slot))) {}

  /// Returns a number that is higher than all earlier ones.
  uint64_t next_number() { return ++last_number_; }

  /// Counts the row, and returns whether an earlier burst had it at least as often as this one has had it now.
  bool repeats(uint64_t hash, uint64_t burst) {
    if (slots_.empty()) slots_.resize(slot_count_);
    const std::span<Slot> bucket = std::span(slots_).subspan(hash & (slot_count_ - kBucketSize), kBucketSize);
    auto slot = std::ranges::find(bucket, hash, &Slot::hash);
    if (slot == bucket.end()) *(slot = std::ranges::min_element(bucket, {}, &Slot::burst)) = {.hash = hash};
    slot->in_burst = slot->burst == burst ? slot->in_burst + 1 : 1;
    slot->burst = burst;
    if (slot->in_burst <= slot->most) return true;
    slot->most = slot->in_burst;
    return false;
  }

 private:
  static constexpr size_t kBucketSize = 8;

  struct Slot {
    uint64_t hash = 0;
    uint64_t burst = 0;
    uint32_t in_burst = 0;
    uint32_t most = 0;  ///< The highest `in_burst` so far.
  };

  const size_t slot_count_;
  std::vector<Slot> slots_;
  uint64_t last_number_ = 0;
};

}  // namespace starsink::pipeline
