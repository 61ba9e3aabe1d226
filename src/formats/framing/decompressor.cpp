#include "formats/framing/decompressor.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <limits>
#include <new>

#include "formats/bad_data.h"

namespace starsink::formats {
namespace {

class GzipDecompressor final : public Decompressor {
 public:
  GzipDecompressor() {
    constexpr int kGzipWrapping = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapping) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecompressor() override { inflateEnd(&stream_); }

  size_t unpack(std::string_view& input, std::span<char> output) override {
    if (complete_) {
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));  // Padding, as tape tools leave.
      if (input.empty()) return 0;
      inflateReset(&stream_);
    }
    const auto offered = static_cast<uInt>(std::min<size_t>(input.size(), std::numeric_limits<uInt>::max()));
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse(fmt::format("the gzip data is damaged: {}", stream_.msg ? stream_.msg : zError(status)));
    }
    complete_ = status == Z_STREAM_END;
    input.remove_prefix(offered - stream_.avail_in);
    return output.size() - stream_.avail_out;
  }

  [[nodiscard]] bool complete() const override { return complete_; }

 private:
  z_stream stream_{};
  bool complete_ = false;
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() : stream_(ZSTD_createDStream()) {
    if (stream_ == nullptr) throw std::bad_alloc();
  }
  ~ZstdDecompressor() override { ZSTD_freeDStream(stream_); }

  size_t unpack(std::string_view& input, std::span<char> output) override {
    if (input.empty() && !filled_output_) return 0;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t wanted = ZSTD_decompressStream(stream_, &to, &from);
    if (ZSTD_isError(wanted) != 0) refuse(fmt::format("the zstd data cannot be read: {}", ZSTD_getErrorName(wanted)));
    complete_ = wanted == 0;
    filled_output_ = !complete_ && to.pos == to.size;
    input.remove_prefix(from.pos);
    return to.pos;
  }

  [[nodiscard]] bool complete() const override { return complete_; }

 private:
  ZSTD_DStream* stream_;
  bool complete_ = false;
  bool filled_output_ = false;
};

}  // namespace

std::unique_ptr<Decompressor> make_gzip_decompressor() { return std::make_unique<GzipDecompressor>(); }
std::unique_ptr<Decompressor> make_zstd_decompressor() { return std::make_unique<ZstdDecompressor>(); }

}  // namespace starsink::formats
