#include "sandbox/load/compression.h"

#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>

#include <functional>
#include <memory>

#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr std::size_t kUnpackStepBytes = 64 << 10;
constexpr std::size_t kMaxUnpackedBytes = std::size_t{4} << 30;

struct UnpackStep {
  bool finished = false;
  bool failed = false;
  std::size_t read = 0;
  std::size_t written = 0;
};

/// Calls `step` until the frame ends. Each call decompresses from the front of its input into a buffer of
/// kUnpackStepBytes.
std::string unpack(std::string_view packed, const std::function<UnpackStep(std::string_view, char*)>& step) {
  std::string unpacked;
  for (UnpackStep done; !done.finished;) {
    const std::size_t size = unpacked.size();
    if (size >= kMaxUnpackedBytes) throw Error("The unpacked body is beyond the JSON payload limit");
    unpacked.resize(size + kUnpackStepBytes);
    done = step(packed, &unpacked[size]);
    if (done.failed || (!done.finished && done.read + done.written == 0)) throw Error("Failed to decompress the body");
    packed.remove_prefix(done.read);
    unpacked.resize(size + done.written);
  }
  return unpacked;
}

std::string unpack_lz4(std::string_view packed) {
  LZ4F_dctx* context = nullptr;
  LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> owner(context,
                                                                                   LZ4F_freeDecompressionContext);
  return unpack(packed, [&](std::string_view input, char* room) {
    std::size_t read = input.size();
    std::size_t written = kUnpackStepBytes;
    const std::size_t status = LZ4F_decompress(context, room, &written, input.data(), &read, nullptr);
    return UnpackStep{status == 0, LZ4F_isError(status) != 0, read, written};
  });
}

std::string unpack_zstd(std::string_view packed) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  return unpack(packed, [&](std::string_view input, char* room) {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{room, kUnpackStepBytes, 0};
    const std::size_t status = ZSTD_decompressStream(context.get(), &out, &in);
    return UnpackStep{status == 0, ZSTD_isError(status) != 0, in.pos, out.pos};
  });
}

std::string unpack_gzip(std::string_view packed) {
  constexpr int kGzipWindowBits = MAX_WBITS + 16;
  z_stream stream{};
  inflateInit2(&stream, kGzipWindowBits);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  return unpack(packed, [&](std::string_view input, char* room) {
    input = input.substr(0, kUnpackStepBytes);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream.avail_in = input.size();
    stream.next_out = reinterpret_cast<Bytef*>(room);
    stream.avail_out = kUnpackStepBytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    return UnpackStep{status == Z_STREAM_END, status != Z_OK && status != Z_STREAM_END, input.size() - stream.avail_in,
                      kUnpackStepBytes - stream.avail_out};
  });
}

}  // namespace

bool is_known_compression(std::string_view name) { return name == "lz4_frame" || name == "zstd" || name == "gzip"; }

std::string decompress(std::string_view name, std::string_view packed) {
  if (name == "gzip") return unpack_gzip(packed);
  return name == "zstd" ? unpack_zstd(packed) : unpack_lz4(packed);
}

}  // namespace starsink::sandbox
