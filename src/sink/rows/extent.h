#pragma once

#include <cstddef>
#include <cstdint>

namespace starsink::sink {

/// Where one table's next row goes. A busy table gets stretches of the block to itself, so that its rows lie side by
/// side and are sent as few large pieces.
struct Extent {
  char* next = nullptr;
  char* end = nullptr;
  uint64_t block = 0;    ///< The number of the block that it is in.
  size_t written = 0;    ///< By the table, in that block.
  size_t next_size = 0;  ///< Of its further stretches there.
};

}  // namespace starsink::sink
