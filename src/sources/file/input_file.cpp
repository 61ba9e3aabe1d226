#include "sources/file/input_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "base/resources.h"
#include "base/text.h"
#include "formats/decoder.h"
#include "formats/framing/decompressor.h"
#include "formats/framing/transcoder.h"
#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

constexpr int kPipeCapacity = 1 << 20;
constexpr size_t kKeptPipeBytes = size_t{1} << 20;
constexpr size_t kPeekedPipeBytes = size_t{16} << 20;
constexpr size_t kReadSize = size_t{256} << 10;
constexpr size_t kOverlap = 1024;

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

[[noreturn]] void throw_unreadable(std::string_view path) {
  const int cause = errno;
  throw_if_lacking(cause, printable(path));
  const std::string message =
      fmt::format("{}: cannot read it: {}", printable(path), std::generic_category().message(cause));
  if (cause == EACCES) throw Unreadable(message);
  throw Error(ErrorKind::kIo, message);
}

/// Returns a negative number if there is no such file.
int open_for_reading(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would block until it has a writer, and could not be stopped.
  const int descriptor = path == kStdinPath ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0 && errno != ENOENT) throw_unreadable(path);
  return descriptor;
}

formats::FramerOptions framing_for(const InputFile& file, formats::FramerOptions options) {
  // The dead letter of an omitted line only names its place, and a pipe has none to go back to.
  options.omits_long_lines &= !file.is_pipe();
  return options;
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) { return status_at(AT_FDCWD, path.c_str(), 0); }

std::unique_ptr<InputFile> InputFile::open(const std::string& path, Waiter& waiter) {
  const int descriptor = open_for_reading(path);
  return descriptor < 0 ? nullptr : std::make_unique<InputFile>(path, descriptor, waiter);
}

InputFile::InputFile(std::string path, int descriptor, Waiter& waiter)
    : label_(std::move(path)),
      descriptor_(std::in_place, descriptor),
      waiter_(waiter),
      pipe_(label_ == kStdinPath || !status().regular) {
  if (label_ == kStdinPath) label_ = "stdin";
  if (pipe_) ::fcntl(descriptor, F_SETPIPE_SZ, kPipeCapacity);
}

FileStatus InputFile::status() const {
  if (!descriptor_) return closed_status_;
  if (const auto found = status_at(descriptor_->get(), "", AT_EMPTY_PATH)) return *found;
  throw_unreadable(label_);
}

void InputFile::close() {
  closed_status_ = status();
  descriptor_.reset();
}

bool InputFile::reopen(const std::string& path) {
  const int descriptor = open_for_reading(path);
  if (descriptor < 0) return false;
  descriptor_.emplace(descriptor);
  if (status().identity != closed_status_.identity) descriptor_.reset();
  return is_open();
}

std::string_view InputFile::read(uint64_t offset, std::span<char> buffer) {
  if (!pipe_) return read_descriptor(offset, buffer);
  if (head_read_ < head_.size()) {
    const size_t count = head_.copy(buffer.data(), buffer.size(), head_read_);
    head_read_ += count;
    return {buffer.data(), count};
  }
  if (head_.size() > kKeptPipeBytes) {
    keeps_head_ = false;
    std::string().swap(head_);
  }
  const std::string_view bytes = read_descriptor(offset, buffer);
  if (keeps_head_) head_ += bytes;
  head_read_ = head_.size();
  return bytes;
}

std::string_view InputFile::peek(uint64_t offset, std::span<char> buffer) {
  if (!pipe_) return read_descriptor(offset, buffer);
  if (!keeps_head_) return {};
  if (offset == head_.size() && offset < kPeekedPipeBytes && !pipe_ended_ && pipe_has_bytes())
    head_ += read_descriptor(offset, buffer);
  return {buffer.data(), head_.copy(buffer.data(), buffer.size(), offset)};
}

// A writer that has more to write may need a moment to be scheduled. One that stays silent is not waited for again.
bool InputFile::pipe_has_bytes() {
  constexpr int kPauseMilliseconds = 20;
  pollfd event{descriptor_.value().get(), POLLIN, 0};
  if (::poll(&event, 1, 0) > 0) return true;
  if (pauses_left_ == 0) return false;
  const bool has_bytes = ::poll(&event, 1, kPauseMilliseconds) > 0;
  pauses_left_ = has_bytes ? pauses_left_ - 1 : 0;
  return has_bytes;
}

