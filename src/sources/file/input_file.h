#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "sources/file/waiter.h"

namespace starsink::sources::file {

inline constexpr std::string_view kStdinPath = "-";

/// Which file this is, whatever its name. The birth time tells apart files that reuse an inode.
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
};

std::optional<FileStatus> status_of(const std::string& path);

/// An open file or pipe. Stdin counts as a pipe, whatever it is connected to. Failures throw kIo.
class InputFile {
 public:
  /// Null if there is no such file. Throws kConfig if it may not be read.
  static std::unique_ptr<InputFile> open(const std::string& path, Waiter& waiter);
  InputFile(std::string path, int descriptor, Waiter& waiter);

  /// For messages: its path when it was opened, or "stdin".
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] bool is_pipe() const { return pipe_; }
  [[nodiscard]] FileStatus status() const;

  /// The bytes at `offset`; none at the end. A pipe waits for its next bytes, and ignores `offset`.
  std::string_view read(uint64_t offset, std::span<char> buffer);
  /// Enough of the first bytes to tell what kind of input it is. `read` gives them again.
  std::string start();

 private:
  std::string_view read_descriptor(uint64_t offset, std::span<char> buffer);

  std::string label_;
  Descriptor descriptor_;
  Waiter& waiter_;
  bool pipe_;
  bool pipe_ended_ = false;
  std::string peeked_;
};

}  // namespace starsink::sources::file
