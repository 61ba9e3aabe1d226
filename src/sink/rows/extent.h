#pragma once

#include <cstddef>
#include <cstdint>

namespace starsink::sink {

/// The range of a row log's block that is reserved for one table's next rows. A busy table reserves room for many rows
/// at a time, so that its rows are contiguous and can be sent in a few large pieces.
struct Extent {
  char* next = nullptr;
  char* end = nullptr;
  uint64_t block = 0;    ///< The number of the block that holds the range.
  size_t written = 0;    ///< The bytes that the table has reserved in that block.
  size_t next_size = 0;  ///< The size of the table's next range in that block.
};

}  // namespace starsink::sink
