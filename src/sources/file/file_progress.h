#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sources/file/checkpoint.h"

namespace starsink::sources::file {

/// How far one file has been read. Its reader advances it, and its stream makes positions of it. The stream may need it
/// after the reader has moved on, because a transaction that goes on in the next file is stored with this one.
struct FileProgress {
  std::string label;      ///< For messages.
  std::string partition;  ///< Empty if the input has no positions of its own, as a pipe, or needs none.
  bool followed = false;
  bool edited = false;        ///< See `ResumeOptions::edited`.
  bool rotated = false;       ///< Another file has taken its name, or it was deleted.
  uint64_t read_through = 0;  ///< This run has already written the records up to here, under another name.
  /// Called with each stored position before any row is skipped because of it. Throws if it does not fit the file.
  std::function<void(InputFile& file, const Position& stored)> verify;
  std::shared_ptr<InputFile> file;
  /// The tables that may hold its rows already, from a file with the same content. A row for one of them stops the run.
  std::vector<TableName> doubtful_tables;
  std::string doubt;  ///< The error message for that.
  /// This run has loaded it before an edit, and does not know which of its names have stored positions by now.
  bool edited_in_run = false;

  FileCheckpoint checkpoint;  ///< After the current record.
  FileCheckpoint previous;    ///< After the record before it.

  // These are the stream's.

  uint64_t number = 0;     ///< Stands for the label in a place.
  uint64_t origin = 0;     ///< The stream's offset at the start of the file.
  size_t claims = 0;       ///< How many of the stream's partitions store positions for it now.
  bool is_pooled = false;  ///< Some of its names have borrowed a slot; see `NamePool`.

  void advance(const formats::Record& record) {
    previous = checkpoint;
    checkpoint.advance(record);
  }

  /// The position's offset for an offset in the stream. All that lies in later files comes just after the file's end.
  [[nodiscard]] uint64_t offset_at(uint64_t stream_offset) const {
    return checkpoint.base + std::min(stream_offset - origin, checkpoint.end + 1);
  }

  /// `stream_offset` is the end of the current record, of the one before it, or of one in a later file.
  [[nodiscard]] FileCheckpoint checkpoint_at(uint64_t stream_offset) const {
    FileCheckpoint found = stream_offset - origin < checkpoint.end ? previous : checkpoint;
    if (stream_offset - origin > checkpoint.end) {
      found.state = rotated && claims == 1 ? FileCheckpoint::State::kClosed : FileCheckpoint::State::kOverrun;
    }
    return found;
  }
};

}  // namespace starsink::sources::file
