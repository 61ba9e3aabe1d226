#include "sink/buffer/spill_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>
#include <vector>

#include "base/assertion.h"
#include "base/nameless_file.h"
#include "base/resources.h"
#include "base/text.h"

namespace starsink::sink {

Error spill_failure(const std::string& directory, int error) {
  throw_if_lacking(error, "a source transaction outgrew the buffer, and cannot spill");
  return {ErrorKind::kIo,
          fmt::format("a source transaction outgrew the buffer, and cannot spill to {}: {}; make room there, "
                      "name another sink.spill-directory, or enlarge the buffer",
                      printable(directory), std::generic_category().message(error))};
}

SpillFile::SpillFile(const std::string& directory, size_t capacity)
    : directory_(spill_directory(directory)), capacity_(capacity), descriptor_(open_nameless(directory_)) {
  if (descriptor_.get() < 0) throw spill_failure(directory_, errno);
  void* mapping = mmap(nullptr, capacity_, PROT_READ, MAP_SHARED, descriptor_.get(), 0);
  if (mapping == MAP_FAILED && errno == ENOMEM) {
    throw Error(ErrorKind::kIo,
                "a source transaction outgrew the buffer, and the process has no address space left to map its spill "
                "file; raise `ulimit -v`, or LimitAS in the service's unit");
  }
  if (mapping == MAP_FAILED) throw spill_failure(directory_, errno);
  mapping_ = static_cast<char*>(mapping);
}

SpillFile::~SpillFile() { munmap(mapping_, capacity_); }

const char* SpillFile::append(std::span<const std::string_view> pieces) {
  const char* start = mapping_ + size_;
  std::vector<iovec> parts;
  size_t bytes = 0;
  for (const auto piece : pieces) {
    if (!piece.empty()) parts.push_back({const_cast<char*>(piece.data()), piece.size()});
    bytes += piece.size();
  }
  STARSINK_ASSERT(bytes <= room());
  for (std::span left(parts); !left.empty();) {
    const ssize_t result = pwritev(descriptor_.get(), left.data(),
                                   static_cast<int>(std::min<size_t>(left.size(), IOV_MAX)), static_cast<off_t>(size_));
    if (result <= 0) throw spill_failure(directory_, result == 0 ? ENOSPC : errno);
    auto written = static_cast<size_t>(result);
    size_ += written;
    for (; !left.empty() && written >= left.front().iov_len; left = left.subspan(1)) written -= left.front().iov_len;
    if (!left.empty())
      left.front() = {static_cast<char*>(left.front().iov_base) + written, left.front().iov_len - written};
  }
  constexpr size_t kAlignment = alignof(std::max_align_t);
  size_ = std::min(capacity_, (size_ + kAlignment - 1) / kAlignment * kAlignment);
  return start;
}

void SpillFile::trim() const { madvise(mapping_, capacity_, MADV_DONTNEED); }

}  // namespace starsink::sink
