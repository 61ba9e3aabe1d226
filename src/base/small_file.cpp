#include "base/small_file.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <fstream>

#include "base/resources.h"
#include "base/text.h"

namespace starsink {

std::optional<std::string> read_small_file(const std::string& path, size_t limit) {
  std::ifstream file(path, std::ios::binary);
  if (const int cause = errno; !file) throw_if_lacking(cause, printable(path));
  std::string content;
  for (std::array<char, 4096> piece{}; file && content.size() <= limit;) {
    file.read(piece.data(), piece.size());
    content.append(piece.data(), static_cast<size_t>(file.gcount()));
  }
  if (!file.eof() || content.size() > limit) return std::nullopt;
  return content;
}

bool is_regular_file(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace starsink
