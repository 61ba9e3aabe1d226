#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>

#include "formats/framing/framer.h"
#include "sources/file/input_file.h"

namespace starsink::sources::file {

/// Reads an input's records from its start. A record is a view of the read buffer, good during the visit only.
class RecordReader {
 public:
  /// Returns whether to go on. After false, the reader is of no further use.
  using Visit = std::function<bool(const formats::Record&)>;
  static constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();

  RecordReader(InputFile& file, const formats::FramerOptions& options) : file_(file), framer_(options) {}

  /// Visits the whole records up to byte `limit`, or the input's present end; a half-written one waits for the next
  /// call. Stops early if the file was `cut_short`. False if a visit said so.
  bool read(const Visit& visit, uint64_t limit = kNoLimit);
  /// No more bytes will come: visits a last record that has no line break.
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
