#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "formats/framing/framer.h"
#include "sources/file/waiter.h"
#include "starsink/error.h"

namespace starsink::sources::file {

inline constexpr std::string_view kStdinPath = "-";

/// Identifies a file across renames. The birth time distinguishes files that reuse an inode.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t born_ns = 0;

  auto operator<=>(const FileIdentity&) const = default;
};

struct FileStatus {
  FileIdentity identity;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  bool regular = false;
  bool directory = false;
  bool deleted = false;

  bool operator==(const FileStatus&) const = default;
};

std::optional<FileStatus> status_of(const std::string& path);

/// The account may not read a file.
class Unreadable : public Error {
 public:
  explicit Unreadable(const std::string& message) : Error(ErrorKind::kConfig, message) {}
};

/// An open file or pipe. Stdin counts as a pipe until `read_as_file` is called. Failures throw kIo.
class InputFile {
 public:
  /// Returns null if there is no such file. Throws Unreadable if permission is denied.
  static std::unique_ptr<InputFile> open(const std::string& path, Waiter& waiter);
  InputFile(std::string path, int descriptor, Waiter& waiter);

  /// For messages: its path when it was opened, or "stdin".
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] bool is_pipe() const { return pipe_; }
  /// For stdin that is a regular file. Call it before the first read.
  void read_as_file() { pipe_ = false; }
  /// While the file is closed, this is its status when it was closed.
  [[nodiscard]] FileStatus status() const;

  /// Frees the descriptor of an idle file. It reads as empty until it has been reopened.
  void close();
  [[nodiscard]] bool is_open() const { return descriptor_.has_value(); }
  /// Returns false if `path` no longer names this file.
  bool reopen(const std::string& path);

  /// Returns the bytes at `offset`, or none at the end. A pipe ignores `offset`, and waits for its next bytes.
  std::string_view read(uint64_t offset, std::span<char> buffer);
  /// Like `read`, but it consumes nothing, and waits only a moment for a pipe. A pipe shows only its first bytes, and
  /// none once it has been read well past them.
  std::string_view peek(uint64_t offset, std::span<char> buffer);
  /// How many bytes of a pipe have arrived and can still be peeked at.
  [[nodiscard]] uint64_t peekable_bytes() const { return head_.size(); }
  /// Whether `peek` has shown all of a pipe by this offset.
  [[nodiscard]] bool pipe_ends_at(uint64_t offset) const {
    return pipe_ended_ && keeps_head_ && offset == head_.size();
  }
  /// Whether the first bytes are those of a dead-letter file. It consumes nothing, even from a pipe.
  bool holds_dead_letters();
  /// Remembers the first bytes, so that a reader notices a truncation that comes before its first read. Returns false
  /// if there are none.
  bool pin_start();
  [[nodiscard]] const std::string& pinned_start() const { return pinned_start_; }
  /// Whether `other` starts with all the bytes of this file. Neither may be a pipe.
  bool is_prefix_of(InputFile& other);

 private:
  std::string_view read_descriptor(uint64_t offset, std::span<char> buffer);
  bool pipe_has_bytes();

  std::string label_;
  std::optional<Descriptor> descriptor_;
  FileStatus closed_status_;
  Waiter& waiter_;
  bool pipe_;
  bool pipe_ended_ = false;
  std::string head_;  ///< All that has come from a pipe, while `keeps_head_`.
  size_t head_read_ = 0;
  bool keeps_head_ = true;
  int pauses_left_ = 25;  ///< How often `peek` may still wait for the pipe's writer.
  std::string pinned_start_;
};

/// Reads an input's records from its start. A record points into a buffer, and is valid only during its visit.
class RecordReader {
 public:
  /// Returns whether to keep reading. After it returns false, the reader must not be used again.
  using Visit = std::function<bool(const formats::Record&)>;
  static constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();

  RecordReader(InputFile& file, const formats::FramerOptions& options);

  /// Visits each complete record up to byte `limit`, or up to the input's present end. A partly written record waits
  /// for the next call. Stops early if the file was `cut_short`. Returns false if a visit returned false.
  bool read(const Visit& visit, uint64_t limit = kNoLimit);
  /// Declares the end of the input, and visits the last record if it had no line break.
  void finish(const Visit& visit);

  /// Whether the file no longer holds the bytes that were read last, even if it has grown past them since.
  [[nodiscard]] bool cut_short() const { return cut_short_; }
  [[nodiscard]] uint64_t offset() const { return offset_; }

 private:
  std::string_view read_more(std::span<char> buffer);
  bool visit_records(const Visit& visit);

  InputFile& file_;
  formats::Framer framer_;
  uint64_t offset_ = 0;
  std::string last_bytes_;
  bool cut_short_ = false;
};

}  // namespace starsink::sources::file
