#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace starsink::formats {

/// Unpacks a stream of one or more members, however its bytes arrive.
class Decompressor {
 public:
  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// Takes bytes from the front of `input`, and returns how many it wrote. Throws kBadData on damaged input.
  virtual size_t unpack(std::string_view& input, std::span<char> output) = 0;
  /// Whether the input so far ends between members.
  [[nodiscard]] virtual bool complete() const = 0;
};

std::unique_ptr<Decompressor> make_gzip_decompressor();
std::unique_ptr<Decompressor> make_zstd_decompressor();

}  // namespace starsink::formats