std::string_view InputFile::read_descriptor(uint64_t offset, std::span<char> buffer) {
  waiter_.throw_if_stopped();
  while (descriptor_ && !pipe_ended_) {
    if (pipe_) waiter_.wait_until_readable(descriptor_->get());
    const ssize_t count = pipe_ ? ::read(descriptor_->get(), buffer.data(), buffer.size())
                                : ::pread(descriptor_->get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    pipe_ended_ = pipe_ && count == 0;
    if (count >= 0) return {buffer.data(), static_cast<size_t>(count)};
    if (errno != EINTR && errno != EAGAIN) throw_unreadable(label_);
  }
  return {};
}

bool InputFile::holds_dead_letters() {
  constexpr size_t kEnoughText = 80;
  constexpr size_t kMostBytes = size_t{256} << 10;  // zstd yields nothing before the end of a block.
  std::array<char, 512> buffer;
  formats::AutoDecompressor decompressor;
  std::string text;
  for (size_t offset = 0; text.size() < kEnoughText && !contains(text, "\n") && offset < kMostBytes;) {
    if (pipe_ && offset == head_.size()) head_ += read_descriptor(0, buffer);
    const std::string_view bytes = pipe_ ? std::string_view(head_).substr(offset) : read_descriptor(offset, buffer);
    if (bytes.empty()) break;
    offset += bytes.size();
    try {
      decompressor.feed(bytes);
      while (text.size() < kEnoughText) {
        const std::string_view piece = decompressor.next();
        if (piece.empty()) break;
        text += piece.substr(0, kEnoughText);
      }
    } catch (const Error&) {
      break;  // The reader reports it.
    }
  }
  return formats::is_dead_letter_file(text);
}

bool InputFile::pin_start() {
  std::array<char, kOverlap> buffer;
  pinned_start_ = read_descriptor(0, buffer);
  return !pinned_start_.empty();
}

bool InputFile::is_prefix_of(InputFile& other) {
  std::vector<char> own(kReadSize);
  std::vector<char> theirs(kReadSize);
  for (uint64_t offset = 0;;) {
    const std::string_view bytes = read(offset, own);
    if (bytes.empty()) return true;
    if (!other.read(offset, theirs).starts_with(bytes)) return false;
    offset += bytes.size();
  }
}

RecordReader::RecordReader(InputFile& file, const formats::FramerOptions& options)
    : file_(file), framer_(framing_for(file, options)) {}

bool RecordReader::read(const Visit& visit, uint64_t limit) {
  // The buffer exists only during a read, so that an idle followed file uses no memory for one.
  const auto buffer = std::make_unique_for_overwrite<char[]>(kOverlap + kReadSize);
  do {
    const size_t wanted = std::min<uint64_t>(kReadSize, limit - std::min(limit, offset_));
    const std::string_view bytes = read_more({buffer.get(), last_bytes_.size() + wanted});
    if (bytes.empty()) break;
    offset_ += bytes.size();
    framer_.feed(bytes);
    if (!visit_records(visit)) return false;
  } while (offset_ < limit);
  return true;
}

// Each read of a file overlaps the previous read. If the overlapping bytes differ, the file was truncated or
// overwritten.
std::string_view RecordReader::read_more(std::span<char> buffer) {
  const size_t overlap = last_bytes_.size();
  const std::string_view bytes = file_.read(offset_ - overlap, buffer);
  if (file_.is_pipe()) return bytes;
  cut_short_ = !bytes.starts_with(offset_ == 0 ? file_.pinned_start().substr(0, buffer.size()) : last_bytes_);
  if (cut_short_) return {};
  last_bytes_ = bytes.substr(bytes.size() - std::min(bytes.size(), kOverlap));
  return bytes.substr(overlap);
}

void RecordReader::finish(const Visit& visit) {
  framer_.finish();
  visit_records(visit);
}

bool RecordReader::visit_records(const Visit& visit) {
  const auto with_place = [this](const Error& error) {
    return fmt::format("{}:{}: {}", printable(file_.label()), framer_.line(), error.what());
  };
  const auto next = [&] {
    try {
      return framer_.next();
    } catch (const formats::WrongEncoding& error) {
      throw formats::WrongEncoding(with_place(error));
    } catch (const Error& error) {
      throw Error(error.kind(), with_place(error));
    }
  };
  while (const auto record = next()) {
    if (!visit(*record)) return false;
  }
  return true;
}

}  // namespace starsink::sources::file
