#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace starsink::formats {

/// Decompresses a stream that arrives in pieces of any size. The stream may be several gzip members or zstd frames.
class Decompressor {
 public:
  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// Consumes bytes from the front of `input`, and returns how many bytes it wrote to `output`. Throws kBadData on
  /// corrupt input.
  virtual size_t decompress(std::string_view& input, std::span<char> output) = 0;
  /// Whether the input so far ends exactly at the end of a member or frame.
  [[nodiscard]] bool complete() const { return complete_; }

 protected:
  bool complete_ = false;
};

std::unique_ptr<Decompressor> make_gzip_decompressor();

/// Decompresses an input if its magic number is that of gzip or zstd, and passes any other input through.
class AutoDecompressor {
 public:
  /// `bytes` must stay valid until `next` has returned an empty piece.
  void feed(std::string_view bytes) { input_ = bytes; }
  /// Declares that no more bytes will be fed.
  void finish() { finished_ = true; }
  [[nodiscard]] bool finished() const { return finished_; }

  /// Returns up to 64 KiB of output, valid until the next call, or an empty piece once the bytes fed are used up.
  /// Throws kBadData on corrupt or truncated input, and on a known binary format such as ZIP or Parquet.
  std::string_view next();

 private:
  /// Returns false while it needs more bytes to decide.
  bool detect_compression();

  std::string_view input_;
  bool finished_ = false;
  bool detected_ = false;
  std::string first_bytes_;  ///< Held back while they are too few to tell the compression.
  std::unique_ptr<Decompressor> decompressor_;
  std::string output_;
};

}  // namespace starsink::formats
