#include "sources/http/message.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "formats/framing/decompressor.h"
#include "starsink/error.h"

namespace starsink::sources::http {
namespace {

constexpr size_t kMaxReasonBytes = 4000;
constexpr size_t kLeastLargeBody = size_t{1} << 20;

/// `more_fields` is JSON text that starts with a comma.
Reply failure(int status, std::string_view outcome, std::string_view reason, std::string_view more_fields = {}) {
  Reply reply{status, fmt::format(R"({{"outcome":"{}","error":{}{}}})", outcome,
                                  json_string(printable(reason, kMaxReasonBytes)), more_fields)};
  reply.reason = printable(reason, kMaxReasonBytes);
  if (status == 429 || status == 503) reply.headers["Retry-After"] = "1";
  return reply;
}

bool looks_like_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// Recognises the magic numbers of an ordinary frame and of the skippable frames.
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
      append_to_body(text, {piece.data(), made}, limit);
    }
  } catch (const Error&) {
    return damaged();
  }
  return gzip->complete() ? std::nullopt : std::optional(damaged());
}

}  // namespace

void append_to_body(std::string& body, std::string_view piece, size_t limit) {
  const size_t needed = body.size() + piece.size();
  if (needed > body.capacity() && needed >= kLeastLargeBody) {
    size_t room = limit;
    while (room / 4 >= needed) room /= 4;
    body.reserve(room);
  }
  body.append(piece);
}

void append_to_announced_body(std::string& body, std::string_view piece, size_t length) {
  // A client that only announces a large body gets no address space for it.
  if (body.size() >= std::max(length / 32, kLeastLargeBody) && body.capacity() < length) body.reserve(length);
  body.append(piece);
}

Reply refusal(int status, std::string_view reason) { return failure(status, "not-stored", reason); }

Reply unknown_outcome(std::string_view reason) { return failure(503, "unknown", reason); }

Reply position_gap(uint64_t position, uint64_t expected) {
  const std::string reason = fmt::format("position {} leaves a gap; send position {} next", position, expected);
  Reply reply = failure(409, "not-stored", reason, fmt::format(R"(,"expected":{})", expected));
  reply.headers["Starsink-Expected-Position"] = std::to_string(expected);
  return reply;
}

Reply body_too_large(size_t limit) {
  return refusal(413, fmt::format("the body is larger than {} bytes; split it, or raise source.max-body-size", limit));
}

Reply wrong_method(std::string allowed) {
  Reply reply = refusal(405, "this path takes only " + allowed);
  reply.headers["Allow"] = std::move(allowed);
  return reply;
}

std::optional<Reply> decompress_body(std::string& body, bool declared_gzip, size_t limit) {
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
