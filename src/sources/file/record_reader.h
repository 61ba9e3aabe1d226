#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>

#include "formats/framing/framer.h"
#include "sources/file/input_file.h"

namespace starsink::sources::file {

/// Reads an input's records from its start. A record points into a buffer, and is valid only during its visit.
class RecordReader {
 public:
  /// Returns whether to keep reading. After it returns false, the reader must not be used again.
  using Visit = std::function<bool(const formats::Record&)>;
  static constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();

  RecordReader(InputFile& file, const formats::FramerOptions& options) : file_(file), framer_(options) {}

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
