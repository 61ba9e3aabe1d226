#include "formats/framing/decompressor.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>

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

  size_t decompress(std::string_view& input, std::span<char> output) override {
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

/// Returns false while it needs more bytes to decide.
bool AutoDecompressor::detect_compression() {
  const auto undecided = [&](const MagicNumber& known) {
    return known.bytes.size() > magic_.size() && known.bytes.starts_with(magic_);
  };
  while (std::ranges::any_of(kMagicNumbers, undecided) && !input_.empty()) {
    magic_ += input_.front();
    input_.remove_prefix(1);
  }
  if (std::ranges::any_of(kMagicNumbers, undecided) && !finished_) return false;
  const auto* found = std::ranges::find(kMagicNumbers, magic_, &MagicNumber::bytes);
  if (found != kMagicNumbers.end()) {
    if (found->name == "gzip") decompressor_ = std::make_unique<GzipDecompressor>();
    if (found->name == "zstd") decompressor_ = std::make_unique<ZstdDecompressor>();
    if (!decompressor_) {
      refuse(fmt::format("the input is {}; give JSON or CSV text, plain or compressed with gzip or zstd", found->name));
    }
    output_.resize(kPieceBytes);
  }
  unread_magic_ = magic_;
  detected_ = true;
  return true;
}

std::string_view AutoDecompressor::next() {
  if (!detected_ && !detect_compression()) return {};
  do {
    std::string_view& source = unread_magic_.empty() ? input_ : unread_magic_;
    if (!decompressor_) {
      const std::string_view piece = source.substr(0, kPieceBytes);
      source.remove_prefix(piece.size());
      return piece;
    }
    if (const size_t size = decompressor_->decompress(source, output_); size > 0) return {output_.data(), size};
  } while (!unread_magic_.empty() || !input_.empty());
  if (finished_ && !decompressor_->complete()) refuse("the compressed data is cut short");
  return {};
}

}  // namespace starsink::formats
