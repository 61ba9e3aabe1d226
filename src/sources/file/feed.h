#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "sources/source.h"

namespace starsink::sources::file {

/// A stream into the pipeline that takes records from any number of files, and can name each one's file and line.
class Feed {
 public:
  /// Fills in `options.describe`.
  Feed(Lane& lane, StreamOptions options);

  /// Returns the number under which that file's records are written.
  uint64_t begin_file(const std::string& label, bool is_pipe);
  /// `offset` is the position after the record; 0 takes the next free one.
  void write(Record record, uint64_t file, uint64_t offset);
  Stream& stream() { return *stream_; }

 private:
  struct Labels;
  std::shared_ptr<Labels> labels_;
  std::unique_ptr<Stream> stream_;
  uint64_t last_offset_ = 0;
};

}  // namespace starsink::sources::file
