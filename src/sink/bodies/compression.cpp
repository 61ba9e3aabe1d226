#include "sink/bodies/compression.h"

#include <lz4frame.h>
#include <zstd.h>

#include <memory>
#include <new>

namespace starsink::sink {

std::string_view codec_name(Compression codec) { return codec == Compression::kLz4 ? "lz4_frame" : "zstd"; }

std::string compress(Compression codec, std::span<const std::string_view> pieces) {
  size_t size = 0;
  for (const auto piece : pieces) size += piece.size();
  std::string plain;
  plain.reserve(size);
  for (const auto piece : pieces) plain += piece;

  LZ4F_preferences_t lz4{};
  lz4.frameInfo.contentSize = size;
  const bool is_lz4 = codec == Compression::kLz4;
  const size_t room = is_lz4 ? LZ4F_compressFrameBound(size, &lz4) : ZSTD_compressBound(size);
  const auto frame = std::make_unique_for_overwrite<char[]>(room);
  const size_t result = is_lz4 ? LZ4F_compressFrame(frame.get(), room, plain.data(), size, &lz4)
                               : ZSTD_compress(frame.get(), room, plain.data(), size, 1);
  // With room for the worst case, only an allocation can fail.
  if ((is_lz4 ? LZ4F_isError(result) : ZSTD_isError(result)) != 0) throw std::bad_alloc();
  return {frame.get(), result};
}

}  // namespace starsink::sink
