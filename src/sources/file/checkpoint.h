#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sources/file/input_file.h"
#include "starsink/writer.h"

namespace starsink::sources::file {

/// An offset in a file, with a hash of every record before it. It is stored as a Position, so neither the note's format
/// nor the hash function may change.
struct FileCheckpoint {
  uint64_t base = 0;  ///< The total length of the earlier files of this name, so that positions rise across rotations.
  uint64_t end = 0;   ///< The offset after the last record, within this file.
  uint64_t hash = 0;

  /// A note in any other format gives a checkpoint that matches no file.
  static FileCheckpoint of(const Position& position);
  /// Returns the checkpoint after the file's last record, or nullopt if it has none or cannot be read to its end.
  static std::optional<FileCheckpoint> of_whole(InputFile& file, const formats::FramerOptions& options);

  void advance(const formats::Record& record);
  [[nodiscard]] uint64_t offset() const { return base + end; }
  /// "HASH", or after a rotation "HASH@BASE".
  [[nodiscard]] std::string note() const;
  bool operator==(const FileCheckpoint&) const = default;
};

enum class FileMatch { kSame, kShorter, kDifferent };

/// Checks whether the file starts with the records from which each checkpoint was made.
FileMatch compare(InputFile& file, const formats::FramerOptions& options, std::vector<FileCheckpoint> checkpoints);

}  // namespace starsink::sources::file
