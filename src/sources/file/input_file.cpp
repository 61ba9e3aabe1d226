#include "sources/file/input_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

constexpr int kPipeCapacity = 1 << 20;

std::optional<FileStatus> status_at(int descriptor, const char* path, int flags) {
  struct statx found{};
  if (::statx(descriptor, path, flags, STATX_BASIC_STATS | STATX_BTIME, &found) != 0) return std::nullopt;
  const auto nanoseconds = [](const statx_timestamp& time) -> int64_t {
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  const int64_t born = (found.stx_mask & STATX_BTIME) != 0 ? nanoseconds(found.stx_btime) : 0;
  return FileStatus{.identity = {makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino, born},
                    .size = found.stx_size,
                    .modified_ns = nanoseconds(found.stx_mtime),
                    .regular = S_ISREG(found.stx_mode),
                    .directory = S_ISDIR(found.stx_mode),
                    .deleted = found.stx_nlink == 0};
}

Error unreadable(ErrorKind kind, std::string_view path) {
  const std::string reason = std::generic_category().message(errno);
  return {kind, fmt::format("{}: cannot read it: {}", printable(path), reason)};
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) { return status_at(AT_FDCWD, path.c_str(), 0); }

std::unique_ptr<InputFile> InputFile::open(const std::string& path, Waiter& waiter) {
  // Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to a stop.
  const int descriptor = path == kStdinPath ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor >= 0) return std::make_unique<InputFile>(path, descriptor, waiter);
  if (errno == ENOENT) return nullptr;
  throw unreadable(errno == EACCES ? ErrorKind::kConfig : ErrorKind::kIo, path);
}

InputFile::InputFile(std::string path, int descriptor, Waiter& waiter)
    : label_(std::move(path)),
      descriptor_(descriptor),
      waiter_(waiter),
      pipe_(label_ == kStdinPath || !status().regular) {
  if (label_ == kStdinPath) label_ = "stdin";
  if (pipe_) ::fcntl(descriptor, F_SETPIPE_SZ, kPipeCapacity);
}

FileStatus InputFile::status() const {
  if (const auto found = status_at(descriptor_.get(), "", AT_EMPTY_PATH)) return *found;
  throw unreadable(ErrorKind::kIo, label_);
}

std::string_view InputFile::read(uint64_t offset, std::span<char> buffer) {
  if (peeked_.empty()) return read_descriptor(offset, buffer);
  const size_t count = peeked_.copy(buffer.data(), buffer.size());
  peeked_.erase(0, count);
  return {buffer.data(), count};
}

std::string_view InputFile::read_descriptor(uint64_t offset, std::span<char> buffer) {
  waiter_.throw_if_stopped();
  while (!pipe_ended_) {
    if (pipe_) waiter_.wait_until_readable(descriptor_.get());
    const ssize_t count = pipe_ ? ::read(descriptor_.get(), buffer.data(), buffer.size())
                                : ::pread(descriptor_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    pipe_ended_ = pipe_ && count == 0;
    if (count >= 0) return {buffer.data(), static_cast<size_t>(count)};
    if (errno != EINTR && errno != EAGAIN) throw unreadable(ErrorKind::kIo, label_);
  }
  return {};
}

std::string InputFile::start() {
  std::array<char, 80> buffer;
  if (!pipe_) return std::string(read_descriptor(0, buffer));
  while (!pipe_ended_ && peeked_.size() < buffer.size() && !contains(peeked_, "\n")) {
    peeked_ += read_descriptor(0, buffer);
  }
  return peeked_;
}

}  // namespace starsink::sources::file
