#include "formats/framing/decompressor.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <utility>

#include "formats/record.h"

namespace starsink::formats {
namespace {

class GzipDecompressor final : public Decompressor {
 public:
  GzipDecompressor() {
    constexpr int kGzipWrapping = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapping) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecompressor() override { inflateEnd(&stream_); }

  size_t decompress(std::string_view& input, std::span<char> output) override {
    if (complete_) {
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));  // Tape tools pad with zeros.
      if (input.empty()) return 0;
      inflateReset(&stream_);
    }
    const auto offered = static_cast<uInt>(std::min<size_t>(input.size(), std::numeric_limits<uInt>::max()));
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse(fmt::format("the gzip data is damaged: {}", stream_.msg ? stream_.msg : zError(status)));
    }
    complete_ = status == Z_STREAM_END;
    input.remove_prefix(offered - stream_.avail_in);
    return output.size() - stream_.avail_out;
  }

 private:
  z_stream stream_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() : stream_(ZSTD_createDStream()) {
    if (stream_ == nullptr) throw std::bad_alloc();
  }
  ~ZstdDecompressor() override { ZSTD_freeDStream(stream_); }

  size_t decompress(std::string_view& input, std::span<char> output) override {
    if (input.empty() && !filled_output_) return 0;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t wanted = ZSTD_decompressStream(stream_, &to, &from);
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_frameParameter_windowTooLarge) {
      refuse(
          "the zstd data needs a window of over 128 MiB, which is the limit (zstd --long=27); pack it anew with "
          "'zstd -dc --long=31 < OLD | zstd > NEW'");
    }
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(wanted) != 0) refuse(fmt::format("the zstd data cannot be read: {}", ZSTD_getErrorName(wanted)));
    complete_ = wanted == 0;
    filled_output_ = !complete_ && to.pos == to.size;
    input.remove_prefix(from.pos);
    return to.pos;
  }

 private:
  ZSTD_DStream* stream_;
  bool filled_output_ = false;
};

constexpr size_t kPieceBytes = size_t{64} << 10;

struct MagicNumber {
  std::string_view bytes;
  std::string_view name;
};

constexpr auto kMagicNumbers = std::to_array<MagicNumber>({
    {"\x1F\x8B", "gzip"},
    {"\x28\xB5\x2F\xFD", "zstd"},
    {"\x50\x2A\x4D\x18", "zstd"},  // A skippable frame, which pzstd writes first.
    {"PK\x03\x04", "a ZIP archive or an Excel workbook"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook"},
    {"\xFD\x37\x7A\x58", "xz"},
    {"\x04\x22\x4D\x18", "LZ4"},
    {"BZh91AY", "bzip2"},
    {"PAR1\x15", "Parquet"},
    {"Obj\x01", "Avro"},
});

}  // namespace

std::unique_ptr<Decompressor> make_gzip_decompressor() { return std::make_unique<GzipDecompressor>(); }

bool AutoDecompressor::detect_compression() {
  if (!first_bytes_.empty()) input_ = first_bytes_.append(input_);
  const auto incomplete = [&](const MagicNumber& known) {
    return known.bytes.size() > input_.size() && known.bytes.starts_with(input_);
  };
  if (!finished_ && std::ranges::any_of(kMagicNumbers, incomplete)) {
    first_bytes_ = std::exchange(input_, {});
    return false;
  }
  for (const auto& [magic, name] : kMagicNumbers) {
    if (!input_.starts_with(magic)) continue;
    if (name == "gzip") decompressor_ = std::make_unique<GzipDecompressor>();
    if (name == "zstd") decompressor_ = std::make_unique<ZstdDecompressor>();
    if (!decompressor_) {
      refuse(fmt::format("the input is {}; give JSON or CSV text, plain or compressed with gzip or zstd", name));
    }
    output_.resize(kPieceBytes);
  }
  detected_ = true;
  return true;
}

std::string_view AutoDecompressor::next() {
  if (!detected_ && !detect_compression()) return {};
  if (!decompressor_) {
    const std::string_view piece = input_.substr(0, kPieceBytes);
    input_.remove_prefix(piece.size());
    return piece;
  }
  do {
    if (const size_t size = decompressor_->decompress(input_, output_); size > 0) return {output_.data(), size};
  } while (!input_.empty());
  if (finished_ && !decompressor_->complete()) refuse("the compressed data is cut short");
  return {};
}

}  // namespace starsink::formats
