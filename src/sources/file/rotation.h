#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sources/file/checkpoint.h"
#include "sources/file/inputs.h"

namespace starsink::sources::file {

/// What it takes to find a file again after it was renamed, copied or packed.
struct FileMark {
  FileIdentity identity;
  int64_t modified_ns = 0;
  FileCheckpoint checkpoint;
};

/// Finds the files that have had one name, in the order in which they had it.
class Rotation {
 public:
  struct Copy {
    std::shared_ptr<InputFile> file;
    Fit fit = Fit::kOther;
  };
  struct Successor {
    std::shared_ptr<InputFile> file;
    /// The previous file is among the rotated copies. If not, the successor was chosen by its time alone.
    bool in_order = false;
  };

  Rotation(std::string path, const formats::FramerOptions& framing, Waiter& waiter)
      : path_(std::move(path)), framing_(framing), waiter_(waiter) {}

  /// Opens the file that has the name now. Returns null while it is missing or empty, since its writer may then still
  /// have the previous file open.
  [[nodiscard]] std::shared_ptr<InputFile> open_live() const;
  /// Opens a file that was listed. Returns null if another file has taken its name since.
  [[nodiscard]] std::shared_ptr<InputFile> open_listed(const Input& listed) const;

  /// Finds the rotated copy that holds the checkpoint's records. It is kShorter if the last of them were written
  /// between a copy and a truncation.
  [[nodiscard]] std::optional<Copy> find_copy(const FileCheckpoint& checkpoint) const;
  /// Finds a file of any name in the same directory that holds them.
  [[nodiscard]] std::optional<Copy> find_sibling(const FileCheckpoint& checkpoint) const;

  /// Opens the file that had the name next after `previous`, passing over those that are `taken`. The file is null if
  /// there is none yet.
  [[nodiscard]] Successor successor(const FileMark& previous,
                                    const std::function<bool(const FileIdentity&)>& taken) const;
  /// Lists the rotated copies that are newer than `previous`, or returns nullopt if it is not among them.
  [[nodiscard]] std::optional<std::vector<Input>> copies_after(const FileMark& previous, bool by_content) const;

 private:
  [[nodiscard]] std::optional<Copy> find_among(const std::vector<Input>& files, const FileCheckpoint& checkpoint) const;

  const std::string path_;
  const formats::FramerOptions& framing_;
  Waiter& waiter_;
};

}  // namespace starsink::sources::file
