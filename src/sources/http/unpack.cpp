#include "sources/http/unpack.h"

#include <array>

#include "formats/framing/decompressor.h"
#include "starsink/error.h"

namespace starsink::sources::http {
namespace {

bool looks_like_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// A frame, or a skippable frame.
bool looks_like_zstd(std::string_view bytes) {
  return bytes.starts_with("\x28\xb5\x2f\xfd") || (!bytes.empty() && bytes.substr(1).starts_with("\x2a\x4d\x18"));
}

std::optional<Reply> gunzip(std::string_view packed, std::string& text, size_t limit) {
  const auto damaged = [] { return refusal(400, "the body is not gzip, or is damaged or cut short; send it whole"); };
  const auto gzip = formats::make_gzip_decompressor();
  std::array<char, 64 << 10> piece{};
  try {
    for (size_t made = 0; !packed.empty() || made == piece.size();) {
      made = gzip->decompress(packed, piece);
      if (made > limit - text.size()) return body_too_large(limit);
      text.append(piece.data(), made);
    }
  } catch (const Error&) {
    return damaged();
  }
  return gzip->complete() ? std::nullopt : std::optional(damaged());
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
