#include "sources/http/unpack.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

namespace starsink::sources::http {
namespace {

bool looks_like_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// A frame, or a skippable frame.
bool looks_like_zstd(std::string_view bytes) {
  return bytes.starts_with("\x28\xb5\x2f\xfd") || (!bytes.empty() && bytes.substr(1).starts_with("\x2a\x4d\x18"));
}

/// Takes several members in a row, as gzip does.
std::optional<Reply> gunzip(std::string_view packed, std::string& text, size_t limit) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::array<char, 64 << 10> piece{};
  while (true) {
    const size_t offered = std::min(packed.size(), piece.size());
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      return refusal(400, "the body is not gzip, or is damaged or cut short; send it whole");
    }
    const size_t made = piece.size() - stream.avail_out;
    if (made > limit - text.size()) return body_too_large(limit);
    text.append(piece.data(), made);
    packed.remove_prefix(offered - stream.avail_in);
    if (result != Z_STREAM_END) continue;
    if (packed.empty()) return std::nullopt;
    inflateReset(&stream);
  }
}

}  // namespace

std::optional<Reply> unpack(std::string& body, bool declared_gzip, size_t limit) {
  if (declared_gzip || looks_like_gzip(body)) {
    std::string text;
    if (auto problem = gunzip(body, text, limit)) return problem;
    body = std::move(text);
  }
  if (looks_like_gzip(body) || looks_like_zstd(body)) {
    return refusal(415, "the body is packed with zstd, or packed twice; send it plain, or packed once with gzip");
  }
  return std::nullopt;
}

}  // namespace starsink::sources::http
