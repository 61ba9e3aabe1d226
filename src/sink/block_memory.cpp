#include "sink/block_memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace starsink::sink {

void FreeBlockMemory::operator()(char* bytes) const {
  if (mapped_bytes == 0) {
    delete[] bytes;
  } else {
    munmap(bytes, mapped_bytes);
  }
}

BlockMemory allocate_block(size_t size, bool busy) {
  if (size != kHugePageBytes || !busy) return BlockMemory(new char[size]);
  // Twice the size holds an aligned page, and the rest is given back.
  void* mapped = mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t before = (size - reinterpret_cast<uintptr_t>(mapped) % size) % size;
  char* bytes = static_cast<char*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(bytes + size, size - before);
  madvise(bytes, size, MADV_HUGEPAGE);  // Only advice: a kernel without huge pages gives small ones.
  return {bytes, {size}};
}

}  // namespace starsink::sink
