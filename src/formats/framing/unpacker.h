#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/framing/decompressor.h"

namespace starsink::formats {

/// Turns bytes into UTF-8 text, a bounded piece at a time. The first bytes tell gzip, zstd and UTF-16.
class Unpacker {
 public:
  void feed(std::string_view bytes) { input_ = bytes; }
  void finish() { finished_ = true; }
  /// Appends more text. False if it needs more bytes, or has ended. Throws kBadData on damaged input.
  bool pull(std::string& text);

  [[nodiscard]] bool finished() const { return finished_; }

 private:
  enum class Encoding { kUnknown, kUtf8, kUtf16Little, kUtf16Big };

  bool detect_packing();
  std::string_view next_piece();
  void detect_encoding();
  void transcode(std::string& text);

  std::string_view input_;
  bool finished_ = false;
  bool packing_known_ = false;
  std::string head_;            ///< The first bytes, kept until they tell the packing.
  std::string_view head_left_;  ///< What has not been passed on of them.
  std::unique_ptr<Decompressor> decompressor_;
  std::string unpacked_;
  Encoding encoding_ = Encoding::kUnknown;
  std::string undecoded_;
};

}  // namespace starsink::formats
