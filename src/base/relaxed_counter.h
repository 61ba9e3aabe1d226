#pragma once

#include <atomic>
#include <cstdint>

namespace starsink {

/// A count that only one thread at a time changes and any thread may read. Adding to it takes no locked instruction.
class RelaxedCounter {
 public:
  void add(uint64_t amount) { set(get() + amount); }
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

}  // namespace starsink
