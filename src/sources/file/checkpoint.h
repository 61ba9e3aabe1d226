#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sources/file/input_file.h"
#include "starsink/writer.h"

namespace starsink::sources::file {

/// A place in a file, with a fingerprint of every record before it. Stored as a Position, so its text and its hash
/// must never change.
struct FileCheckpoint {
  uint64_t base = 0;  ///< The summed length of the files that had this name before, so that offsets rise.
  uint64_t end = 0;   ///< Just past the last record, in this file.
  uint64_t hash = 0;

  /// A note that is not ours gives a mark that matches no file.
  static FileCheckpoint of(const Position& position);
  /// The mark after a file's last record. Nothing if it has none, or cannot be framed to its end.
  static std::optional<FileCheckpoint> of_whole(InputFile& file, const formats::FramerOptions& options);

  void advance(const formats::Record& record);
  [[nodiscard]] uint64_t offset() const { return base + end; }
  /// "HASH", or after a rotation "HASH@BASE".
  [[nodiscard]] std::string note() const;
  bool operator==(const FileCheckpoint&) const = default;
};

enum class FileMatch { kSame, kShorter, kDifferent };

/// Whether the file starts with the records that each of `marks` was made from.
FileMatch compare(InputFile& file, const formats::FramerOptions& options, std::vector<FileCheckpoint> checkpoints);

}  // namespace starsink::sources::file
