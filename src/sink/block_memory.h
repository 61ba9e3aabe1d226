#pragma once

#include <cstddef>
#include <memory>

namespace starsink::sink {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

struct FreeBlockMemory {
  size_t mapped_bytes = 0;  ///< 0 if it came from the heap.
  void operator()(char* bytes) const;
};
using BlockMemory = std::unique_ptr<char[], FreeBlockMemory>;

/// Uninitialised bytes. A block of just one huge page asks the kernel for one if `busy`: that saves 511 page faults,
/// and a TLB miss for each row that is sent, but takes all of its memory at once.
BlockMemory allocate_block(size_t size, bool busy);

}  // namespace starsink::sink
