#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "starsink/error.h"

namespace starsink::sink {

/// The error for a system call on a file in the spill directory that has failed with this errno.
Error spill_failure(const std::string& directory, int error);

/// Holds the rows of open transactions that outgrow the buffer. The file has no name, so it disappears even after a
/// crash. It is read through a mapping, but written with system calls, so that a full disk throws kIo and raises no
/// signal.
class SpillFile {
 public:
  /// An empty `directory` means $TMPDIR, or else /var/tmp, as /tmp is often memory.
  SpillFile(const std::string& directory, size_t capacity);
  ~SpillFile();

  [[nodiscard]] size_t capacity() const { return capacity_; }
  [[nodiscard]] size_t room() const { return capacity_ - size_; }
  /// Writes the pieces one after another, and returns the address at which they can be read. It is aligned for any
  /// type.
  const char* append(std::span<const std::string_view> pieces);
  /// Releases the memory of the pages that have been read. They are read from the file again if needed.
  void trim() const;

 private:
  std::string directory_;
  size_t capacity_;
  size_t size_ = 0;
  Descriptor descriptor_;
  char* mapping_ = nullptr;
};

}  // namespace starsink::sink
