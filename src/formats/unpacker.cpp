#include "formats/unpacker.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <utility>

#include "formats/bad_data.h"

namespace starsink::formats {

class Decompressor {
 public:
  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// Takes bytes from the front of `input`, and returns how many it wrote.
  virtual size_t unpack(std::string_view& input, std::span<char> output) = 0;
  /// Whether the input so far ends between members.
  [[nodiscard]] virtual bool complete() const = 0;
};

namespace {

using std::string_view_literals::operator""sv;

constexpr size_t kPieceBytes = size_t{64} << 10;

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
    const auto offered = static_cast<uInt>(std::min(input.size(), kPieceBytes));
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

struct Signature {
  std::string_view magic;
  std::string_view name;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"\x1F\x8B", "gzip"},
    {"\x28\xB5\x2F\xFD", "zstd"},
    {"\x50\x2A\x4D\x18", "zstd"},  // A skippable frame, as pzstd starts with.
    {"PK\x03\x04", "a ZIP archive or an Excel workbook"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook"},
    {"\xFD\x37\x7A\x58", "xz"},
    {"\x04\x22\x4D\x18", "LZ4"},
    {"BZh91AY", "bzip2"},
    {"PAR1\x15", "Parquet"},
    {"Obj\x01", "Avro"},
    {"\xFF\xFE\0\0"sv, "UTF-32"},
});

void append_code_point(std::string& text, uint32_t point) {
  if (point < 0x80) {
    text += static_cast<char>(point);
    return;
  }
  int tail = point < 0x800 ? 1 : (point < 0x10000 ? 2 : 3);
  text += static_cast<char>((0xFF80 >> tail) | (point >> (6 * tail)));
  while (tail-- > 0) text += static_cast<char>(0x80 | ((point >> (6 * tail)) & 0x3F));
}

}  // namespace

Unpacker::Unpacker(bool at_start)
    : packing_known_(!at_start), encoding_(at_start ? Encoding::kUnknown : Encoding::kUtf8) {}
Unpacker::~Unpacker() = default;

bool Unpacker::detect_packing() {
  const auto undecided = [&](const Signature& known) {
    return known.magic.size() > head_.size() && known.magic.starts_with(head_);
  };
  while (std::ranges::any_of(kSignatures, undecided) && !input_.empty()) {
    head_ += input_.front();
    input_.remove_prefix(1);
  }
  if (std::ranges::any_of(kSignatures, undecided) && !finished_) return false;
  const auto* found = std::ranges::find(kSignatures, head_, &Signature::magic);
  if (found != kSignatures.end()) {
    if (found->name == "gzip") decompressor_ = std::make_unique<GzipDecompressor>();
    if (found->name == "zstd") decompressor_ = std::make_unique<ZstdDecompressor>();
    if (!decompressor_) {
      refuse(fmt::format("the input is {}; give JSON or CSV text, plain or packed with gzip or zstd", found->name));
    }
    unpacked_.resize(kPieceBytes);
  }
  head_left_ = head_;
  packing_known_ = true;
  return true;
}

/// Empty when the bytes fed are used up.
std::string_view Unpacker::next_piece() {
  while (true) {
    std::string_view& source = head_left_.empty() ? input_ : head_left_;
    if (!decompressor_) {
      const std::string_view piece = source.substr(0, kPieceBytes);
      source.remove_prefix(piece.size());
      return piece;
    }
    const size_t size = decompressor_->unpack(source, unpacked_);
    if (size > 0 || (head_left_.empty() && input_.empty())) return {unpacked_.data(), size};
  }
}

void Unpacker::detect_encoding() {
  // Without a byte order mark, UTF-16 shows by the zero half of its first character, which is ASCII in these formats.
  const bool two = undecoded_.size() >= 2;
  if (undecoded_.starts_with("\xFF\xFE") || (two && undecoded_[0] != 0 && undecoded_[1] == 0)) {
    encoding_ = Encoding::kUtf16Little;
  } else if (undecoded_.starts_with("\xFE\xFF") || (two && undecoded_[0] == 0 && undecoded_[1] != 0)) {
    encoding_ = Encoding::kUtf16Big;
  } else {
    encoding_ = Encoding::kUtf8;
  }
}

void Unpacker::transcode(std::string& text) {
  if (encoding_ == Encoding::kUtf8) {
    text += std::exchange(undecoded_, {});
    return;
  }
  const size_t high = encoding_ == Encoding::kUtf16Little ? 1 : 0;
  const auto unit = [&](size_t at) -> uint32_t {
    return static_cast<unsigned char>(undecoded_[at + high]) << 8 |
           static_cast<unsigned char>(undecoded_[at + 1 - high]);
  };
  size_t at = 0;
  for (; at + 2 <= undecoded_.size(); at += 2) {
    uint32_t point = unit(at);
    if ((point & 0xFC00) == 0xD800) {
      if (at + 4 > undecoded_.size()) break;
      if ((unit(at + 2) & 0xFC00) == 0xDC00) point = 0x10000 + ((point & 0x3FF) << 10 | (unit(at += 2) & 0x3FF));
    }
    append_code_point(text, point);  // Half a pair becomes invalid UTF-8, which makes its record a bad one.
  }
  undecoded_.erase(0, at);
}

bool Unpacker::pull(std::string& text) {
  if (!packing_known_ && !detect_packing()) return false;
  const std::string_view piece = next_piece();
  if (piece.empty()) {
    if (!finished_) return false;
    if (decompressor_ && !decompressor_->complete()) refuse("the compressed data is cut short");
    if (undecoded_.empty()) return false;
    if (encoding_ != Encoding::kUnknown) refuse("the UTF-16 text ends in the middle of a character");
  }
  if (encoding_ == Encoding::kUtf8) {
    text += piece;
    return true;
  }
  undecoded_ += piece;
  if (encoding_ == Encoding::kUnknown && (undecoded_.size() >= 2 || piece.empty())) detect_encoding();
  if (encoding_ != Encoding::kUnknown) transcode(text);
  return true;
}

}  // namespace starsink::formats
