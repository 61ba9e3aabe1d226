#include "base/nameless_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace starsink {
namespace {

template <typename Call, typename Byte>
int transfer_all(Call call, int descriptor, uint64_t offset, std::span<Byte> bytes, int error_if_stuck) {
  while (!bytes.empty()) {
    const ssize_t done = call(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (done <= 0) return done == 0 ? error_if_stuck : errno;
    offset += static_cast<size_t>(done);
    bytes = bytes.subspan(static_cast<size_t>(done));
  }
  return 0;
}

}  // namespace

std::string spill_directory(const std::string& configured) {
  if (!configured.empty()) return configured;
  const char* from_environment = std::getenv("TMPDIR");
  return from_environment != nullptr && *from_environment != '\0' ? from_environment : "/var/tmp";
}

int open_nameless(const std::string& directory) {
  const int descriptor = open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor >= 0 || (errno != EOPNOTSUPP && errno != EISDIR)) return descriptor;
  std::string path = directory + "/starsink-spill-XXXXXX";
  const int named = mkostemp(path.data(), O_CLOEXEC);
  if (named >= 0) unlink(path.c_str());
  return named;
}

int read_all_at(int descriptor, uint64_t offset, std::span<std::byte> bytes) {
  return transfer_all(pread, descriptor, offset, bytes, EIO);
}

int write_all_at(int descriptor, uint64_t offset, std::span<const std::byte> bytes) {
  return transfer_all(pwrite, descriptor, offset, bytes, ENOSPC);
}

}  // namespace starsink
